"""What a tensor may be by the time the graph runs."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

NOTABLE = frozenset((0.0, 1.0, 2.0, 3.0, -1.0, 0.5, -0.5))
"""The constants that some rewrite looks for."""


class Maker(NamedTuple):
    """A node that may be the one that gives a tensor."""

    op: str
    types: tuple[tuple[str, str], ...] = ()
    fills: frozenset[float] = frozenset()
    """For a constant, the notable values that all its elements may have."""
    rank: int | None = None
    """For a constant, its rank, if that is known."""
    size: float = math.inf
    """For a constant, about how many elements it has at most."""
    volume: float = math.inf
    """For a constant, about how many elements a tensor has at most whose shape it is."""

    def dtype(self, attr: str = "T") -> str:
        return dict(self.types).get(attr, "")


class Tensor(NamedTuple):
    makers: frozenset[Maker] = frozenset()
    behind: frozenset[Maker] = frozenset()
    """What may feed the makers, as far back as a rewrite can reach."""

    def made_by(self, ops: Collection[str]) -> list[Maker]:
        """In an order that is the same in every run."""
        found = [maker for maker in self.makers if maker.op in ops]
        return sorted(found, key=lambda maker: maker[:2]) if found[1:] else found

    def only(self, ops: Collection[str]) -> "Tensor":
        """The tensor, if one of these ops gives it."""
        makers = frozenset(self.made_by(ops))
        return Tensor(makers, self.behind) if makers else NOTHING

    @property
    def source(self) -> "Tensor":
        """An input of the tensor's maker."""
        return Tensor(self.behind, self.behind) if self.behind else OPAQUE

    @property
    def constants(self) -> list[Maker]:
        return [maker for maker in self.makers if maker.op == "Const"]

    @property
    def is_constant(self) -> bool:
        """Whether it surely is."""
        return all(maker.op == "Const" for maker in self.makers)

    @property
    def fills(self) -> frozenset[float]:
        return frozenset(fill for maker in self.makers for fill in maker.fills)

    def may_spread(self, value: float) -> bool:
        """Whether it may hold only this value, and be the larger operand of a broadcast."""
        return any(value in maker.fills and maker.rank != 0 for maker in self.makers)


NOTHING = Tensor()
"""No tensor yet: the start of the fixed point."""
OPAQUE = Tensor(frozenset([Maker("_Arg")]))
"""A tensor that no rewrite matches."""


def constant(
    fills: Iterable[float] = NOTABLE,
    rank: int | None = None,
    size: float = math.inf,
    volume: float = math.inf,
) -> Tensor:
    return Tensor(frozenset([Maker("Const", (), NOTABLE.intersection(fills), rank, size, volume)]))


def either(tensors: Iterable[Tensor]) -> Tensor:
    makers, behind = NOTHING
    for tensor in tensors:
        makers, behind = makers | tensor.makers, behind | tensor.behind
    return Tensor(makers, behind)
