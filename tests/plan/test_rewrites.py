"""What the runtime inserts. TensorFlow is the oracle wherever it can run here."""

import subprocess
from random import Random

import pytest

from benchmarks import exactness
from resolver import resolve
from resolver.plan import Origin
from resolver.plan.grappler import may_insert
from tests.support import EXAMPLES, ROOT, function, node, write_graph

FLOAT = {"T": "DT_FLOAT"}
X = node("x", "Placeholder", dtype="DT_FLOAT")


@pytest.fixture
def predicted(tmp_path):
    """The ops that only Grappler brings into a graph."""

    def ops(*nodes, tf="2.14", **options):
        plan = resolve(write_graph(tmp_path / "g", *nodes), tf=tf, **options)
        found = {p.need.op for p in plan.provisions if p.origin is Origin.GRAPPLER}
        return found - {"Const", "Identity"}

    return ops


def test_no_kernel_that_ran_for_the_zoo_is_missing_and_few_are_spare(shared):
    scores = list(exactness.zoo(shared / "zoo"))
    assert len(scores) == 30
    assert [(score.model, score.missing) for score in scores if score.missing] == []
    assert sum(len(s.spare) for s in scores) <= 0.12 * sum(s.classes for s in scores)


@pytest.mark.parametrize(
    ("first", "count"), [(0, 9), pytest.param(9, 111, marks=pytest.mark.extended)]
)
def test_no_kernel_that_a_trace_finds_in_seeded_models_is_missing(tf_python, first, count):
    command = [tf_python, "-m", "benchmarks.exactness", "seeded", str(first), str(count)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace")
    assert f"0 of {count} plans lack a kernel" in result.stdout, result.stdout


def _in_loop(tf, x):
    return tf.while_loop(lambda y: y[0, 0] < 9, lambda y: [tf.math.accumulate_n([y, x])], [x])[0]


def _embedding(tf, x):
    ids, positions = tf.unique(tf.cast(x[0], tf.int64) % 2)
    bags = tf.cast(tf.cast(x[0] * 0, tf.int64), tf.int32)
    return tf.sparse.segment_sqrt_n(tf.gather(x, ids), positions, bags)


# For each op, a computation that does not hold it, and for which TensorFlow runs it.
PROVOKED = {
    "_FusedMatMul": lambda tf, x: tf.nn.bias_add(tf.matmul(x, x), [1.0, 2.0]),
    "Square": lambda tf, x: x[:1] * tf.tanh(x) * x[:1],
    "Mul": lambda tf, x: x / tf.sqrt(tf.cast(tf.shape(x)[0], tf.float32)),
    "Neg": lambda tf, x: tf.zeros_like(x) - x,
    "Log1p": lambda tf, x: tf.math.log(x + 1.0),
    "Expm1": lambda tf, x: tf.exp(x) - 1.0,
    "_UnaryOpsComposition": lambda tf, x: tf.nn.relu(x) ** 2,
    "AddN": lambda tf, x: x + tf.transpose(x) + tf.matmul(x, x),
    "Add": lambda tf, x: 5.0 - (3.0 - x),
    "Sqrt": lambda tf, x: x**0.5,
    "Rsqrt": lambda tf, x: tf.transpose(x) / x**0.5,
    "SquaredDifference": lambda tf, x: (x - tf.transpose(x)) * (x - tf.transpose(x)),
    "NotEqual": lambda tf, x: tf.logical_not(tf.equal(x, 2.0)),
    "LogSoftmax": lambda tf, x: tf.math.log(tf.nn.softmax(x)),
    "ArgMin": lambda tf, x: tf.argmax(tf.exp(-x), 1),
    "ExpandDims": lambda tf, x: tf.stack([x]),
    "Tile": lambda tf, x: tf.stack([x, x, x]),
    "BroadcastTo": lambda tf, x: x[0] + tf.zeros([90, 90, 2]),
    "Size": lambda tf, x: tf.reduce_prod(tf.shape(tf.where(x > 1))),
    "_TensorToHashBucketFast": lambda tf, x: tf.strings.to_hash_bucket_fast(
        tf.as_string(tf.cast(x, tf.int32)), 9
    ),
    "ReverseV2": lambda tf, x: tf.reverse(tf.cast(x > 2.0, tf.float32), [0]),
    "SparseSegmentSqrtN": _embedding,
}
LOWERED = {
    "branch": lambda tf, x: tf.cond(x[0, 0] > 0, lambda: x + 2, lambda: x * 3),
    "case": lambda tf, x: tf.switch_case(tf.cast(x[0, 0], tf.int32), [lambda: x, lambda: -x]),
    "loop": _in_loop,
    "accumulation": lambda tf, x: tf.math.accumulate_n([x, -x]),
    "parallel stack": lambda tf, x: tf.parallel_stack([x, -x]),
}


def planned_and_run(tf, folder, compute, *, grappler):
    """The plan of a graph, and the provisions of the graph that a session makes of it."""
    v1 = tf.compat.v1
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = not grappler
    with tf.Graph().as_default() as graph, v1.Session(config=config) as session:
        x = tf.ensure_shape(v1.placeholder(tf.float32, [2, 2]), [2, 2])
        result = tf.identity(compute(tf, x))
        ran, fed = v1.RunMetadata(), {x.op.inputs[0]: [[1, 2], [3, 4]]}
        session.run(result, fed, v1.RunOptions(output_partition_graphs=True), ran)
    (folder / "written").write_bytes(graph.as_graph_def().SerializeToString())
    (folder / "ran").write_bytes(ran.partition_graphs[0].SerializeToString())
    planned, run = (resolve(folder / each, tf="2.14") for each in ("written", "ran"))
    assert not run.gaps
    return planned, [p for p in run.provisions if p.origin is Origin.MODEL]


@pytest.mark.parametrize("op", PROVOKED)
def test_grapplers_rewrites_are_predicted(tf, tmp_path, op):
    planned, used = planned_and_run(tf, tmp_path, PROVOKED[op], grappler=True)
    kernels = {
        origin: [p.kernel for p in planned.provisions if p.origin is origin] for origin in Origin
    }
    assert any(p.need.op == op and p.kernel in kernels[Origin.GRAPPLER] for p in used)
    assert [p.need.op for p in used if not any(p.kernel in each for each in kernels.values())] == []


@pytest.mark.parametrize("name", LOWERED)
def test_a_session_without_grappler_needs_nothing_of_that_origin(tf, tmp_path, name):
    planned, used = planned_and_run(tf, tmp_path, LOWERED[name], grappler=False)
    kept = [p.kernel for p in planned.provisions if p.origin is not Origin.GRAPPLER]
    assert [p.need.op for p in used if p.kernel not in kept] == []


def test_a_rewrite_needs_its_pattern(predicted):
    y = node("y", "Placeholder", dtype="DT_FLOAT")
    assert predicted(X, y, node("p", "Mul", "x", "y", **FLOAT)) == set()
    assert predicted(X, y, node("p", "RealDiv", "x", "y", **FLOAT)) == set()
    assert predicted(X, node("p", "Mul", "x", "x:0", **FLOAT)) == {"Square"}
    halves = node("s", "Unpack", "x", **FLOAT)
    assert predicted(X, halves, node("p", "Mul", "s", "s:1", **FLOAT)) == set()


def test_small_constants_fold_before_any_rewrite_and_large_ones_do_not(tf, tmp_path):
    def ops(count):
        with tf.Graph().as_default() as graph:
            tf.math.log(tf.range(float(count)) + 1.0)
        (tmp_path / "g").write_bytes(graph.as_graph_def().SerializeToString())
        return {p.need.op for p in resolve(tmp_path / "g", tf="2.14").provisions}

    assert "Log1p" not in ops(300)
    assert "Log1p" in ops(60_000)


def test_rewrites_see_through_calls(predicted):
    body = function("f", node("n", "Square", "a", **FLOAT))
    body = body.replace('name: "f"', 'name: "f" input_arg { name: "a" }')
    call = node("c", "PartitionedCall", "d", f='func { name: "f" }')
    assert predicted(X, node("d", "Sub", "x", "x", **FLOAT), call, body) == {"SquaredDifference"}


def test_an_exponent_in_a_text_file_is_not_mistaken(predicted):
    half = node("c", "Const", dtype="DT_FLOAT", value="tensor { dtype: DT_FLOAT float_val: 0.5 }")
    assert "Sqrt" in predicted(X, half, node("p", "Pow", "x", "c", **FLOAT))


def test_each_release_has_its_own_rewrites(predicted):
    stacked = (X, node("p", "Pack", "x", "x", N="i: 2", **FLOAT))
    assert predicted(*stacked, tf="2.3") == set()
    assert predicted(*stacked, tf="2.14") == {"Tile", "Reshape"}
    negated = (X, node("n", "Neg", "x", **FLOAT), node("s", "Sub", "x", "n", **FLOAT))
    assert "Add" in predicted(*negated, tf="1.15")
    assert "AddV2" in predicted(*negated, tf="2.21")


def test_a_gpu_changes_the_layout_around_a_convolution(predicted):
    convolution = (X, node("c", "Conv2D", "x", "x", **FLOAT))
    assert {"Transpose", "DataFormatVecPermute"} <= predicted(*convolution, device="gpu")
    assert predicted(*convolution) == set()


def test_datasets_are_rewritten_only_where_they_are_iterated(predicted):
    pipeline = (node("m", "MapDataset"), node("b", "BatchDatasetV2", "m"))
    assert predicted(*pipeline) == set()
    ops = predicted(*pipeline, node("i", "MakeIterator", "b"))
    assert {"MapAndBatchDataset", "PrefetchDataset"} <= ops
    assert all(map(may_insert, ops - {"Placeholder", "_Send", "_Recv"}))


def test_the_order_of_the_nodes_changes_nothing(tf, tmp_path):
    def kernels(graph):
        (tmp_path / "g").write_bytes(graph.SerializeToString())
        return {(p.need.op, str(p.kernel)) for p in resolve(tmp_path / "g", tf="2.14").provisions}

    graph = tf.compat.v1.GraphDef.FromString((EXAMPLES / "mfsc.pb").read_bytes())
    expected = kernels(graph)
    for seed in range(5):
        nodes = Random(seed).sample(list(graph.node), len(graph.node))
        assert kernels(tf.compat.v1.GraphDef(node=nodes)) == expected
