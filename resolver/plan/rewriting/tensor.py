"""An abstract tensor: the set of nodes that may produce it after Grappler's rewrites."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

SPECIAL_VALUES = frozenset((0.0, 1.0, 2.0, 3.0, -1.0, 0.5, -0.5))
"""The constants that some rewrite looks for."""


class Producer(NamedTuple):
    """A node that may produce a tensor."""

    op: str
    types: tuple[tuple[str, str], ...] = ()
    fills: frozenset[float] = frozenset()
    """For a constant, each of the `SPECIAL_VALUES` that it may be entirely filled with."""
    rank: int | None = None
    """For a constant, its rank, if that is known."""
    size: float = math.inf
    """For a constant, an approximate upper bound on its number of elements."""
    volume: float = math.inf
    """For a constant used as a shape, an approximate upper bound on that shape's element count."""

    def dtype(self, attr: str = "T") -> str:
        return dict(self.types).get(attr, "")


class Tensor(NamedTuple):
    producers: frozenset[Producer] = frozenset()
    upstream: frozenset[Producer] = frozenset()
    """The nodes that may feed the producers, as far back as a rewrite can look."""

    def produced_by(self, ops: Collection[str]) -> list[Producer]:
        """The producers with one of these ops, in a deterministic order."""
        found = [producer for producer in self.producers if producer.op in ops]
        return sorted(found, key=lambda producer: producer[:2]) if found[1:] else found

    def only(self, ops: Collection[str]) -> "Tensor":
        """The tensor, restricted to the producers with one of these ops."""
        producers = frozenset(self.produced_by(ops))
        return Tensor(producers, self.upstream) if producers else NOTHING

    @property
    def source(self) -> "Tensor":
        """An input of the tensor's producer."""
        return Tensor(self.upstream, self.upstream) if self.upstream else OPAQUE

    @property
    def constants(self) -> list[Producer]:
        return [producer for producer in self.producers if producer.op == "Const"]

    @property
    def is_constant(self) -> bool:
        """Whether the tensor is certain to be a constant."""
        return all(producer.op == "Const" for producer in self.producers)

    @property
    def fills(self) -> frozenset[float]:
        return frozenset(fill for producer in self.producers for fill in producer.fills)

    def may_spread(self, value: float) -> bool:
        """Whether it may hold only this value, and be the larger operand of a broadcast."""
        return any(value in producer.fills and producer.rank != 0 for producer in self.producers)


NOTHING = Tensor()
"""The empty set of producers, from which the fixed-point iteration starts."""
OPAQUE = Tensor(frozenset([Producer("_Arg")]))
"""A tensor that no rewrite matches."""


def constant(
    fills: Iterable[float] = SPECIAL_VALUES,
    rank: int | None = None,
    size: float = math.inf,
    volume: float = math.inf,
) -> Tensor:
    return Tensor(
        frozenset([Producer("Const", (), SPECIAL_VALUES.intersection(fills), rank, size, volume)])
    )


def either(tensors: Iterable[Tensor]) -> Tensor:
    producers, upstream = NOTHING
    for tensor in tensors:
        producers, upstream = producers | tensor.producers, upstream | tensor.upstream
    return Tensor(producers, upstream)
