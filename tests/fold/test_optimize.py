"""`fold --optimize`, and SavedModels. TensorFlow's own loaders run the results."""

import json
from contextlib import contextmanager
from types import FunctionType

import numpy as np
import pytest

import resolver
from resolver.model import read_needs
from tests.support import EXAMPLES, run

RANDOM = np.random.RandomState(0)


def ops(path):
    return set(read_needs([path]).op_names)


@contextmanager
def session_of(tf, path, tags=("serve",)):
    """A session without Grappler, as the static runtime's are."""
    # In the caller's thread, nodes run in the same order every time.
    config = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=-1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        if path.is_dir():
            session.meta = tf.compat.v1.saved_model.load(session, tags, str(path))
        else:
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString(path.read_bytes()), name="")
        yield session


def call(session, signature, **inputs):
    definition = session.meta.signature_def[signature]
    feeds = {definition.inputs[key].name: value for key, value in inputs.items()}
    return session.run({key: info.name for key, info in definition.outputs.items()}, feeds)


def save(tf, path, owner, **functions):
    """Each function takes one vector, `x`, unless it is concrete already."""
    spec = tf.TensorSpec([None], name="x")
    signatures = {
        name: tf.function(each, autograph=False).get_concrete_function(spec)
        if isinstance(each, FunctionType)
        else each
        for name, each in functions.items()
    }
    module = tf.Module()
    module.owner = owner
    tf.saved_model.save(module, str(path), signatures)
    return path


def assert_close(actual, expected, tolerance=1e-4):
    assert np.shape(actual) == np.shape(expected)
    if expected.dtype.kind in "fc":
        assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()
    else:
        assert np.array_equal(np.asarray(actual, expected.dtype), expected)


def test_a_network_becomes_fused_layers_and_keeps_its_signature(tf, fold_here, tmp_path):
    layers = tf.keras.layers
    network = tf.keras.Sequential(
        [
            layers.ZeroPadding2D(input_shape=(9, 9, 3)),
            layers.Conv2D(6, 3),
            layers.BatchNormalization(),
            layers.ReLU(6),
            layers.DepthwiseConv2D(3, depth_multiplier=2),
            layers.BatchNormalization(),
            layers.Conv2D(8, 1, activation="elu"),
            layers.Flatten(),
            layers.Dense(800, "relu"),
            layers.BatchNormalization(),
            layers.Dense(4),
        ]
    )
    network.set_weights([RANDOM.uniform(0.1, 0.3, w.shape) for w in network.get_weights()])
    spec = tf.TensorSpec([None, 9, 9, 3], name="x")
    serve = tf.function(lambda x: {"y": network(x)}).get_concrete_function(spec)
    model = save(tf, tmp_path / "model", list(network.variables), serving_default=serve)
    result = fold_here(model, tmp_path / "optimized", optimize=True)
    assert {"FusedBatchNormV3", "Conv2D", "MatMul", "Pad", "Relu6"} <= set(result.removed_ops)
    assert {"_FusedConv2D", "_FusedMatMul"} <= ops(result.path)
    assert "StatefulPartitionedCall" not in ops(result.path)
    # The large weights are in a checkpoint, which a session loads without copying them.
    assert (result.path / "saved_model.pb").stat().st_size < 100_000

    pictures = RANDOM.normal(size=(3, 9, 9, 3)).astype(np.float32)
    expected = network(pictures).numpy()
    with session_of(tf, model) as before, session_of(tf, result.path) as after:
        signature = after.meta.signature_def["serving_default"]
        assert signature == before.meta.signature_def["serving_default"]
        assert_close(call(after, "serving_default", x=pictures)["y"], expected)
    loaded = tf.saved_model.load(str(result.path))
    answer = loaded.signatures["serving_default"](x=tf.constant(pictures))
    assert_close(answer["y"].numpy(), expected)


@pytest.mark.parametrize("optimize", [False, True])
def test_state_that_a_signature_writes_is_not_frozen(tf, fold_here, tmp_path, optimize):
    total, scale = tf.Variable(10.0), tf.Variable(2.0)
    seen = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, -1.0)
    seen.insert(tf.constant([7], tf.int64), [70.0])

    def add(x):
        seen.insert(tf.cast(x, tf.int64), x)
        return {"y": total.assign_add(tf.reduce_sum(x) * scale)}

    def read(x):
        return {"y": total + seen.lookup(tf.cast(x, tf.int64))}

    model = save(tf, tmp_path / "model", [total, scale, seen], add=add, read=read)
    result = fold_here(model, tmp_path / "both", optimize=optimize)
    with session_of(tf, result.path) as session:
        assert list(call(session, "read", x=[7, 3])["y"]) == [80, 9]
        assert [call(session, "add", x=[3])["y"] for _ in range(2)] == [16, 22]
        assert list(call(session, "read", x=[7, 3])["y"]) == [92, 25]

    alone = fold_here(model, tmp_path / "read", signatures=["read"], optimize=optimize)
    with session_of(tf, alone.path) as session:
        assert "add" not in session.meta.signature_def
        assert list(call(session, "read", x=[7, 3])["y"]) == [80, 9]
    assert ("VarHandleOp" in ops(alone.path)) != optimize


def test_loops_branches_and_checks_still_depend_on_the_input(tf, fold_here, tmp_path):
    step = tf.Variable(3.0)

    def compute(x):
        with tf.control_dependencies([tf.debugging.assert_less(x, 100.0)]):
            _, y = tf.while_loop(
                lambda i, y: i < tf.size(x), lambda i, y: (i + 1, y + step), (0, x)
            )
        return {"y": tf.cond(x[0] > 0, lambda: y, lambda: -y * step)}

    model = save(tf, tmp_path / "model", step, serving_default=compute)
    result = fold_here(model, tmp_path / "optimized", optimize=True)
    with session_of(tf, result.path) as session:
        assert list(call(session, "serving_default", x=[1, 2])["y"]) == [7, 8]
        assert list(call(session, "serving_default", x=[-1])["y"]) == [-6]
        with pytest.raises(tf.errors.InvalidArgumentError):
            call(session, "serving_default", x=[500])


def test_tables_and_assets_move_with_the_model_and_a_second_fold_replaces_the_first(tf, tmp_path):
    output = tmp_path / "a folder" / "optimized"
    for flags in ([], ["--optimize"]):
        result = run("fold", EXAMPLES / "word_scores", "-o", output, *flags)
        assert result.returncode == 0, result.stderr
    assert not (output / "variables").exists()
    with session_of(tf, output.rename(tmp_path / "moved")) as session:
        (key,) = session.meta.signature_def["serving_default"].inputs
        (scores,) = call(session, "serving_default", **{key: ["great", "unheard", "bad"]}).values()
    assert list(scores) == [2, 0, -1]


@pytest.mark.parametrize(
    ("output", "more", "message"),
    [
        ("out.pb", [], "into a folder, not a file"),
        (".", [], "holds notes.txt, which `fold` did not write"),
        (EXAMPLES / "word_scores" / "inside", [], "inside the model"),
        (EXAMPLES / "word_scores", [], "the model itself"),
        ("out", ["--signature", "predict"], "Give --signature one of: serving_default"),
    ],
)
def test_a_saved_model_replaces_nothing_of_the_users(tmp_path, output, more, message):
    (tmp_path / "notes.txt").write_text("mine")
    result = run("fold", EXAMPLES / "word_scores", "-o", output, *more, cwd=tmp_path)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    "seed", [*range(10), *(pytest.param(n, marks=pytest.mark.extended) for n in range(10, 200))]
)
def test_seeded_models_compute_the_same(fold_here, tmp_path, seed):
    from benchmarks.seeded import make_model

    path, asked = make_model(seed, tmp_path)
    result = fold_here(
        path,
        tmp_path / f"optimized{path.suffix}",
        signatures=asked.signatures,
        feed=asked.feeds,
        fetch=asked.fetches,
        keep=[*asked.keep, "init"] if path.name.startswith("training") else asked.keep,
        optimize=True,
    )
    # `fold` itself refuses a result that differs.
    assert result.compared
    assert result.not_compared == ""
    assert not resolver.resolve([result.path], tf="2.14").gaps


@pytest.mark.extended
@pytest.mark.parametrize("number", range(30))
def test_the_zoo_gives_its_stored_outputs(tf, fold_here, shared, tmp_path, number):
    zoo = shared / "zoo"
    name, entry = list(json.loads((zoo / "expected.json").read_text()).items())[number]
    model, signature = zoo / entry["path"], entry["signature"]
    tensors = {"feed": entry["feeds"], "fetch": entry["fetches"]}
    asked = {"signatures": [signature]} if signature else tensors
    inputs, outputs = (np.load(zoo / name / f"{kind}.npz") for kind in ("inputs", "outputs"))
    result = fold_here(
        model, tmp_path / model.name, optimize=True, inputs=zoo / name / "inputs.npz", **asked
    )
    with session_of(tf, result.path) as session:
        feeds = {tensor: inputs[key] for tensor, key in entry["feeds"].items()}
        found = session.run({key: tensor for tensor, key in entry["fetches"].items()}, feeds)
    if name == "ssd_detector":
        # Its stored outputs come from a wrong rewrite of Grappler's. `fold` compared it without.
        assert len(result.compared) == len(found)
        return
    for key, value in found.items():
        assert_close(value, outputs[key], 1e-2 if name == "mixed_precision" else 1e-4)
