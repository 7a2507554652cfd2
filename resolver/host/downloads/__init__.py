"""Getting what a build needs: pinned by digest, without root, and into the cache alone.

`pins.json` says what each thing is, and `mirrors` where it may be. `download`, `conda` and
`wheels` get it, and `supplies` names the things that builds ask a `Supplier` for.
"""

from resolver.host.downloads.supplier import Supplier, Supply

__all__ = ["Supplier", "Supply"]
