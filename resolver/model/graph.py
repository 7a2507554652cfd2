"""The in-memory form of a graph, without its weights. Every format is read into this form."""

from dataclasses import dataclass, field
from typing import NamedTuple

from resolver.dtypes import Value


class Literal(NamedTuple):
    """What is known of a constant tensor without loading it."""

    fill: float | None
    """The value of every element, or None if they differ. A large tensor is sampled."""
    rank: int | None
    """None if no shape was read."""
    size: float
    """The number of elements. Infinite if no shape was read."""
    volume: float
    """The number of elements in a tensor of which this is the shape. Infinite if it is too long."""
    digest: int
    """Equal for equal tensors."""
    numbers: tuple[float | None, ...] = ()
    """The elements, if there are at most eight. If no shape was read, the listed elements."""


class Attr(NamedTuple):
    """One attribute of a node."""

    name: str
    kind: str
    """`type` for a dtype or a list of them, `placeholder` for `$T`, `tensor`, else `value`."""
    value: Value = None
    functions: tuple["Call", ...] = ()
    literal: Literal | None = None


class Call(NamedTuple):
    """A function, and the attributes that fill in its placeholders."""

    name: str
    attrs: tuple[Attr, ...] = ()


class Node(NamedTuple):
    name: str
    op: str
    inputs: tuple[str, ...] = ()
    device: str = ""
    attrs: tuple[Attr, ...] = ()


@dataclass
class Function:
    name: str = ""
    nodes: list[Node] = field(default_factory=list)
    attrs: dict[str, Value] = field(default_factory=dict)
    defaults: list[Attr] = field(default_factory=list)
    """The default values of the signature's own attributes."""
    arguments: list[str] = field(default_factory=list)
    results: dict[str, str] = field(default_factory=dict)
    """Each output's name, in order, with the tensor that it returns."""


class Signature(NamedTuple):
    """A named way to run a MetaGraph. Inputs and outputs are pairs of a key and a tensor."""

    name: str
    inputs: tuple[tuple[str, str], ...] = ()
    outputs: tuple[tuple[str, str], ...] = ()


@dataclass
class Graph:
    nodes: list[Node] = field(default_factory=list)
    functions: dict[str, Function] = field(default_factory=dict)
    gradients: dict[str, str] = field(default_factory=dict)
    producer: int = 0
    tensorflow_version: str = ""
    notes: list[str] = field(default_factory=list)
    tags: tuple[str, ...] = ()
    signatures: dict[str, Signature] = field(default_factory=dict)
    setup: list[str] = field(default_factory=list)
    """The nodes that a MetaGraph has its loader run, to restore variables and fill tables."""


@dataclass(frozen=True)
class NodeRef:
    """Where a node is."""

    model: str
    node: str
    function: str = ""

    def __str__(self) -> str:
        inside = f" of function {self.function!r}" if self.function else ""
        return f"node {self.node!r}{inside} in {self.model}"


class BrokenReference(Exception):
    """A node refers to a node or a function that its graph lacks."""

    def __init__(self, node: Node, function: str, cause: str) -> None:
        inside = f" of function {function!r}" if function else ""
        super().__init__(f"node {node.name!r}{inside} {cause}")


def node_name(reference: str) -> str:
    """The node that an input such as `^a`, `a:1` or `a:output:0` names."""
    return reference.removeprefix("^").partition(":")[0]


def tensor_name(reference: str) -> str:
    """An input with an explicit port: `a` becomes `a:0`."""
    node, _, port = reference.removeprefix("^").partition(":")
    return f"{node}:{port or 0}"
