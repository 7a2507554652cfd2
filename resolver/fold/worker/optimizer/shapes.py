"""Infers shapes with TensorFlow, and folds the nodes that only query a known shape."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.framework import graph_pb2

from resolver.fold.worker.arrays import Value
from resolver.fold.worker.body import Tensor, data_inputs, unique_name
from resolver.fold.worker.optimizer.draft import Draft, add_control_inputs, replace_op
from resolver.fold.worker.purity import is_call
from resolver.reference.worker.graphdefs import attr, called_functions, imported, op_def, producer

UNKNOWN = -1
_MAX_SHOWN_BYTES = 1 << 14


class Shapes:
    """The shapes of a draft's tensors, as they are now."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._known: dict[Tensor, list[int]] = {}
        try:
            graph = imported(_for_inference(draft))
        except (tf.errors.OpError, ValueError):
            return  # Then nothing is known, and the passes that need shapes change nothing.
        for operation in graph.get_operations():
            for position, output in enumerate(operation.outputs):
                if output.shape.ndims is not None:
                    sizes = [UNKNOWN if size is None else size for size in output.shape.as_list()]
                    self._known[Tensor(operation.name, position)] = sizes

    def of(self, reference: str) -> list[int] | None:
        """None if not even the rank is known."""
        return self._known.get(self._draft.tensor(reference))


def _for_inference(draft: Draft) -> Any:
    """A copy of the draft without weights, and without shapes that a feed could change."""
    outline = graph_pb2.GraphDef(versions=draft.graph.versions)
    outline.library.function.extend(called_functions(draft.messages, draft.graph.library))
    # A client may feed any shape to an inner node, and so change every shape after it.
    is_cut = any(_is_inner_feed(draft, name) for name in draft.fed)
    for node in draft.messages:
        copy = outline.node.add(name=node.name)
        if node.op == "Const" and (
            node.name in draft.fed or draft.size(node.name) > _MAX_SHOWN_BYTES
        ):
            replace_op(copy, "Placeholder", [], dtype=node.attr["dtype"].type)
            if node.name not in draft.fed:
                copy.attr["shape"].shape.CopyFrom(node.attr["value"].tensor.tensor_shape)
        elif node.name in draft.fed and _is_inner_feed(draft, node.name):
            replace_op(copy, "Placeholder", [], dtype=_only_type(node))
        else:
            copy.CopyFrom(node)
            if is_cut:
                copy.attr.pop("_output_shapes", None)
            if node.op in ("Variable", "VariableV2"):
                copy.attr["shape"].shape.CopyFrom(tf.TensorShape(None).as_proto())
        if node.name in draft.roots:
            _conceal_value(outline, copy, unique_name(f"{node.name}/value", draft.nodes))
    return outline


def _conceal_value(outline: Any, node: Any, spare_name: str) -> None:
    """Hide a feedable integer from shape inference, behind a stateful `DeepCopy`."""
    with suppress(ValueError):
        dtype = _only_type(node)
        if dtype in (tf.int32, tf.int64) and not op_def(node.op).is_stateful:
            source = outline.node.add()
            source.CopyFrom(node)
            source.name = spare_name
            replace_op(node, "DeepCopy", [spare_name], T=dtype)


def _is_inner_feed(draft: Draft, name: str) -> bool:
    node = draft.nodes[name]
    return not node.op.startswith("Placeholder") and node.op != "Const"


def _only_type(node: Any) -> int:
    definition = op_def(node.op)
    if definition is None or len(definition.output_arg) != 1:
        raise ValueError(f"no placeholder can stand for {node.name}")
    (output,) = definition.output_arg
    if output.number_attr or output.type_list_attr or output.is_ref:
        raise ValueError(f"no placeholder can stand for {node.name}")
    return int(output.type or attr(node, output.type_attr).type)


def fold_shapes(draft: Draft, shapes: Shapes) -> bool:
    """Make constants of the shapes, and the parts of shapes, that are known. True if any was."""
    # Inference does not follow the edges that close a loop, where shapes may change.
    if any(node.op.endswith("NextIteration") for node in draft.messages):
        return False
    answers = [(node, _known_value(draft, shapes, node)) for node in draft.messages]
    known = [(node, value) for node, value in answers if value and node.name not in draft.fed]
    for node, value in known:
        source = data_inputs(node)[0]
        if is_call(draft.nodes[producer(source)]):
            dtype = node.attr["T"].type
            source = node.input[0] = draft.add(
                f"{node.name}/of", "Identity", [source], T=dtype
            ).name
        if draft.has_frames:
            replace_op(node, "Identity", [], T=value.dtype.as_datatype_enum)
            node.input.insert(0, draft.add_constant(f"{node.name}/known", value, source))
        else:
            # The edge is dropped again, unless something with an effect leads to the tensor.
            waits = ["^" + producer(reference) for reference in data_inputs(node)]
            replace_op(node, "Const", [])
            add_control_inputs(node, waits)
            draft.store(node, value)
    return bool(known)


def _known_value(draft: Draft, shapes: Shapes, node: Any) -> Value | None:
    inputs = data_inputs(node)
    if node.op in ("Shape", "Size", "Rank"):
        sizes = shapes.of(inputs[0])
        if sizes is None or (node.op != "Rank" and UNKNOWN in sizes):
            return None
        answer = {"Shape": sizes, "Size": np.prod(sizes), "Rank": len(sizes)}[node.op]
        return Value.of(answer, attr(node, "out_type").type or tf.int32)
    if node.op not in ("StridedSlice", "GatherV2"):
        return None
    shape = draft.nodes[producer(inputs[0])]
    if shape.op != "Shape" or shape.name in draft.roots:
        return None
    sizes, rest = shapes.of(shape.input[0]), [draft.constant(each) for each in inputs[1:]]
    if sizes is None or any(each is None for each in rest):
        return None
    try:
        part = np.array(sizes, np.int64)[_index(node, rest)]
    except (IndexError, ValueError):
        return None
    return None if np.any(part == UNKNOWN) else Value.of(part, attr(shape, "out_type").type)


def _index(node: Any, operands: list[Any]) -> Any:
    """NumPy's index for what a node takes from a vector."""
    if node.op == "GatherV2":
        if attr(node, "batch_dims").i or np.any(operands[0] < 0):
            raise IndexError
        return operands[0]
    if attr(node, "ellipsis_mask").i or attr(node, "new_axis_mask").i:
        raise IndexError
    (begin,), (end,), (stride,) = (each.reshape(-1) for each in operands)
    if attr(node, "shrink_axis_mask").i & 1:
        return begin
    is_open = [attr(node, mask).i & 1 for mask in ("begin_mask", "end_mask")]
    return slice(None if is_open[0] else begin, None if is_open[1] else end, stride)
