"""Writes the graphs of these tests into a folder: `python graphs.py FOLDER`."""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf2
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.framework.function import Defun

tf = tf2.compat.v1


def output(value, name):
    return tf.identity(value, name)


def awkward():
    """One graph with many traps, since each fold costs a start of TensorFlow."""
    x = tf.placeholder(tf.float32, [3], "x")
    tf.placeholder(tf.float32, [], "unused_input")
    flag = tf.placeholder(tf.bool, [], "flag")
    base = tf.constant([1.0, 2.0, 3.0], name="base")

    output(x + tf.sqrt(tf.exp(base), "chain"), "plain")
    output(tf.cast(tf.constant(7), tf.int64) * 6, "constant_output")
    rate = tf.constant([16000], name="metadata_rate")
    output(x * tf.cast(rate, tf.float32), "uses_metadata")

    first, second, _ = tf.split(tf.tile(base, [3]) * tf.range(9.0), 3, name="split")
    tf.placeholder(tf.float32, [], "split/output_1")
    output(x * first - second, "uses_split")
    tf.nn.top_k(base, 2, name="two_outputs")

    check = tf.debugging.Assert(tf.reduce_all(x < 100), ["too large"], name="check")
    with tf.control_dependencies([check]):
        guarded = tf.negative(base, "guarded")
    output(x + tf.square(guarded, "after_guard"), "uses_guard")
    awaited = tf.sin(base, "awaited")
    with tf.control_dependencies([awaited]):
        output(x, "waits")

    output(x + tf.random.uniform(tf.raw_ops.Shape(input=base)), "random")
    output(x + tf.random.stateless_normal([3], [1, 2]), "stateless_random")
    output(tf.cast(tf.random.uniform([], 0, 2, tf.int32), tf.bool), "coin")
    output(tf.io.read_file(tf.strings.join([__file__[:1], __file__[1:]])), "file")
    output(x * tf.cos(tf.placeholder_with_default(base, [3], "default")), "uses_default")
    variable = tf.get_variable("variable", initializer=tf.tan(base), use_resource=True)
    output(x + variable, "uses_variable")
    tf.group(variable.initializer, name="init")

    output(x[0] + tf.fill([3000, 3000], 0.5, "uniform")[:, tf.cast(flag, tf.int32)], "uses_fill")
    large = tf.reshape(tf.range(1000.0 * 1000), [1000, 1000], "large")
    output(tf.reduce_sum(large * x[0]), "uses_large")
    output(x * tf.reduce_mean(tf.range(2_000_000.0), name="reduced"), "uses_reduced")

    inner = tf.cosh(base, "colocated")
    with tf.colocate_with(inner):
        tf.multiply(x, tf.sinh(inner), "beside")
    with tf.device("/device:GPU:0"):
        output(x + tf.atan(base, "pinned"), "uses_pinned")

    tf.disable_control_flow_v2()
    output(tf.cond(flag, lambda: tf.constant(2.0) ** 3, lambda: tf.constant(5.0) - 1), "branch")
    never = tf.cond(tf.size(x) < 0, lambda: tf.gather(tf.constant([1.0]), 5), lambda: x[0])
    output(never, "untaken")
    loop = tf.while_loop(lambda i, v: i < 4, lambda i, v: (i + 1, v + tf.math.log(3.0)), (0, x))
    output(loop[1], "loop")

    text = tf.strings.join([tf.constant([b"a\0", b"\xff", b""]), b"\0"], name="text")
    output(tf.where_v2(flag, text, "no"), "uses_text")
    output(tf.strings.upper("abc"), "scalar_text")
    for dtype in ("half", "bfloat16", "double", "uint8", "int16", "uint64", "bool", "complex64"):
        output(tf.cast(base - 1, dtype), "as_" + dtype)
    output(tf.bitcast(tf.constant([-3, 4], tf.int8), tf.qint8), "as_qint8")
    output(tf.negative(tf.zeros([4])), "negative_zeros")
    output(tf.constant([0.0, 1.0]) / 0.0, "not_finite")
    output(tf.zeros([0, 3]) + base, "empty")


def functions():
    @tf2.function(input_signature=[tf2.TensorSpec([3], name="x")])
    def model(x):
        def step(i, total):
            values, indices = tf2.math.top_k(tf2.math.lgamma(tf2.constant([3.0, 5.0, 4.0])), 3)
            return i + 1, total * values + tf2.cast(indices, tf2.float32)

        looped = tf2.while_loop(lambda i, total: i < 3, step, (0, x))[1]
        return tf2.cond(x[0] > 9, lambda: looped, lambda: looped + tf2.math.erf([0.1, 0.2, 0.3]))

    frozen = convert_variables_to_constants_v2(
        model.get_concrete_function(), lower_control_flow=False
    )
    return frozen.graph.as_graph_def()


def calls():
    x = tf.placeholder(tf.float32, [2], "pair")
    pure = tf2.function(lambda v: tf2.math.digamma(v))
    noisy = tf2.function(lambda v: v + tf2.random.normal([2]))
    output(x + pure(tf.constant([1.0, 2.0])), "pure")
    output(x + noisy(tf.constant([1.0, 2.0])), "noisy")

    # The gradient that the library declares is not the one that differentiation would give.
    declared = Defun(tf.float32, tf.float32, func_name="Declared")(lambda v, upstream: 7 * upstream)
    square = Defun(tf.float32, grad_func=declared, func_name="Squared")(lambda v: v * v)
    point = tf.constant(2.0)
    output(x * tf.gradients(square(point), point)[0], "gradient")
    output(x + tf.FIFOQueue(1, tf.float32).dequeue(), "blocks")


def training():
    x = tf.placeholder(tf.float32, [2], "x")
    tf.constant([3], name="version")
    scale = tf.sqrt(tf.constant(0.25, name="keep_prob"))
    weights = tf.exp(tf.constant([1.0, 2.0]), "weights")
    logits = output(x * scale * tf.negative(weights), "logits")
    tf.nn.l2_loss(logits - tf.placeholder(tf.float32, [2], "labels"), "loss")


def quantized():
    x = tf.placeholder(tf.float32, [1, 700], "row")
    weights = np.random.RandomState(0).randint(0, 255, (700, 700)).astype(np.uint8)
    output(x @ tf.divide(tf.cast(weights, tf.float32), 255, "dequantized"), "product")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    (folder / "functions.pb").write_bytes(functions().SerializeToString())
    for name, parts in {"training": [training], "awkward": [calls, quantized, awkward]}.items():
        with tf.Graph().as_default() as graph:
            for build in parts:
                build()
        (folder / f"{name}.pb").write_bytes(graph.as_graph_def().SerializeToString())
