"""Turning the variables that are only read into constants."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from resolver.fold.worker.arrays import Value
from resolver.fold.worker.body import data_inputs
from resolver.fold.worker.optimizer.draft import Draft, replace_op
from resolver.reference.worker.graphdefs import attr, op_def, producer, tensor_count

_HANDLE_CARRIERS = ("Identity", "Enter", "Switch")
_HANDLE_READERS = ("ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape")
_REFERENCE_CARRIERS = ("RefIdentity", "RefEnter", "RefSwitch")


def freeze(draft: Draft, values: Mapping[str, Value]) -> None:
    """`values` are by node. A variable stays if it is written, or handed to a function."""
    users = draft.users()
    for name, value in values.items():
        node = draft.nodes.get(name)
        if node is None or node.op == "Const":
            continue
        uses = _uses(draft, node, users)
        if uses is not None:
            for use in uses:
                _read_constant(draft, use, value.dtype.as_datatype_enum)
            replace_op(node, "Const", [])
            draft.store(node, value)


def _uses(draft: Draft, variable: Any, users: Mapping[str, list[Any]]) -> list[Any] | None:
    """The nodes that must change if a variable becomes a constant. None if it cannot."""
    is_handle = variable.op == "VarHandleOp"
    carriers = _HANDLE_CARRIERS if is_handle else _REFERENCE_CARRIERS
    found, pending = {}, [variable]
    while pending:
        source = pending.pop()
        if source.name in draft.roots:
            return None
        for user in users[source.name]:
            ports = [i for i, x in enumerate(data_inputs(user)) if producer(x) == source.name]
            if ports == [0] and user.op in carriers:
                found[user.name] = user
                pending.append(user)
            elif ports == [0] and is_handle and user.op in _HANDLE_READERS:
                found[user.name] = user
            elif ports and (is_handle or _takes_reference(user, ports)):
                return None
    return list(found.values())


def _takes_reference(node: Any, ports: list[int]) -> bool:
    definition = op_def(node.op)
    if definition is None:
        return True
    flags = [x.is_ref for x in definition.input_arg for _ in range(tensor_count(x, node))]
    return any(flags[port] for port in ports)


def _read_constant(draft: Draft, node: Any, dtype: int) -> None:
    inputs = data_inputs(node)
    if node.op == "ReadVariableOp":
        replace_op(node, "Identity", inputs, T=dtype)
    elif node.op == "VariableShape":
        replace_op(node, "Shape", inputs, T=dtype, out_type=attr(node, "out_type").type)
    elif node.op == "ResourceGatherNd":
        replace_op(node, "GatherNd", inputs, Tparams=dtype, Tindices=node.attr["Tindices"].type)
    elif node.op == "ResourceGather":
        batch_dims, indices = attr(node, "batch_dims").i, node.attr["Tindices"].type
        axis = draft.add_constant(f"{node.name}/axis", Value.of(batch_dims, tf.int32), inputs[1])
        types = {"Tparams": dtype, "Tindices": indices, "Taxis": tf.int32.as_datatype_enum}
        replace_op(node, "GatherV2", [*inputs, axis], **types)
        if batch_dims:
            node.attr["batch_dims"].i = batch_dims
    else:
        node.op = node.op.replace("Ref", "")
        node.attr["T"].type = dtype
        node.attr.pop("_output_shapes", None)
