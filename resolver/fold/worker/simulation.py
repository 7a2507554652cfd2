"""Makes TensorFlow round the inputs of quantized layers, as the static runtime's kernels do."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from resolver.fold.worker.body import control_inputs, data_inputs, unique_name
from resolver.fold.worker.int8_form import is_quantized
from resolver.kernel_hints import RAW_INPUT
from resolver.reference.worker.graphdefs import attr

_LSTM_INPUTS = ("seq_len_max", "x", "cs_prev", "h_prev", "w", "wci", "wcf", "wco", "b")
_LSTM_OUTPUTS, _C_OUTPUT, _H_OUTPUT = 7, 1, 6


def simulate_int8(graph: Any) -> None:
    """Change a GraphDef in place."""
    taken = {node.name.partition("/")[0] for node in graph.node}
    sources: dict[str, str] = {}

    def stand_in(reference: str, dtype: Any = tf.float32) -> Any:
        placeholder = tf.compat.v1.placeholder(dtype)
        sources[placeholder.op.name] = reference
        return placeholder

    with tf.Graph().as_default() as scratch, tf.name_scope(unique_name("simulated", taken)):
        for layer in filter(is_quantized, graph.node):
            if "LSTM" not in layer.op:
                axes = [1, 2, 3] if "Conv2D" in layer.op else [1]
                layer.input[0] = _rounded_input(layer, stand_in(layer.input[0]), axes).name
                continue
            steps, *others = data_inputs(layer)
            outputs = _lstm(layer, [stand_in(steps, tf.int64), *map(stand_in, others)])
            layer.input[:] = [*(each.name for each in outputs), *control_inputs(layer)]
            layer.op = "IdentityN"
            layer.ClearField("attr")
            layer.attr["T"].list.type.extend(each.dtype.as_datatype_enum for each in outputs)
    added = scratch.as_graph_def()
    for node in added.node:
        if node.name in sources:
            node.op, node.attr["T"].type = "Identity", node.attr["dtype"].type
            node.input.append(sources[node.name])
            del node.attr["dtype"], node.attr["shape"]
    graph.node.extend(added.node)
    graph.library.function.extend(added.library.function)


def _rounded_input(layer: Any, x: Any, axes: list[int]) -> Any:
    rounded = _rounded(x, axes)
    return rounded + _rounded(x - rounded, axes) if attr(layer, RAW_INPUT).b else rounded


def _rounded(x: Any, axes: list[int]) -> Any:
    """The nearest of 256 evenly spaced numbers, which span the values and include zero."""
    low = tf.minimum(tf.reduce_min(x, axes, keepdims=True), 0.0)
    high = tf.maximum(tf.reduce_max(x, axes, keepdims=True), 0.0)
    step = (high - low) / 255
    zero = tf.round(tf.math.divide_no_nan(-low, step))
    level = tf.clip_by_value(tf.round(tf.math.divide_no_nan(x, step)) + zero, 0.0, 255.0)
    return (level - zero) * step


def _lstm(layer: Any, tensors: list[Any]) -> list[Any]:
    """The layer's own op, for one step at a time, so that each `h` can be rounded."""
    given = {name: tensors[position] for position, name in enumerate(_LSTM_INPUTS)}
    names = ["cell_clip", *["forget_bias"] * (layer.op == "BlockLSTM")]
    settings = {name: attr(layer, name).f for name in names}
    sequence = _rounded_input(layer, given["x"], [2])

    def run(x: Any, steps: Any, c: Any, h: Any) -> list[Any]:
        own = {"seq_len_max": steps, "x": x, "cs_prev": c, "h_prev": _rounded(h, [1])}
        return list(getattr(tf.raw_ops, layer.op)(**{**given, **own}, **settings))

    def step(time: Any, c: Any, h: Any, *so_far: Any) -> list[Any]:
        steps = tf.cast(time < given["seq_len_max"], tf.int64)
        new = run(sequence[time : time + 1], steps, c, h)
        joined = [tf.concat([so_far[i], each], 0) for i, each in enumerate(new)]
        return [time + 1, new[_C_OUTPUT][0], new[_H_OUTPUT][0], *joined]

    zero, state = tf.constant(0, tf.int64), [given["cs_prev"], given["h_prev"]]
    first = [zero, *state, *run(sequence[:0], zero, *state)]
    length = tf.shape(sequence, tf.int64)[0]
    last = tf.while_loop(
        lambda time, *_: time < length,
        step,
        first,
        shape_invariants=[zero.shape, *[tf.TensorShape(None)] * len(first[1:])],
    )
    return list(last[-_LSTM_OUTPUTS:])
