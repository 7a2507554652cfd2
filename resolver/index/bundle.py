"""The indexes that ship with the package."""

from functools import cache

from resolver.index import store
from resolver.index.index import Index
from resolver.system.files import read_bytes
from resolver.system.resources import resource

_FOLDER = resource("resolver/index/bundled")
_SUFFIX = ".index.gz"


def bundled_versions() -> list[str]:
    """The versions that `--tf` takes without a checkout, oldest first."""
    names = (path.name.removesuffix(_SUFFIX) for path in _FOLDER.glob("*" + _SUFFIX))
    return sorted(names, key=lambda name: [int(part) for part in name.split(".")])


@cache
def bundled_index(version: str) -> Index:
    """The index for one of `bundled_versions()`."""
    return Index(read_bytes(_FOLDER / (version + _SUFFIX), store.MAX_BYTES), version)
