"""The indexes that ship with the package."""

import re
from functools import cache

from resolver.host.files import read_bytes
from resolver.host.resources import resource
from resolver.index import store
from resolver.index.index import Index

FOLDER = resource("resolver/index/bundled")
_SUFFIX = ".index.gz"


def bundled_versions() -> list[str]:
    """The versions that have an index of their own, oldest first."""
    names = (path.name.removesuffix(_SUFFIX) for path in FOLDER.glob("*" + _SUFFIX))
    return sorted(names, key=version_key)


def version_key(version: str) -> list[int]:
    """A version's major and minor number, to sort by."""
    return [int(part) for part in re.findall(r"\d{1,4}", version)[:2]]


@cache
def bundled_index(version: str) -> Index:
    """The index for one of `bundled_versions()`."""
    return Index(read_bytes(FOLDER / (version + _SUFFIX), store.MAX_BYTES), version, lazy=True)
