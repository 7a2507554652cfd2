"""The state that a SavedModel restores, and a new checkpoint for what is left of it."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import graph_pb2
from tensorflow.core.protobuf import saver_pb2

from resolver.fold.worker.arrays import Value
from resolver.fold.worker.body import (
    control_inputs,
    copy_public_attrs,
    drop_uncalled,
    has_attrs,
    unique_name,
)
from resolver.fold.worker.constants import run_on_cpu
from resolver.fold.worker.optimizer.draft import Draft, add_control_inputs, replace_op
from resolver.fold.worker.optimizer.passes import clear_placement
from resolver.reference.worker.graphdefs import attr, called_functions, imported, producer, subgraph
from resolver.reference.worker.loading import Model

_VARIABLES = ("VarHandleOp", "VariableV2", "Variable")
_TABLES = ("MutableHashTableV2", "MutableHashTableOfTensorsV2", "MutableDenseHashTableV2")
_MIN_STORED_BYTES = 1 << 20
"""If all weights together are smaller, they stay in the graph and need no restore kernels."""
_MOST_READERS, _MIN_READ_BYTES = 8, 4 << 20
_STRING = tf.string.as_datatype_enum


class Unsupported(Exception):
    """The model has state that cannot be carried over."""


class State:
    """The restored values of the variables and tables that a draft uses."""

    def __init__(self, model: Model, draft: Draft) -> None:
        restore = producer(model.meta.saver_def.restore_op_name)
        feeds = next((feeds for feeds, targets in model.setup if targets == [restore]), None)
        loading = draft.ancestry([restore] if feeds else [])
        used = _resources(draft, draft.ancestry(draft.roots))
        restored = [draft.nodes[name] for name in sorted(loading)]
        # Copies, since the nodes themselves may be pruned or frozen.
        self._nodes = graph_pb2.GraphDef(
            node=[
                node
                for node in restored
                if has_attrs(node, "shared_name") and _identity(node) in used
            ]
        ).node
        for node in self._nodes:
            if node.op not in (*_VARIABLES, *_TABLES):
                raise Unsupported(f"its checkpoint holds the state of {node.name}, a {node.op}")
        self._values = _read(model, loading, self._nodes, feeds) if self._nodes else {}

    def variables(self, draft: Draft) -> dict[str, Value]:
        """The values of the variables that only one node refers to, which are safe to freeze."""
        used = _resources(draft, draft.ancestry(draft.roots))
        return {
            node.name: self._values[node.name][0]
            for node in self._nodes
            if node.op in _VARIABLES and used[_identity(node)] == 1
        }

    def write(self, draft: Draft, prefix: Path) -> Any:
        """Save the state in use and the large constants. Return the SaverDef, if any."""
        used = _resources(draft, set(draft.nodes))
        targets = []
        for node in self._nodes:
            if _identity(node) in used:
                own = draft.nodes.get(node.name)
                if own is None or own.op != node.op:
                    own = _copy_of(node, draft)
                targets.append((own, self._values[node.name]))
        targets += _store_large_constants(draft)
        if not targets:
            return None
        values = [value for _, values in targets for value in values]
        keys = _keys(values)
        distinct = {key: values[position] for position, key in enumerate(keys)}
        _save(prefix, list(distinct), list(distinct.values()))
        return _add_restore(draft, keys, targets)


def _keys(values: list[Value]) -> list[str]:
    """Equal int8 values share a key, as do an embedding table and the layer that is tied to it."""
    first: dict[object, int] = {}
    keys = []
    for position, value in enumerate(values):
        content: object = position
        if value.dtype == tf.int8:
            content = (value.array.shape, hashlib.sha256(value.array.tobytes()).digest())
        # A checkpoint is read fastest in the order of its keys.
        keys.append(f"{first.setdefault(content, position):06}")
    return keys


def _identity(node: Any) -> tuple[bytes, bytes]:
    """The container and shared name. Nodes with the same pair refer to the same resource."""
    return attr(node, "container").s, attr(node, "shared_name").s or node.name.encode()


def _resources(draft: Draft, names: set[str]) -> Counter[tuple[bytes, bytes]]:
    """How many nodes stand for each resource, among the named ones and in their functions."""
    nodes = [draft.nodes[name] for name in names]
    nodes += [
        node for each in called_functions(nodes, draft.graph.library) for node in each.node_def
    ]
    return Counter(_identity(node) for node in nodes if has_attrs(node, "shared_name"))


def _copy_of(node: Any, draft: Draft) -> Any:
    copy = draft.add(node.name, node.op)
    copy_public_attrs(node, copy)
    copy.attr["shared_name"].s = _identity(node)[1]
    return copy


def _read(model: Model, loading: set[str], nodes: Any, feeds: Any) -> dict[str, list[Value]]:
    """Have the model restore itself, and then ask each resource what it holds."""
    part = subgraph(model.graph, loading)
    clear_placement(part)
    drop_uncalled(part)
    with imported(part).as_default() as graph:
        tensors = {node.name: _contents(node, graph) for node in nodes}
    given = {name: value for name, value in feeds.items() if producer(name) in loading}
    arrays = run_on_cpu(graph, (model.meta.saver_def.restore_op_name, given), (tensors, {}))
    return {
        name: [Value.of(arrays[name][i], each.dtype.base_dtype) for i, each in enumerate(outputs)]
        for name, outputs in tensors.items()
    }


def _contents(node: Any, graph: Any) -> list[Any]:
    handle = graph.get_tensor_by_name(f"{node.name}:0")
    if node.op in _TABLES:
        keys, values = node.attr["key_dtype"].type, node.attr["value_dtype"].type
        return list(tf.raw_ops.LookupTableExportV2(table_handle=handle, Tkeys=keys, Tvalues=values))
    dtype = tf.as_dtype(node.attr["dtype"].type)
    if dtype == tf.variant:
        raise Unsupported(f"its variable {node.name} holds a variant")
    if node.op == "VarHandleOp":
        return [tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype)]
    return [handle]


def _store_large_constants(draft: Draft) -> list[tuple[Any, list[Value]]]:
    """Turn large constants into variables, because a session copies a constant several times."""
    constants = [
        (node, draft.value(node.name))
        for node in draft.messages
        if node.op == "Const" and node.name not in draft.fed
    ]
    users = draft.users()
    large = [
        (node, value)
        for node, value in constants
        if value and value.is_large and draft.size(node.name) >= value.array.nbytes
        if not _stays_constant(value, users[node.name])
    ]
    if sum(value.array.nbytes for _, value in large) < _MIN_STORED_BYTES:
        return []
    taken = {name.decode(errors="replace") for _, name in _resources(draft, set(draft.nodes))}
    targets = []
    for node, value in large:
        dtype = value.dtype.as_datatype_enum
        handle = draft.add(f"{node.name}/stored", "VarHandleOp", dtype=dtype)
        handle.attr["shape"].shape.CopyFrom(tf.TensorShape(value.array.shape).as_proto())
        shared_name = unique_name(handle.name, taken)
        taken.add(shared_name)
        handle.attr["shared_name"].s = shared_name.encode()
        source = handle
        if control_inputs(node):
            # The constant may be in a loop, which the handle that restores it is not.
            source = _copy_of(handle, draft)
            add_control_inputs(source, control_inputs(node))
        replace_op(node, "ReadVariableOp", [source.name], dtype=dtype)
        targets.append((handle, [value]))
    return targets


def _stays_constant(value: Value, readers: list[Any]) -> bool:
    """Fused kernels need their biases, scales and depthwise filters as constants. All are small."""
    if readers and all(node.op == "DepthwiseConv2dNative" for node in readers):
        return bool(value.array.nbytes < _MIN_STORED_BYTES)
    is_vector = sum(size > 1 for size in value.array.shape) <= 1
    return is_vector and not all(node.op.startswith("Gather") for node in readers)


def _save(prefix: Path, keys: list[str], values: list[Value]) -> None:
    prefix.parent.mkdir(parents=True)
    with tf.Graph().as_default() as graph:
        inputs = [tf.compat.v1.placeholder(value.dtype) for value in values]
        save = tf.raw_ops.SaveV2(
            prefix=bytes(prefix),
            tensor_names=keys,
            shape_and_slices=[""] * len(keys),
            tensors=inputs,
        )
    run_on_cpu(graph, (save, {inputs[i].name: value.array for i, value in enumerate(values)}))


def _add_restore(draft: Draft, keys: list[str], targets: list[tuple[Any, list[Value]]]) -> Any:
    def texts(name: str, content: Any) -> str:
        node = draft.add(f"restore/{name}", "Const")
        draft.store(node, Value.of(content, tf.string))
        return str(node.name)

    path = texts("path", b"model")
    done = draft.add("restore/restore_all", "NoOp")
    unread = iter(keys)
    for part in _parts(targets):
        own = [next(unread).encode() for _, values in part for _ in values]
        arguments = [path, texts("keys", own), texts("slices", [b""] * len(own))]
        read = draft.add("restore/RestoreV2", "RestoreV2", arguments)
        for target, values in part:
            done.input.append("^" + _add_assignment(draft, read, target, values))
    # Python's loader wants the name of a tensor that saves. Running this one is an error.
    no_save = draft.add("restore/an_optimized_model_cannot_be_saved", "Placeholder", dtype=_STRING)
    return saver_pb2.SaverDef(
        filename_tensor_name=f"{path}:0",
        save_tensor_name=f"{no_save.name}:0",
        restore_op_name=done.name,
        version=saver_pb2.SaverDef.V2,
    )


def _parts(targets: list[tuple[Any, list[Value]]]) -> list[list[tuple[Any, list[Value]]]]:
    """Runs of targets of about equal size. Each gets a node, so that threads share the reading."""
    sizes = [sum(value.array.nbytes for value in values) for _, values in targets]
    share = max(sum(sizes) // _MOST_READERS + 1, _MIN_READ_BYTES)
    parts, start = defaultdict(list), 0
    for position, target in enumerate(targets):
        parts[start // share].append(target)
        start += sizes[position]
    return list(parts.values())


def _add_assignment(draft: Draft, read: Any, target: Any, values: list[Value]) -> str:
    """Give `read` more outputs, and a node that puts them into `target`. Return its name."""
    types = read.attr["dtypes"].list.type
    inputs = [target.name, *(f"{read.name}:{len(types) + i}" for i in range(len(values)))]
    types.extend(value.dtype.as_datatype_enum for value in values)
    name = f"restore/{target.name}"
    if target.op in _TABLES:
        step = draft.add(name, "LookupTableImportV2", inputs, Tin=types[-2], Tout=types[-1])
    elif target.op == "VarHandleOp":
        step = draft.add(name, "AssignVariableOp", inputs, dtype=types[-1])
    else:
        step = draft.add(name, "Assign", inputs, T=types[-1])
        step.attr["validate_shape"].b = False
    return str(step.name)
