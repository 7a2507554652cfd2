"""Gives a graph's top level and a function's body the same interface for editing."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from itertools import count
from typing import Any, NamedTuple

import tensorflow as tf

from resolver.fold.worker.arrays import Value
from resolver.reference.worker.graphdefs import (
    called_functions,
    dependencies,
    op_def,
    producer,
    tensor_count,
)

_READABLE = [
    each.as_datatype_enum for each in (tf.float32, tf.float64, tf.int32, tf.int64, tf.bool)
]


class Tensor(NamedTuple):
    node: str
    position: int
    """Among all of the node's outputs."""


def drop_uncalled(graph: Any) -> None:
    """Drop unused functions, except gradients and `api_implements` ones: the runtime calls them."""
    library = graph.library
    kept = {name for pair in library.gradient for name in (pair.function_name, pair.gradient_func)}
    kept.update(each.signature.name for each in library.function if "api_implements" in each.attr)
    callers = list(graph.node)
    callers += [
        n for each in library.function if each.signature.name in kept for n in each.node_def
    ]
    kept.update(function.signature.name for function in called_functions(callers, library))
    keep_only(library.function, lambda function: function.signature.name in kept)


def unique_name(name: str, taken: Container[str]) -> str:
    candidates = (f"{name}_{number}" if number else name for number in count())
    return next(candidate for candidate in candidates if candidate not in taken)


def control_inputs(node: Any) -> list[str]:
    return [reference for reference in node.input if reference.startswith("^")]


def data_inputs(node: Any) -> list[str]:
    return [reference for reference in node.input if not reference.startswith("^")]


def signature_of(op: str, library: Any) -> Any:
    """The definition of a built-in op or of a function in `library`, or None."""
    signatures = (each.signature for each in library.function if each.signature.name == op)
    return op_def(op) or next(signatures, None)


def output_names(node: Any, library: Any) -> list[str]:
    """The names by which a function refers to the outputs of a node, such as `values:0`."""
    definition = signature_of(node.op, library)
    return [
        f"{argument.name}:{index}"
        for argument in (definition.output_arg if definition else ())
        for index in range(tensor_count(argument, node))
    ]


def has_attrs(node: Any, *names: str) -> bool:
    """Whether the op of a node declares all of these attributes."""
    definition = op_def(node.op)
    return definition is not None and set(names) <= {attr.name for attr in definition.attr}


class Body:
    """The nodes of a graph, or of one of its functions. Edits go to the message itself."""

    def __init__(self, graph: Any, function: Any = None) -> None:
        self.graph = graph
        self.function = function
        self.messages = graph.node if function is None else function.node_def
        self.nodes = {node.name: node for node in self.messages}

    def tensor(self, reference: str) -> Tensor:
        """The tensor that a data input names."""
        name, *rest = reference.split(":")
        position = int(rest[-1]) if rest and rest[-1].isdecimal() else 0
        if rest and self.function is not None and name in self.nodes:
            # Functions count within each output argument, and an argument can be a list.
            outputs = output_names(self.nodes[name], self.graph.library)
            position += outputs.index(f"{rest[0]}:0") if f"{rest[0]}:0" in outputs else 0
        return Tensor(name, position)

    def value(self, name: str) -> Value | None:
        """The value of a constant, if it can be read without a session."""
        node = self.nodes[name]
        if node.op != "Const" or "value" not in node.attr:
            return None
        tensor = node.attr["value"].tensor
        if tensor.dtype not in _READABLE:
            return None
        try:
            return Value.of(tf.make_ndarray(tensor), tensor.dtype)
        except ValueError:
            return None

    def size(self, name: str) -> int:
        """The bytes that a constant takes in the file."""
        return int(self.nodes[name].attr["value"].ByteSize())

    def store(self, node: Any, value: Value) -> None:
        """Give a `Const` node its value."""
        node.attr["dtype"].type = value.dtype.as_datatype_enum
        node.attr["value"].tensor.CopyFrom(value.proto())

    def reads(self, node: Any) -> list[Tensor]:
        return [self.tensor(reference) for reference in data_inputs(node)]

    def returned(self) -> list[Tensor]:
        return [] if self.function is None else [*map(self.tensor, self.function.ret.values())]

    def sinks(self) -> list[str]:
        """The nodes that no other node reads or waits for."""
        used = {producer(reference) for node in self.messages for reference in node.input}
        return [name for name in self.nodes if name not in used]

    def ancestry(self, names: Iterable[str]) -> set[str]:
        return dependencies(self.nodes, names)

    def rename_inner(self, names: Iterable[str], taken: Iterable[str]) -> None:
        """Rename nodes of the top level, so that TensorFlow refuses a feed of them by name."""
        used, new = {*taken, *self.nodes}, {}
        for name in sorted(self.nodes.keys() & set(names)):
            new[name] = unique_name(f"folded/{name}", used)
            used.add(new[name])
        groups = {f"loc:@{old}".encode(): f"loc:@{name}".encode() for old, name in new.items()}
        for node in self.messages:
            node.name = new.get(node.name, node.name)
            for position, reference in enumerate(node.input):
                source = producer(reference)
                node.input[position] = reference.replace(source, new.get(source, source), 1)
            if "_class" in node.attr:
                own = node.attr["_class"].list.s
                own[:] = [groups.get(group, group) for group in own]
        self.nodes = {node.name: node for node in self.messages}

    def retain(self, names: set[str]) -> None:
        """Drop the other nodes, and the colocation constraints that point at them."""
        dropped = {f"loc:@{name}".encode() for name in self.nodes if name not in names}
        keep_only(self.messages, lambda node: node.name in names)
        self.nodes = {node.name: node for node in self.messages}
        for node in self.messages:
            if "_class" in node.attr and not dropped.isdisjoint(node.attr["_class"].list.s):
                groups = node.attr["_class"].list.s
                groups[:] = [group for group in groups if group not in dropped]
                if not groups:
                    del node.attr["_class"]


def keep_only(field: Any, is_kept: Callable[[Any], bool]) -> None:
    """Filter a repeated protobuf field in place, without copying its messages."""
    for position in reversed(range(len(field))):
        if not is_kept(field[position]):
            del field[position]


def copy_public_attrs(source: Any, target: Any) -> None:
    """Copy a node's attributes, except the runtime's own, which start with an underscore."""
    for key, value in source.attr.items():
        if not key.startswith("_"):
            target.attr[key].CopyFrom(value)
