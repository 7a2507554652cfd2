"""The kernels that resolver overrides, in a real library and with `build --optimize`.

`build` compares every output with that of Python TensorFlow, which runs Eigen's code.
"""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

from tests.c_api import degenerate
from tests.c_api.client import outcomes
from tests.c_api.comparing import assert_same
from tests.support import ROOT, run

pytestmark = pytest.mark.slow

# Pairs of shapes: equal, with a scalar, and broadcast in up to five groups of dimensions.
PAIRS = [
    ((300, 701), (300, 701)),
    ((), (37,)),
    ((37,), ()),
    ((1, 1), (5,)),
    ((400, 603), (603,)),
    ((9, 1), (1, 13)),
    ((5, 1, 11), (7, 1)),
    ((2, 1, 3, 1, 9), (4, 1, 5, 1)),
    ((0, 3), (3,)),
]


def outputs_of(tf, given):
    for one, other in PAIRS:
        yield given(one) - given(other)
        yield (given(one) < given(other)) & (given(other) < 5)
        yield given(one, np.int32) // (given(other, np.int32) * 2 + 1)
    for dtype in (np.float32, np.uint8, np.complex64):
        yield tf.transpose(given((3, 40, 1, 21), dtype), [3, 2, 0, 1], conjugate=True)
    yield tf.matmul(given((2, 1, 9, 7)), given((3, 20, 9)), transpose_a=True, transpose_b=True)

    def weights(*shape):
        return np.random.default_rng(shape).standard_normal(shape, np.float32)

    images = given((2, 11, 12, 4))
    for activation in (tf.identity, tf.nn.relu6, tf.nn.elu, tf.nn.leaky_relu):
        count = len(activation.__name__)
        yield activation(tf.nn.bias_add(given((7, 30)) @ weights(30, count), weights(count)))
        convolved = tf.nn.conv2d(images, weights(3, 2, 4, count), [2, 1], "SAME")
        yield activation(tf.nn.bias_add(convolved, weights(count)))
    yield tf.nn.bias_add(images, given((4,)))
    yield tf.nn.bias_add(images, given((11,)), "NCHW")
    yield tf.nn.conv2d(images, weights(2, 3, 4, 5), 1, "VALID", dilations=2)
    yield tf.nn.conv2d(images, weights(3, 3, 2, 6), 1, [[0, 0], [2, 0], [1, 3], [0, 0]])
    yield tf.nn.depthwise_conv2d(images, weights(3, 3, 4, 2), [1, 2, 2, 1], "SAME")
    masked = given((4, 1, 5)) * 20 + np.array([0, -np.inf, 0, 0, -1e9], np.float32)
    yield from (tf.nn.softmax(masked), tf.nn.softmax(given((301, 203))))
    yield tf.nn.log_softmax(given((301, 203)) * 20)

    def lstm(op, steps, batch, features, cells, **attributes):
        states = {name: given((batch, cells)) / 4 for name in ("cs_prev", "h_prev")}
        peepholes = dict(zip(("wci", "wcf", "wco"), weights(3, cells), strict=True))
        layer = {"w": weights(features + cells, 4 * cells) / 9, "b": weights(4 * cells)}
        x = given((5, batch, features))
        return op(seq_len_max=steps, x=x, **states, **peepholes, **layer, **attributes)

    yield from lstm(tf.raw_ops.BlockLSTM, 5, 3, 7, 11, use_peephole=True, cell_clip=0.7)
    yield from lstm(tf.raw_ops.BlockLSTMV2, 5, 90, 33, 64)
    for steps in (0, 2):
        # After the last step, only these two outputs are defined.
        short = lstm(tf.raw_ops.BlockLSTM, steps, 1, 20, 16, forget_bias=0.3)
        yield from (short.cs, short.h)
    state, vector = given((3, 2)), weights(2)
    cell = {"w": weights(4, 8), "wci": vector, "wcf": vector, "wco": vector, "b": weights(8)}
    yield tf.raw_ops.LSTMBlockCell(x=state, cs_prev=state, h_prev=state, **cell).h
    # A layer with no input features gives its bias.
    yield tf.nn.relu(tf.nn.bias_add(given((7, 0)) @ weights(0, 3), np.float32([1, -2, 3])))


def build(bench, model, folder, *more):
    options = ("--inputs", folder / "inputs.npz", "--out", folder / "dist", "--verbose")
    return run("build", model, *options, *more, env=bench.environment)


@pytest.fixture(scope="module")
def built(static_bench, tf, tmp_path_factory):
    """The folder of the library, what `build` printed, and how many outputs the model has."""
    folder = tmp_path_factory.mktemp("own_kernels")
    random, inputs = np.random.default_rng(0), {}

    def given(shape, dtype=np.float32):
        numbers = random.uniform(-9, 9, shape) + random.uniform(-9, 9, shape) * 1j
        name = f"input_{len(inputs)}"
        inputs[name] = np.asarray(numbers if dtype is np.complex64 else numbers.real).astype(dtype)
        return tf.compat.v1.placeholder(dtype, shape, name)

    with tf.Graph().as_default() as graph:
        count = len([tf.identity(output) for output in outputs_of(tf, given)])
    (model := folder / "layers.pb").write_bytes(graph.as_graph_def().SerializeToString())
    np.savez(folder / "inputs.npz", **inputs)
    result = build(static_bench, model, folder, "--optimize")
    assert result.returncode == 0, result.stderr
    return folder, result, count


def test_empty_shapes_nan_and_infinity_give_the_official_results(built, official, tf):
    ours, theirs = degenerate.requests(tf)
    found = outcomes(built[0] / "dist/lib/libtensorflow.so.2", ours)
    differences = []
    for key, expected in outcomes(official, theirs).items():
        try:
            # TensorFlow's own kernels crash on a few of these shapes. Ours must not.
            assert found[key].stage != "crash"
            if expected.stage != "crash":
                assert_same(found[key], expected, tolerance=1e-4)
        except AssertionError as error:
            differences.append(f"{key}: {error}")
    assert not differences, "\n".join(differences)


def test_they_agree_with_eigens_and_the_optimized_model_is_delivered(built, static_bench):
    folder, result, count = built
    assert int(re.search(r"dist/models/layers.pb: runs; (\d+) outputs", result.stdout)[1]) >= count
    assert "untrimmed" not in result.stderr
    manifest = json.loads((folder / "dist/manifest.json").read_text())
    assert {"_FusedConv2D", "_FusedMatMul", "Conv2D", "Transpose"} <= set(manifest["ops"])
    assert [each["path"] for each in manifest["optimized"]] == ["models/layers.pb"]

    # A delivered model that is given as the input is neither replaced nor cleared away.
    content = (delivered := folder / "dist/models/layers.pb").read_bytes()
    assert "would replace the input" in build(static_bench, delivered, folder, "--optimize").stderr
    assert build(static_bench, delivered, folder).returncode == 0
    assert delivered.read_bytes() == content


WITHOUT_SOFTMAX_HOOK = """
from resolver.builder.tf_2_14.vector_kernels import HOOKS
from resolver.cli import main

del HOOKS["softmax_op_functor.h"]
main()
"""


def test_the_build_fails_if_a_hook_is_not_used(built, static_bench, tmp_path):
    command = [sys.executable, "-c", WITHOUT_SOFTMAX_HOOK, "build", built[0] / "layers.pb"]
    options = ["--optimize", "--inputs", built[0] / "inputs.npz", "--out", tmp_path / "dist"]
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **static_bench.environment}
    result = subprocess.run([*command, *options], env=environment, capture_output=True, text=True)
    assert result.returncode != 0 and not (tmp_path / "dist/lib").exists()
    assert re.search(r"error: .*override.*softmax.h did not take effect", result.stderr)


def test_a_result_that_grappler_gets_wrong_is_computed_as_written(static_bench, tf, tmp_path):
    module = tf.Module()
    module.serve = tf.function(
        lambda x: tf.reduce_max(tf.sigmoid(tf.split(x, 2)[1])), [tf.TensorSpec([2], name="x")]
    )
    x = np.array([-9, 0], np.float32)
    assert module.serve(x) < 0.01, "Grappler now gives the right answer, which is 0.5"
    tf.saved_model.save(module, str(tmp_path / "model"), module.serve)
    np.savez(tmp_path / "inputs.npz", x=x)
    options = ("--signature", "serving_default", "--inputs", "inputs.npz", "--out", "dist")
    result = run("build", "model", *options, cwd=tmp_path, env=static_bench.environment)
    assert result.returncode == 0, result.stderr
    assert "stock TensorFlow gives OTHER results" in result.stderr
    assert ", not 0.5" in (tmp_path / "dist/manifest.json").read_text()
