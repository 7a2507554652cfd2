"""Choose an index: the one that `--tf` names, the workspace's checkout, or a bundled one."""

from resolver.plan.selection.checkouts import find_checkout
from resolver.plan.selection.choice import select_index
from resolver.plan.selection.named import Progress, Selection, open_index

__all__ = ["Progress", "Selection", "find_checkout", "open_index", "select_index"]
