"""Which index to use: what `--tf` names, the workspace's checkout, or the best bundled one."""

from resolver.selection.checkouts import find_checkout
from resolver.selection.choice import select_index
from resolver.selection.named import Progress, Selection, open_index

__all__ = ["Progress", "Selection", "find_checkout", "open_index", "select_index"]
