"""Graphs that tempt a wrong rewrite. TensorFlow runs each before and after, with Grappler off."""

import json
import random

import numpy as np
import pytest

from tests.fold.test_optimize import ops, session_of

X = np.float32([[1, 2], [3, 4]])
EXTREMES = [np.float32([[value, 0], [0, 0]]) for value in (np.nan, np.inf, -np.inf, -0.0, 1e30)]


def write(tf, path, build):
    """`build` makes `out` from `x`. Variables start with `init`."""
    with tf.Graph().as_default() as graph:
        tf.identity(build(tf, tf.compat.v1.placeholder(tf.float32, [2, 2], "x")), "out")
        tf.compat.v1.global_variables_initializer()
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return path


def history(tf, path, inputs):
    """What each run of one session gives. As text, NaN equals NaN and -0 differs from 0."""
    found = []
    with session_of(tf, path) as session:
        session.run("init")
        for x in inputs:
            try:
                found.append(str(session.run("out:0", {"x:0": x}).tolist()))
            except tf.errors.InvalidArgumentError:
                found.append("refused")
    return found


def variable(tf, value=X, resource=True):
    return tf.compat.v1.Variable(value, use_resource=resource)


def after(tf, awaited, compute):
    with tf.control_dependencies([awaited]):
        return compute()


def branch(tf, kind, x, body):
    def other():
        return x, x

    if kind == "if":
        return tf.cond(x[0, 0] > 0, body, other)
    if kind == "constant if":
        return tf.cond(tf.constant(1) > 0, body, other)
    if kind == "case":
        return tf.switch_case(tf.cast(x[0, 0] < 0, tf.int32), [body, other])
    if kind == "constant case":
        return tf.switch_case(tf.constant(1) - 1, [body, other])
    if kind == "while":
        # The condition waits for each round's effect, which would otherwise race with later reads.
        return tf.while_loop(
            lambda i, a, b: after(tf, b, lambda: i < 2),
            lambda i, a, b: (i + 1, *after(tf, b, body)),
            (0, x, x),
        )[1:]
    if kind == "call":
        return tf.function(body, autograph=False)()
    if kind == "if in a call":
        return tf.compat.v1.wrap_function(lambda: branch(tf, "if", x, body), [])()
    return tf.identity_n(body())


KINDS = ["if", "constant if", "case", "constant case", "while", "call", "if in a call", "identity"]
USES = {
    "unused": lambda tf, first, second: first,
    "awaited": lambda tf, first, second: after(tf, second, lambda: first + 1),
    "shape": lambda tf, first, second: first + tf.cast(tf.raw_ops.Size(input=second), tf.float32),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("kind", KINDS)
def test_an_effect_in_a_body_runs_exactly_when_it_did(tf, fold_here, tmp_path, kind, use):
    def build(tf, x):
        count = variable(tf)

        def body():
            check = tf.debugging.Assert(x[1, 1] < 100, ["too large"])
            return x * 2, after(tf, check, lambda: count.assign_add(x) + 0)

        result = USES[use](tf, *branch(tf, kind, x, body))
        return after(tf, result, lambda: result + count.read_value())

    model = write(tf, tmp_path / "model.pb", build)
    folded = fold_here(model, tmp_path / "new.pb", fetch=["out"], keep=["init"], optimize=True)
    inputs = [X, X, -X, X * 100, X]
    assert history(tf, folded.path, inputs) == history(tf, model, inputs)


COPIES = {
    "times one": lambda tf, v: tf.raw_ops.Mul(x=v._ref(), y=1.0),
    "alias times one": lambda tf, v: tf.reshape(v, [2, 2]) * 1.0,
    "divided by one": lambda tf, v: v / 1.0,
    "snapshot": lambda tf, v: tf.raw_ops.Snapshot(input=v.value()),
}


@pytest.mark.parametrize("copy", COPIES)
def test_a_copy_of_a_reference_variable_stays_a_copy(tf, fold_here, tmp_path, copy):
    def build(tf, x):
        state = variable(tf, resource=False)
        old = COPIES[copy](tf, state)
        return after(tf, after(tf, old, lambda: state.assign_add(x)), lambda: old + x)

    model = write(tf, tmp_path / "model.pb", build)
    folded = fold_here(model, tmp_path / "new.pb", fetch=["out"], keep=["init"], optimize=True)
    assert history(tf, folded.path, [X, X]) == history(tf, model, [X, X])


def dense(tf, x):
    return tf.nn.bias_add(x @ X, [1.0, -1.0])


def convolution(tf, x):
    images = tf.nn.conv2d(tf.reshape(x, [1, 2, 1, 2]), X[None, None], 1, "VALID")
    return tf.nn.bias_add(images, [1.0, -1.0])


ARITHMETIC = {
    "negative zero": lambda tf, x: 1 / ((x @ X) * -2.0),
    "rounding": lambda tf, x: (x / 8) @ X + 12582912.0 - 12582912.0,
    "no depth": lambda tf, x: tf.nn.bias_add(x[:, :0] @ tf.zeros([0, 2]), [1.0, 2.0]),
    "broadcast": lambda tf, x: (x @ X) * np.ones([3, 1, 1], np.float32) + [[1.0], [2.0]],
    "powers": lambda tf, x: 1 / x**3 + x**2,
    "in place": lambda tf, x: after(
        tf, tf.raw_ops.InplaceAdd(x=(y := x + x) * 1.0, i=[0], v=x[:1]), lambda: -y
    ),
    **{
        f"{name} of {layer.__name__}": lambda tf, x, name=name, layer=layer: getattr(tf.nn, name)(
            layer(tf, x)
        )
        for name in ("relu", "relu6", "elu", "leaky_relu")
        for layer in (dense, convolution)
    },
}


@pytest.mark.parametrize("case", ARITHMETIC)
def test_arithmetic_holds_for_extreme_values(tf, fold_here, tmp_path, case):
    model = write(tf, tmp_path / "model.pb", ARITHMETIC[case])
    folded = fold_here(model, tmp_path / "new.pb", optimize=True)
    assert history(tf, folded.path, [X, *EXTREMES]) == history(tf, model, [X, *EXTREMES])


@pytest.mark.parametrize("name", ["assignment_in_if", "reference_times_one"])
def test_the_edge_cases_give_their_stored_outputs(tf, fold_here, shared, tmp_path, name):
    folder = shared / "edge-cases" / name
    signature = json.loads((folder.parent / "expected.json").read_text())[name]["signature"]
    folded = fold_here(folder / "model", tmp_path / "new", signatures=[signature], optimize=True)
    with session_of(tf, folded.path) as session:
        found = session.run("out:0", {"x:0": np.load(folder / "inputs.npz")["x"]})
    np.testing.assert_allclose(found, np.load(folder / "outputs.npz")["out"], rtol=1e-4)


def random_graph(tf, x, seed):
    """Constants, layers and repeats that share their inputs. Each tensor is 2 by 2."""
    chance = random.Random(seed)
    tensors = [x, tf.constant(X), tf.constant(X), tf.constant(X - 2)]
    steps = [
        *(tf.add, tf.subtract, tf.matmul, tf.maximum),
        lambda a, b: tf.identity(a),
        lambda a, b: tf.nn.relu((a @ b) * 2.0 + 1.0),
        lambda a, b: tf.reshape(a, tf.raw_ops.Shape(input=b)),
    ]
    for _ in range(10):
        tensors.append(chance.choice(steps)(*chance.choices(tensors, k=2)))
    for name, tensor in zip(("kept", "metadata_a"), chance.sample(tensors, 2), strict=True):
        tensors.append(tf.identity(tensor, name) * 3.0)
    return tf.add_n(tensors)


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_feed_of_any_tensor_works_or_fails_by_name(
    tf, fold_here, tmp_path, seed, saved, optimize
):
    model = write(tf, tmp_path / "model.pb", lambda tf, x: random_graph(tf, x, seed))
    if saved:
        with session_of(tf, model) as session:
            x, out = map(session.graph.get_tensor_by_name, ("x:0", "out:0"))
            model = tmp_path / "model"
            tf.compat.v1.saved_model.simple_save(session, str(model), {"x": x}, {"out": out})
    folded = fold_here(model, tmp_path / f"new{model.suffix}", keep=["kept"], optimize=optimize)
    worked = set()
    with session_of(tf, model) as before, session_of(tf, folded.path) as now:
        for tensor in [each for op in before.graph.get_operations() for each in op.outputs]:
            if tensor.dtype == tf.float32:
                feeds = {"x:0": X, tensor.name: np.full(tensor.shape, 5.0)}
                try:
                    found = now.run("out:0", feeds)
                except TypeError as error:
                    assert tensor.name in str(error)
                else:
                    expected = before.run("out:0", feeds)
                    np.testing.assert_allclose(found, expected, 1e-5, err_msg=tensor.name)
                    worked.add(tensor.op.name)
    assert {"x", "kept", "metadata_a"} <= worked


@pytest.mark.parametrize("optimize", [False, True])
def test_a_kept_constant_may_be_fed_another_shape_to_make(tf, fold_here, tmp_path, optimize):
    def build(tf, x):
        filled = tf.fill(tf.constant([2], name="size"), tf.sqrt(4.0))
        return tf.raw_ops.Shape(input=filled * x[0, 0])

    model = write(tf, tmp_path / "model.pb", build)
    folded = fold_here(model, tmp_path / "new.pb", keep=["size"], optimize=optimize)
    assert "Sqrt" not in ops(folded.path)
    with session_of(tf, folded.path) as session:
        assert session.run("out:0", {"x:0": X, "size:0": [5]}) == [5]
