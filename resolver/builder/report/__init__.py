"""Where a library's bytes come from, by the linker's own account.

`linkmap` reads the map, `origins` finds each object's source and target, `measuring` adds the ops
and the `timings`, and `views` shows the result.
"""

from resolver.builder.report.items import Group, Item, Report, Use
from resolver.builder.report.measuring import measure
from resolver.builder.report.views import summary, write_page
from resolver.host.sizes import format_size, parse_size

__all__ = [
    "Group",
    "Item",
    "Report",
    "Use",
    "format_size",
    "measure",
    "parse_size",
    "summary",
    "write_page",
]
