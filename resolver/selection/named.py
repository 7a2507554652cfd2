"""The index that `--tf` names."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from resolver.errors import InputError
from resolver.index import Index, bundled_index, bundled_versions
from resolver.indexer import index_checkout
from resolver.system.files import StrPath

Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Selection:
    index: Index
    reason: str
    notes: tuple[str, ...] = ()
    """What the user should know about this choice."""


def select_named(tf: StrPath, progress: Progress | None = None) -> Selection:
    return Selection(open_index(tf, progress), "as --tf asks")


def open_index(tf: StrPath, progress: Progress | None = None) -> Index:
    """The index for a bundled version (`2.14`, or `2.14.1`), a checkout or an index file."""
    name = os.fspath(tf)
    versions = bundled_versions()
    if isinstance(tf, str) and name in versions:
        return bundled_index(name)
    if os.path.isdir(name):
        return index_checkout(name, progress=progress)
    if os.path.exists(name):
        return Index.load(name)
    if (short := ".".join(name.removeprefix("v").split(".")[:2])) in versions:
        return bundled_index(short)
    raise InputError(
        f"{name}: neither a bundled version nor a file or folder",
        f"The bundled versions are {', '.join(versions)}. For another, give its checkout.",
    )
