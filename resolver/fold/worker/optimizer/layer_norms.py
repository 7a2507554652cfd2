"""Rewrites Keras's fused `LayerNormalization`, a batch norm in training mode, as its plain one.

TensorFlow's kernel for that batch norm transposes its input twice.
"""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from resolver.fold.worker.arrays import Value
from resolver.fold.worker.body import control_inputs, data_inputs
from resolver.fold.worker.optimizer.draft import FLOAT, Draft, add_control_inputs, replace_op
from resolver.fold.worker.optimizer.patterns import Op, match, source
from resolver.fold.worker.optimizer.shapes import UNKNOWN, Shapes
from resolver.fold.worker.purity import overwrites_tensors
from resolver.reference.worker.graphdefs import attr, producer


def unfuse_layer_norms(draft: Draft, shapes: Shapes) -> None:
    if draft.has_frames or overwrites_tensors(draft.graph):
        return
    users = draft.users()
    for norm in [node for node in draft.messages if node.op == "FusedBatchNormV3"]:
        before, after = source(draft, norm.input[0], "Reshape"), draft.only_reader(norm, users)
        if before and after and _is_layer_norm(draft, shapes, before, norm, after):
            _rewrite(draft, (shapes.of(before.input[0]) or [])[-1], [before, norm, after], users)


def _is_layer_norm(draft: Draft, shapes: Shapes, before: Any, norm: Any, after: Any) -> bool:
    """Whether the three nodes normalize the last axis of a tensor, and keep its shape."""
    sizes, squeezed = shapes.of(before.input[0]), shapes.of(before.name)
    if not sizes or not squeezed or sizes[-1] < 1 or after.op != "Reshape":
        return False
    whole = {"x": draft.tensor(before.input[0])}
    return (
        (norm.attr["T"].type, attr(norm, "data_format").s) == (FLOAT, b"NCHW")
        and attr(norm, "is_training").b
        and squeezed[:1] + squeezed[2:] == [1, sizes[-1], 1]
        and _is_filled(draft, norm.input[1], 1)
        and _is_filled(draft, norm.input[2], 0)
        and (
            match(draft, Op("Shape", "x"), after.input[1], whole)
            or (UNKNOWN not in sizes and shapes.of(after.name) == sizes)
        )
    )


def _is_filled(draft: Draft, reference: str, number: int) -> bool:
    value = draft.constant(reference)
    if value is None:
        return match(draft, Op("Fill", None, number), reference, {})
    return bool((value == number).all())


def _rewrite(draft: Draft, depth: int, chain: list[Any], users: dict[str, list[Any]]) -> None:
    """Write what `tf.nn.moments` and `tf.nn.batch_normalization` do."""
    x, norm = chain[0].input[0], chain[1]

    def add(op: str, *inputs: str) -> str:
        node = draft.add(f"{norm.name}/{op}", op, inputs, T=FLOAT)
        if op == "Mean":
            node.attr["keep_dims"].b = True
        return str(node.name)

    def constant(numbers: Any, dtype: Any = FLOAT) -> str:
        return draft.add_constant(f"{norm.name}/constant", Value.of(numbers, dtype), x)

    def absorbed(op: str, default: int) -> str:
        """The vector with which the next node scales or shifts the result."""
        reader = draft.only_reader(chain[-1], users)
        if reader and reader.op == op and producer(reader.input[0]) == chain[-1].name:
            vector = draft.constant(reader.input[1])
            if vector is not None and vector.shape == (depth,):
                chain.append(reader)
                return str(data_inputs(reader)[1])
        return constant([default] * depth)

    gamma, beta, axis = absorbed("Mul", 1), absorbed("AddV2", 0), constant([-1], tf.int32)
    mean = add("Mean", x, axis)
    variance = add("Mean", add("SquaredDifference", x, mean), axis)
    scale = add(
        "Mul", add("Rsqrt", add("AddV2", variance, constant(attr(norm, "epsilon").f))), gamma
    )
    terms = [add("Mul", x, scale), add("Sub", beta, add("Mul", mean, scale))]
    waits = [edge for node in chain for edge in control_inputs(node)]
    replace_op(chain[-1], "AddV2", terms, T=FLOAT)
    add_control_inputs(chain[-1], waits)
