"""Which releases have an op, each of its attributes and each of its CPU kernels."""

from collections.abc import Iterator
from functools import cache
from itertools import groupby
from typing import NamedTuple

from resolver.index import AttrDef, Kernel, OpDef, store
from resolver.index.history.releases import FOLDER, read_spans

Releases = tuple[str, ...]
"""Minor releases, oldest first."""


class OpHistory(NamedTuple):
    name: str
    defined: Releases = ()
    """Empty for an op that no release has."""
    compiled: Releases = ()
    """The releases whose XLA can compile the op."""
    attrs: tuple[tuple[Releases, str, AttrDef], ...] = ()
    """Each form that an attribute has had."""
    registrations: tuple[tuple[Releases, Kernel], ...] = ()
    removals: tuple[tuple[Releases, int, str], ...] = ()
    """The GraphDef version from which some releases refuse the op, and its successor, if any."""

    def definition(self, release: str) -> OpDef | None:
        if release not in self.defined:
            return None
        return OpDef(self.name, {name: a for held, name, a in self.attrs if release in held})

    def kernels(self, release: str) -> list[Kernel]:
        """The CPU and DEFAULT kernels of one release. They have no class, source or target."""
        return [kernel for held, kernel in self.registrations if release in held]

    def eras(self) -> tuple[Releases, ...]:
        """The ranges of releases in which nothing about the op changed."""
        changes = [held for held, _, _ in self.attrs] + [held for held, _ in self.registrations]
        spans = set(map(frozenset, changes))
        runs = groupby(self.defined, lambda release: [release in held for held in spans])
        return tuple(tuple(run) for _, run in runs)

    def having(self, attribute: str) -> Releases:
        """The releases in which the op has an attribute."""
        found = {release for held, name, _ in self.attrs if name == attribute for release in held}
        return tuple(release for release in self.defined if release in found)


@cache
def _rows() -> store.Section:
    return store.Section((FOLDER / "ops.gz").read_bytes(), "the op history")


@cache
def op_history(op: str) -> OpHistory:
    row = _rows().get(op, {})
    return OpHistory(
        op,
        read_spans(row.get("defined", "")),
        read_spans(row.get("xla", "")),
        tuple(
            (read_spans(spans), attr.pop("name"), store.decode_attr(attr))
            for spans, attr in row.get("attrs", ())
        ),
        tuple(
            (read_spans(spans), store.decode_kernel(op, kernel))
            for spans, kernel in row.get("kernels", ())
        ),
        tuple(
            (read_spans(spans), version, successor)
            for spans, (version, successor) in row.get("removed", ())
        ),
    )


def known_ops() -> Iterator[str]:
    """Every op that some release has."""
    return iter(_rows())
