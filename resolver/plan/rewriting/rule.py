"""The interface of a rewrite rule."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from resolver.dtypes import Value
from resolver.plan.rewriting.tensor import OPAQUE, Tensor


class GraphContext(NamedTuple):
    """The facts that are the same for every node of a graph."""

    release: tuple[int, ...]
    """TensorFlow's major and minor version."""
    device: str
    has_references: bool
    """Some node changes a tensor in place, so that a copy is not the same as the original."""


class Site(NamedTuple):
    """The node that a rule is applied to, with its attributes' defaults filled in."""

    op: str
    types: Mapping[str, str]
    settings: Mapping[str, Value]
    inputs: Sequence[Tensor]
    repeats_input: bool
    context: GraphContext
    insert: Callable[[str, Mapping[str, str], Sequence[Tensor]], Tensor]

    @property
    def dtype(self) -> str:
        return self.types.get("T", "")

    @property
    def x(self) -> Tensor:
        return self.input(0)

    @property
    def y(self) -> Tensor:
        return self.input(1)

    def input(self, position: int) -> Tensor:
        return self.inputs[position] if position < len(self.inputs) else OPAQUE

    def since(self, *release: int) -> bool:
        return self.context.release >= release

    def new(self, op: str, *inputs: Tensor, **types: str) -> Tensor:
        """Put a node into the graph, with the site's `T` unless other types are given."""
        return self.insert(op, types or ({"T": self.dtype} if self.dtype else {}), inputs)

    def forward(self, tensor: Tensor) -> Tensor:
        """Turn the node into an `Identity` of a tensor."""
        return self.new("Identity", tensor)


Rewrite = Callable[[Site], Iterator[Tensor]]
"""A rule yields each tensor that may replace the node's output."""


class Rules(list[tuple[str, Rewrite]]):
    """The rules of one Grappler pass, each with an op that triggers it."""

    def __init__(self) -> None:
        self.inserts: set[str] = set()

    def on(self, triggers: Collection[str], inserts: str = "") -> Callable[[Rewrite], None]:
        """Register a rule for some ops. `inserts` names the ops that it may add to a graph."""
        self.inserts.update(inserts.split())
        ops = triggers.split() if isinstance(triggers, str) else triggers
        return lambda rewrite: self.extend((op, rewrite) for op in ops)
