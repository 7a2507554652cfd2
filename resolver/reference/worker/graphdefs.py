"""Reading and building GraphDef messages. Nothing here runs a session."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_JIT_COMPILE = "_XlaMustCompile"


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


def called_functions(nodes: Iterable[Any], library: Any, with_gradients: bool = True) -> list[Any]:
    """The functions of `library` that the nodes reach, and the gradients of those."""
    waiting = {function.signature.name: function for function in library.function}
    gradients = {pair.function_name: pair.gradient_func for pair in library.gradient}
    found = []
    names = list(_callees(nodes))
    while names:
        name = names.pop()
        if with_gradients and name in gradients:
            names.append(gradients.pop(name))
        function = waiting.pop(name, None)
        if function is not None:
            found.append(function)
            names += _callees(function.node_def)
    return found


def every_node(graph: Any) -> list[Any]:
    """The nodes of a graph's top level and of all its functions."""
    return [*graph.node, *(node for each in graph.library.function for node in each.node_def)]


def producer(reference: str) -> str:
    """The node that an input such as `^a`, `a:1` or `a:output:0` names."""
    return reference.lstrip("^").partition(":")[0]


def tensor_count(argument: Any, node: Any) -> int:
    """How many tensors an argument of an op stands for, in one node."""
    if argument.type_list_attr:
        return len(attr(node, argument.type_list_attr).list.type)
    return int(attr(node, argument.number_attr).i) if argument.number_attr else 1


def attr(node: Any, name: str) -> Any:
    """An attribute or its default, which exporters leave out. Empty if the op has neither."""
    if name in node.attr:
        return node.attr[name]
    definition = op_def(node.op)
    declared = (each for each in definition.attr if each.name == name) if definition else ()
    return next((each.default_value for each in declared), tf.compat.v1.AttrValue())


def dependencies(nodes: Mapping[str, Any], names: Iterable[str]) -> set[str]:
    """The named nodes, and all that they depend on through data or control edges."""
    found: set[str] = set()
    pending = list(names)
    while pending:
        name = pending.pop()
        if name not in found and name in nodes:
            found.add(name)
            pending += map(producer, nodes[name].input)
    return found


def subgraph(graph: Any, roots: Iterable[str]) -> Any:
    """A copy of the part of a graph that `roots` need, without colocation constraints."""
    kept = dependencies({node.name: node for node in graph.node}, roots)
    part = tf.compat.v1.GraphDef(versions=graph.versions, library=graph.library)
    part.node.extend(node for node in graph.node if node.name in kept)
    for node in part.node:
        node.attr.pop("_class", None)
    return part


def has_jit_compile(graph: Any) -> bool:
    """Whether some function of a graph asks to be compiled by XLA."""
    holders = (*every_node(graph), *graph.library.function)
    return any(_JIT_COMPILE in each.attr and each.attr[_JIT_COMPILE].b for each in holders)


def without_jit_compile(graph: Any) -> Any:
    """The graph, or a copy of it, in which no function asks for that."""
    if not has_jit_compile(graph):
        return graph
    copy = deepcopy(graph)
    for each in (*every_node(copy), *copy.library.function):
        each.attr.pop(_JIT_COMPILE, None)
    return copy


def imported(definition: Any) -> Any:
    """The `tf.Graph` of a GraphDef."""
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(definition, name="")
    return graph


def _callees(nodes: Iterable[Any]) -> Iterator[str]:
    """Every name by which the nodes could call a function."""
    for node in nodes:
        yield node.op
        yield from functions_in(node.attr)
