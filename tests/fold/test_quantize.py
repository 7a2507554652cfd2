"""`fold --quantize int8`. The oracles are the float model, and LiteRT for the activations."""

import numpy as np
import pytest

import resolver
from resolver.fold.quantization import has_int8_layers
from resolver.model import read_needs
from tests.fold.test_optimize import call, ops, save, session_of
from tests.support import run

HINT = "_resolver_kernel"


def random(*shape):
    return np.random.RandomState(sum(shape)).normal(size=shape).astype(np.float32)


def error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def graph_of(tf, path):
    with session_of(tf, path) as session:
        return session.graph.as_graph_def()


def int8_layers(tf, path):
    """The ops of the quantized layers, after checking the form that the library's kernels need."""
    nodes = {node.name: node for node in graph_of(tf, path).node}
    layers = [node for node in nodes.values() if HINT in node.attr and node.attr[HINT].s == b"int8"]
    for layer in layers:
        product = nodes[layer.input[4 if "LSTM" in layer.op else 1]]
        cast, scales = (nodes[name] for name in product.input)
        integers = nodes[cast.input[0]]
        assert (product.op, cast.op, scales.op) == ("Mul", "Cast", "Const")
        assert integers.op in ("Const", "ReadVariableOp")
        assert integers.attr["dtype"].type == tf.int8
        assert layer.op in ("MatMul", "Conv2D") or nodes[layer.input[-1]].op == "Const"
        for part in (product, cast, integers):
            assert sum(part.name in node.input for node in nodes.values()) == 1
    return sorted(layer.op for layer in layers)


@pytest.fixture
def frozen(tf, tmp_path):
    """Writes the GraphDef that computes `y` from `x`."""

    def write(function, shape=(None, 64)):
        with tf.Graph().as_default() as graph:
            tf.identity(function(tf.compat.v1.placeholder(tf.float32, shape, "x")), "y")
        (tmp_path / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
        return tmp_path / "model.pb"

    return write


def test_a_network_shrinks_to_a_quarter_and_stays_so_when_folded_again(tf, fold_here, tmp_path):
    layers = tf.keras.layers
    network = tf.keras.Sequential(
        [
            layers.Conv2D(32, 7, input_shape=(10, 10, 3)),
            layers.DepthwiseConv2D(1),
            layers.Conv2D(64, 3, activation="relu"),
            layers.Reshape((4, 64)),
            layers.LSTM(256),
            layers.Dense(5000),
        ]
    )
    shapes = [weight.shape for weight in network.get_weights()]
    network.set_weights([random(*x) / np.sqrt(np.prod(x[:-1] or 1e6)) for x in shapes])
    spec = tf.TensorSpec([None, 10, 10, 3], name="x")
    serve = tf.function(lambda x: {"y": network(x)}).get_concrete_function(spec)
    model = save(tf, tmp_path / "model", list(network.variables), run=serve)
    result = fold_here(model, tmp_path / "int8", quantize="int8")
    assert result.size_after < 0.27 * 4 * network.count_params()
    assert int8_layers(tf, result.path) == ["BlockLSTMV2", "_FusedConv2D", "_FusedMatMul"]

    pictures = random(8, 10, 10, 3)
    with session_of(tf, result.path) as session:
        first = call(session, "run", x=pictures)["y"]
    # Stock TensorFlow has only the error of the weights. The stated one has the activations' too.
    assert 0.001 < error(first, network(pictures).numpy()) < result.quantization_error < 0.05

    for number, flags in enumerate([{}, {"quantize": "int8"}]):
        again = fold_here(result.path, tmp_path / f"{number}", max_growth=1 << 30, **flags)
        assert (again.quantized, again.quantization_error) == (0, None)
        assert int8_layers(tf, again.path) == int8_layers(tf, result.path)
        with session_of(tf, again.path) as session:
            assert np.array_equal(call(session, "run", x=pictures)["y"], first)
    needs = read_needs([model, result.path])
    assert [has_int8_layers(each, needs) for each in needs.models] == [False, True]


def test_a_table_that_is_tied_to_a_layer_is_stored_once(tf, fold_here, tmp_path):
    # Rows of very different sizes need a scale each.
    rows = random(8192, 128) * np.logspace(-3, 3, 8192, dtype="f4")[:, None]
    table = tf.Variable(rows)

    def compute(ids):
        found = tf.gather(table, ids)
        return {"rows": found, "scores": tf.matmul(found, tf.transpose(table))}

    serve = tf.function(compute).get_concrete_function(tf.TensorSpec([None], tf.int32, "ids"))
    model = save(tf, tmp_path / "model", table, run=serve)
    result = fold_here(model, tmp_path / "int8", quantize="int8")
    assert result.size_after < 0.28 * rows.nbytes
    again = fold_here(result.path, tmp_path / "again", optimize=True)
    for path in (result.path, again.path):
        assert int8_layers(tf, path) == ["MatMul"]
        with session_of(tf, path) as session:
            found = call(session, "run", ids=[0, 8191])
        for position, row in enumerate(rows[[0, 8191]]):
            assert error(found["rows"][position], row) < 0.01
            assert error(found["scores"][position], rows @ row) < 0.02


def test_layers_that_share_weights_but_not_a_bias_get_their_own(tf, fold_here, frozen, tmp_path):
    weights = random(64, 64)
    weights[:, 0] = 0
    model = frozen(lambda x: (x @ weights + random(64)) @ weights + 2 * random(64))
    result = fold_here(model, tmp_path / "int8.pb", quantize="int8")
    again = fold_here(result.path, tmp_path / "again.pb", optimize=True)
    assert int8_layers(tf, result.path) == int8_layers(tf, again.path) == ["_FusedMatMul"] * 2


def test_layers_that_have_no_int8_kernel_stay_in_float(tf, fold_here, frozen, tmp_path):
    masking = random(64, 64)
    masking[0, 0] = -np.inf

    def compute(x):
        images = tf.reshape(x, (4, 4, 4, 64))
        parts = [
            x[:, :8] @ random(8, 64),
            x[:, :2] @ random(2, 4096),
            x[:, :64] @ masking,
            tf.matmul(x, random(64, 65), transpose_a=True),
            tf.nn.conv2d(images, random(3, 3, 16, 64), 1, "SAME"),
            tf.nn.depthwise_conv2d(images, random(3, 3, 64, 8), [1] * 4, "SAME"),
        ]
        return tf.concat([tf.reshape(part, [-1]) for part in parts], 0)

    result = fold_here(frozen(compute, (64, 64)), tmp_path / "int8.pb", quantize="int8")
    assert (result.quantized, result.quantization_error) == (0, None)
    assert "Cast" not in ops(result.path)


def test_the_stated_error_is_that_of_litert(tf, fold_here, frozen, tmp_path):
    """One huge feature leaves few levels for the others, while its weights hide the feature."""
    from ai_edge_litert.interpreter import Interpreter

    weights, x = random(64, 128), random(16, 64)
    weights[0], x[:, 0] = 0, 100
    # The first product changes nothing, but the layer's input is then not the raw one.
    model = frozen(lambda x: tf.matmul(np.eye(16, dtype="f4"), x) @ weights, x.shape)
    np.savez(tmp_path / "x.npz", x=x)
    flags = {"quantize": "int8", "inputs": tmp_path / "x.npz"}
    with pytest.raises(resolver.FindingError, match=r"y:0: its error is 1\d\.\d% of") as refusal:
        fold_here(model, tmp_path / "int8.pb", **flags)
    assert "--tolerance" in refusal.value.hint
    assert not (tmp_path / "int8.pb").exists()
    result = fold_here(model, tmp_path / "int8.pb", tolerance=0.2, **flags)

    converter = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(str(model), ["x"], ["y"])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    interpreter = Interpreter(model_content=converter.convert())
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    theirs = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    assert result.quantization_error == pytest.approx(error(theirs, x @ weights), rel=0.02)


def test_a_huge_raw_feature_does_not_drown_the_others(fold_here, frozen, tmp_path):
    weights, x = random(64, 128), random(16, 64)
    weights[0], x[:, 0] = 0, 100
    np.savez(tmp_path / "x.npz", x=x)
    model = frozen(lambda x: x @ weights, x.shape)
    result = fold_here(model, tmp_path / "int8.pb", quantize="int8", inputs=tmp_path / "x.npz")
    assert result.quantized == 1 and result.quantization_error < 0.01


def test_an_unknown_type_and_flex_are_refused_with_a_next_step(tmp_path):
    with pytest.raises(resolver.InputError, match="'int4' is not a known type"):
        resolver.fold.fold("model.pb", tmp_path / "out.pb", quantize="int4")
    result = run("build", "m.tflite", "--as", "flex", "--quantize", "int8", "--out", tmp_path)
    assert result.returncode == 2
    assert "tf.lite.Optimize.DEFAULT" in result.stderr
