"""A graph without its weights: the form that every reader gives."""

from dataclasses import dataclass, field
from typing import NamedTuple

from resolver.dtypes import Value


class Attr(NamedTuple):
    """One attribute of a node."""

    name: str
    kind: str
    """`type` for a dtype or a list of them, `placeholder` for `$T`, `tensor`, else `value`.

    A tensor's value is 0 or 1 if it is small and holds nothing else.
    """
    value: Value = None
    functions: tuple["Call", ...] = ()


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


@dataclass
class Graph:
    nodes: list[Node] = field(default_factory=list)
    functions: dict[str, Function] = field(default_factory=dict)
    gradients: dict[str, str] = field(default_factory=dict)
    producer: int = 0
    tensorflow_version: str = ""
    notes: list[str] = field(default_factory=list)
