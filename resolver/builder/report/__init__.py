"""The size report: which source files a library's bytes come from, according to the linker."""

from resolver.builder.report.measuring import measure
from resolver.builder.report.views import summary, write_page

__all__ = ["measure", "summary", "write_page"]
