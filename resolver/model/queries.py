"""The questions that are asked of a body's nodes, and their answers for a plain list.

`bulk.table` gives the same answers for very many nodes. A node's kind is all of it but its name
and inputs.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence, Set
from typing import NamedTuple, TypeVar

from resolver.model.flow import NO_STEP, Operands
from resolver.model.graph import Node, node_name, tensor_name

Item = TypeVar("Item")
Resolve = Callable[[int, str, int | None], int]
"""From a node's position, one of its inputs, and the position of the node that this names, if any:
the step that is read, or `NO_STEP` for a control edge."""


class Walk(NamedTuple):
    """A search from some outputs back to what computes them."""

    fed: Collection[str]
    """The tensors, each with its port, at which it stops."""
    fetches: Sequence[str]


class Queries(ABC):
    @abstractmethod
    def at(self, positions: Sequence[int]) -> list[Node]: ...

    @abstractmethod
    def kind_at(self, position: int) -> Node: ...

    @abstractmethod
    def kinds(self) -> Iterable[Node]:
        """Each kind, at least once."""

    @abstractmethod
    def positions(self, names: Iterable[str]) -> dict[str, int]:
        """Where the nodes are that have some of these names."""

    @abstractmethod
    def where(self, test: Callable[[Node], object]) -> list[int]:
        """The positions of the nodes whose kind passes a test."""

    @abstractmethod
    def starting_with(self, prefix: str) -> list[Node]: ...

    @abstractmethod
    def sinks(self) -> list[int]:
        """The positions of the nodes that nothing reads."""

    @abstractmethod
    def unreached(self, walks: Iterable[Walk]) -> Collection[str]:
        """The names of the nodes that no walk comes to."""

    @abstractmethod
    def ops_outside(self, names: Collection[str]) -> set[str]:
        """The ops of all nodes but the named ones."""

    @abstractmethod
    def classify(
        self, idle: Collection[str], most: int, classifier: Callable[[Node, int], Item]
    ) -> list[Item]:
        """For each node, what `classifier` says of its class: its kind, and whether it is idle.

        `classifier` gets at least the first `most` nodes of each class, in order, each with the
        number of nodes that it stands for.
        """

    @abstractmethod
    def link(self, operands: Operands, start: int, special: Set[str], resolve: Resolve) -> None:
        """Give the nodes, whose steps count from `start`, their operands.

        Most inputs are the first output of a node that is not `special`, which is that node's step,
        or a control edge from a node, which is no operand. `resolve` gets all others, in order.
        """


def ask(nodes: Sequence[Node]) -> Queries:
    return nodes if isinstance(nodes, Queries) else _Listed(nodes)


def is_fed(reference: str, source: Node, fed: Collection[str]) -> bool:
    # A control edge makes a node run even though its output is fed, unless it is a placeholder.
    if reference.startswith("^") and not source.op.startswith("Placeholder"):
        return False
    return tensor_name(reference) in fed


class _Listed(Queries):
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes

    def at(self, positions: Sequence[int]) -> list[Node]:
        return list(map(self._nodes.__getitem__, positions))

    def kind_at(self, position: int) -> Node:
        return self._nodes[position]

    def kinds(self) -> Iterable[Node]:
        return self._nodes

    def positions(self, names: Iterable[str]) -> dict[str, int]:
        wanted = set(names)
        nodes = self._nodes if wanted else ()
        return {node.name: at for at, node in enumerate(nodes) if node.name in wanted}

    def where(self, test: Callable[[Node], object]) -> list[int]:
        return [position for position, node in enumerate(self._nodes) if test(node)]

    def starting_with(self, prefix: str) -> list[Node]:
        return [node for node in self._nodes if node.name.startswith(prefix)]

    def sinks(self) -> list[int]:
        read = {node_name(reference) for node in self._nodes for reference in node.inputs}
        return [position for position, node in enumerate(self._nodes) if node.name not in read]

    def unreached(self, walks: Iterable[Walk]) -> Collection[str]:
        nodes = {node.name: node for node in self._nodes}
        idle = set(nodes)
        for fed, fetches in walks:
            reached: set[str] = set()
            pending = list(fetches)
            while pending:
                reference = pending.pop()
                node = nodes.get(node_name(reference))
                if node and node.name not in reached and not (fed and is_fed(reference, node, fed)):
                    reached.add(node.name)
                    pending += node.inputs
            idle -= reached
        return idle

    def ops_outside(self, names: Collection[str]) -> set[str]:
        return {node.op for node in self._nodes if node.name not in names}

    def classify(
        self, idle: Collection[str], most: int, classifier: Callable[[Node, int], Item]
    ) -> list[Item]:
        return [classifier(node, 1) for node in self._nodes]

    def link(self, operands: Operands, start: int, special: Set[str], resolve: Resolve) -> None:
        positions = {node.name: at for at, node in enumerate(self._nodes)}
        steps = {name: start + at for name, at in positions.items() if name not in special}
        for at, node in enumerate(self._nodes):
            found = []
            for reference in node.inputs:
                if (step := steps.get(reference)) is None:
                    step = resolve(at, reference, positions.get(node_name(reference)))
                    if step == NO_STEP:
                        continue
                    steps[reference] = step
                found.append(step)
            operands[start + at] = found
