"""Tells which nodes are pure functions of their inputs, and which have side effects."""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from tensorflow.python.ops import gen_control_flow_ops, gen_io_ops, gen_script_ops

from resolver.reference.worker.graphdefs import called_functions, every_node, functions_in, op_def

_CHECKS = ("CheckNumerics", "CheckNumericsV2", "EnsureShape")
_IN_PLACE = ("InplaceAdd", "InplaceSub", "InplaceUpdate")
_READS = ("ReadVariableOp", "ResourceGather", "VariableShape", "LookupTableFind", "LookupTableSize")
LOWERING = "_lower_using_switch_merge"
"""The attribute by which TensorFlow replaces an `If`, a `Case` or a `While` with its bodies."""


def is_foldable(node: Any, library: Any) -> bool:
    """Whether a constant may stand for this node, if all its inputs are constants."""
    if all(reference.startswith("^") for reference in node.input):
        return False
    return all(map(_is_pure, _executed(node, library)))


def has_effect(node: Any, library: Any) -> bool:
    """Whether a node has a side effect, or a result that depends on when it runs."""
    return any(
        each.op in _CHECKS or not (_is_stateless(each) or makes_handle(each))
        for each in _executed(node, library)
    )


def writes_or_checks(node: Any, library: Any) -> bool:
    """Whether a client can tell that this node ran. A read or a random number leaves no trace."""
    return any(
        has_effect(each, library)
        for each in _executed(node, library)
        if not (each.op.startswith(_READS) or "Random" in each.op or is_call(each))
    )


def is_call(node: Any) -> bool:
    """Whether a node runs functions.

    TensorFlow may replace it with their bodies. Each output then waits only for what it is computed
    from, and a control edge only for the functions' control outputs, so no edge implies another.
    """
    return op_def(node.op) is None or any(functions_in(node.attr))


def overwrites_tensors(graph: Any) -> bool:
    """Whether a tensor can change after it is made, as do a reference variable and its aliases."""
    ops = {node.op for node in every_node(graph)}
    arguments = (x for each in filter(None, map(op_def, ops)) for x in each.input_arg)
    # A reference that is always a string is the handle of an old table or queue.
    takes_reference = any(x.is_ref and x.type != tf.string.as_datatype_enum for x in arguments)
    return takes_reference or not ops.isdisjoint(_IN_PLACE)


def makes_handle(node: Any) -> bool:
    """Whether a node only names a resource, such as a variable or a table."""
    definition = op_def(node.op)
    if definition is None or definition.input_arg:
        return False
    return [each.type for each in definition.output_arg] == [tf.resource.as_datatype_enum]


def is_control_flow(node: Any) -> bool:
    """Whether it is one of TensorFlow 1's control flow ops, which make frames and dead tensors."""
    return node.op == "_SwitchN" or (hasattr(gen_control_flow_ops, node.op) and node.op != "NoOp")


def _executed(node: Any, library: Any) -> list[Any]:
    """The node and those of the functions that it calls, without the calls by name."""
    if not is_call(node):
        return [node]
    functions = called_functions([node], library)
    names = {function.signature.name for function in functions}
    inner = [inside for function in functions for inside in function.node_def]
    return [each for each in [node, *inner] if each.op not in names]


def _is_stateless(node: Any) -> bool:
    definition = op_def(node.op)
    if (
        definition is None
        or definition.is_stateful
        or is_control_flow(node)
        or node.op in _IN_PLACE
    ):
        return False
    # Some ops that use files or Python are not marked as stateful: `ReadFile` is one.
    outside = hasattr(gen_io_ops, node.op) or hasattr(gen_script_ops, node.op)
    # Nor is `Assign`, which writes through a reference.
    return not outside and not any(argument.is_ref for argument in definition.input_arg)


def _is_pure(node: Any) -> bool:
    if not _is_stateless(node):
        return False
    # A stateless generator's numbers may change with the device and the release.
    random = "Random" in node.op or any(
        argument.name in ("seed", "counter") for argument in op_def(node.op).input_arg
    )
    fed = node.op.startswith("Placeholder") or node.op == "ImmutableConst"
    generic = any(value.placeholder for value in node.attr.values())
    return not (random or fed or generic)
