"""The top level of a graph and the body of a function, behind one way of naming tensors."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from resolver.fold.worker.arrays import Value

_READABLE = [
    each.as_datatype_enum for each in (tf.float32, tf.float64, tf.int32, tf.int64, tf.bool)
]


class Tensor(NamedTuple):
    node: str
    position: int
    """Among all of the node's outputs."""


def op_def(op: str) -> Any:
    """The definition of a built-in op, or None."""
    registry = op_def_registry
    return (registry if hasattr(registry, "get") else registry.get_registered_ops()).get(op)


def functions_in(attrs: Any) -> Iterator[str]:
    """The functions that some attributes name."""
    for value in attrs.values():
        for function in [value.func] if value.HasField("func") else value.list.func:
            yield function.name
            yield from functions_in(function.attr)


def functions_named(nodes: Iterable[Any]) -> Iterator[str]:
    """Every name by which the nodes could call a function."""
    for node in nodes:
        yield node.op
        yield from functions_in(node.attr)


def called(nodes: Iterable[Any], library: Any) -> list[Any]:
    """The functions of `library` that the nodes reach, and the gradients of those."""
    waiting = {function.signature.name: function for function in library.function}
    gradients = {pair.function_name: pair.gradient_func for pair in library.gradient}
    found = []
    names = list(functions_named(nodes))
    while names:
        name = names.pop()
        if name in gradients:
            names.append(gradients.pop(name))
        function = waiting.pop(name, None)
        if function is not None:
            found.append(function)
            names += functions_named(function.node_def)
    return found


def drop_uncalled(graph: Any) -> None:
    """The runtime itself calls gradients, and functions that implement an interface."""
    library = graph.library
    kept = {name for pair in library.gradient for name in (pair.function_name, pair.gradient_func)}
    kept.update(each.signature.name for each in library.function if "api_implements" in each.attr)
    callers = list(graph.node)
    callers += [
        n for each in library.function if each.signature.name in kept for n in each.node_def
    ]
    kept.update(function.signature.name for function in called(callers, library))
    for position in reversed(range(len(library.function))):
        if library.function[position].signature.name not in kept:
            del library.function[position]


def every_node(graph: Any) -> list[Any]:
    """Those of the top level, and those of all functions."""
    return [*graph.node, *(node for each in graph.library.function for node in each.node_def)]


def fresh(name: str, taken: Container[str]) -> str:
    candidates = (f"{name}_{number}" if number else name for number in count())
    return next(candidate for candidate in candidates if candidate not in taken)


def controls(node: Any) -> list[str]:
    return [reference for reference in node.input if reference.startswith("^")]


def producer(reference: str) -> str:
    """The node that an input such as `^a`, `a:1` or `a:output:0` names."""
    return reference.lstrip("^").partition(":")[0]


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
        if not rest:
            return Tensor(name, 0)
        node = self.nodes.get(name)
        position = int(rest[-1]) if rest[-1].isdecimal() else 0
        definition = None if self.function is None or node is None else op_def(node.op)
        # Functions count within each output argument, and an argument can be a list.
        for argument in definition.output_arg if definition else ():
            if argument.name == rest[0]:
                break
            position += length(argument, node, definition)
        return Tensor(name, position)

    def constant_reference(self, name: str) -> str:
        return name if self.function is None else f"{name}:output:0"

    def value(self, name: str) -> Value | None:
        """That of a constant, if it can be read without a session."""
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
        return [self.tensor(reference) for reference in node.input if reference[:1] != "^"]

    def returned(self) -> list[Tensor]:
        return [] if self.function is None else [*map(self.tensor, self.function.ret.values())]

    def sinks(self) -> list[str]:
        """The nodes that no other node reads or waits for."""
        used = {producer(reference) for node in self.messages for reference in node.input}
        return [name for name in self.nodes if name not in used]

    def ancestry(self, names: Iterable[str]) -> set[str]:
        """The named nodes, and all that they read or wait for."""
        found: set[str] = set()
        pending = list(names)
        while pending:
            name = pending.pop()
            if name not in found and name in self.nodes:
                found.add(name)
                pending += map(producer, self.nodes[name].input)
        return found

    def hide(self, names: Iterable[str], taken: Iterable[str]) -> None:
        """Rename nodes of the top level, so that TensorFlow refuses a feed of them by name."""
        used, new = {*taken, *self.nodes}, {}
        for name in sorted(self.nodes.keys() & set(names)):
            new[name] = fresh(f"folded/{name}", used)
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
        for position in reversed(range(len(self.messages))):
            if self.messages[position].name not in names:
                del self.messages[position]
        self.nodes = {node.name: node for node in self.messages}
        for node in self.messages:
            if "_class" in node.attr and not dropped.isdisjoint(node.attr["_class"].list.s):
                groups = node.attr["_class"].list.s
                groups[:] = [group for group in groups if group not in dropped]
                if not groups:
                    del node.attr["_class"]


def length(argument: Any, node: Any, definition: Any) -> int:
    """How many tensors an argument of an op stands for, in one node."""
    name = argument.number_attr or argument.type_list_attr
    if not name:
        return 1
    default = next(attr.default_value for attr in definition.attr if attr.name == name)
    value = node.attr.get(name, default)
    return int(value.i) if argument.number_attr else len(value.list.type)
