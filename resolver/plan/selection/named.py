"""Open the index that `--tf` names."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from resolver.errors import InputError
from resolver.host.files import StrPath
from resolver.index import Index, bundled_index, bundled_versions
from resolver.index.history import known_releases, op_history, release_of
from resolver.index.history.borrowing import BorrowedIndex, differing_ops, index_of_release
from resolver.index.indexer import index_checkout
from resolver.model import Needs

Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Selection:
    index: Index
    reason: str
    notes: tuple[str, ...] = ()
    """What the user should know about this choice."""


def select_named(
    tf: StrPath, progress: Progress | None = None, needs: Needs | None = None
) -> Selection:
    """Open the named index. With `needs`, the notes cover only the ops that the models use."""
    index = open_index(tf, progress)
    if not isinstance(index, BorrowedIndex):
        return Selection(index, "as --tf asks")
    reason = f"as --tf asks, with labels from the nearest bundled index, {index.nearest.name}"
    ops = list(filter(index.differs, needs.op_names)) if needs else differing_ops(index)
    return Selection(index, reason, tuple(_differences(index, ops)))


def open_index(tf: StrPath, progress: Progress | None = None) -> Index:
    """The index for a release (`2.14`, or `2.14.1`), a checkout or an index file."""
    name = os.fspath(tf)
    if isinstance(tf, str) and name in bundled_versions():
        return bundled_index(name)
    if os.path.isdir(name):
        return index_checkout(name, progress=progress)
    if os.path.exists(name):
        return Index.load(name)
    if release := release_of(name):
        return index_of_release(release)
    first, *_, last = known_releases()
    raise InputError(
        f"{name}: neither a known release nor a file or folder",
        f"Give a release from {first} to {last}. The bundled versions, whose labels are exact, are "
        f"{', '.join(bundled_versions())}. For any other TensorFlow, give its checkout.",
    )


def _differences(index: BorrowedIndex, ops: list[str]) -> Iterator[str]:
    release, nearest = index.name, index.nearest.name
    yield f"labels and kernel classes may differ in {release}; its checkout gives exact ones."
    groups: dict[str, list[str]] = {}
    for op in ops:
        defined = op_history(op).defined
        if release not in defined:
            about = f"in {nearest} but not in {release}"
        elif nearest not in defined:
            about = f"in {release} but not in {nearest}"
        else:
            about = f"with other attributes or kernels in {release} than in {nearest}"
        groups.setdefault(about, []).append(op)
    for about, names in sorted(groups.items()):
        yield f"ops {about}: {', '.join(names)}."
