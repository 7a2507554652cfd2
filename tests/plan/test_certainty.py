"""The rewrites that a check counts on. The oracle is the graph that TensorFlow really runs."""

import json
from random import Random

import numpy
import pytest

from benchmarks.exactness import zoo_workload
from resolver import resolve
from resolver.plan.certainty import CertainInsertions

WEIGHTS = numpy.arange(16, dtype="float32").reshape(4, 4) / 9
BIAS = numpy.arange(4, dtype="float32")


def dense(tf, x, scale=1):
    return tf.nn.bias_add(tf.matmul(x, WEIGHTS * scale), BIAS)


def square(tf, x):
    return tf.reshape(x, [4, 4])


def residual(tf, x, y):
    hidden = tf.nn.relu(dense(tf, x))
    return hidden + tf.tanh(dense(tf, hidden, 2)) + tf.sigmoid(dense(tf, hidden, 3))


def controlled(tf, x, y):
    first, last = square(tf, x) + square(tf, y), tf.nn.softmax(square(tf, x))
    with tf.control_dependencies([tf.debugging.Assert(x[0, 0] < 99, [x])]):
        return first + last


def shared_sum(tf, x, y):
    first = square(tf, x) + square(tf, y)
    return tf.matmul(first + tf.nn.softmax(square(tf, x)), first)


def normalized(tf, x, y):
    image, scale = tf.reshape(x, [1, 2, 2, 4]), BIAS + 1
    return tf.compat.v1.nn.fused_batch_norm(image, scale, BIAS, BIAS, scale, is_training=False)[0]


def chain(tf, x, y):
    first = square(tf, x)
    return first + square(tf, y) + tf.nn.softmax(first)


def oblongs(tf, x, y, shape):
    return tf.reshape(x, shape) + tf.reshape(y, shape) + tf.reshape(tf.tanh(x), shape)


def convolved(tf, x, y):
    image = tf.nn.conv2d(tf.reshape(x, [1, 2, 2, 4]), WEIGHTS[None, None], 1, "SAME")
    return tf.nn.bias_add(image, BIAS)


# Each computation, with all the ops that are sure to be inserted into it.
CASES = {
    "sum": (chain, "AddN"),
    "sum in a function": (lambda tf, x, y: tf.function(chain)(tf, x, y), "AddN"),
    "sum of oblongs": (lambda tf, x, y: oblongs(tf, x, y, [2, 8]), "AddN"),
    "sum of open sizes": (lambda tf, x, y: oblongs(tf, x, y, [-1, 8]), ""),
    "sum of layers": (residual, "AddN _FusedMatMul"),
    "sum of feeds": (lambda tf, x, y: x + y + tf.nn.softmax(x), ""),
    "sum with a control edge": (controlled, ""),
    "sum that is read twice": (shared_sum, ""),
    "sum of which only the shape counts": (lambda tf, x, y: tf.zeros_like(chain(tf, x, y)), ""),
    "unary chain": (lambda tf, x, y: tf.tanh(tf.nn.relu(x)), "_UnaryOpsComposition"),
    "constant chain": (lambda tf, x, y: x * tf.tanh(tf.nn.relu(BIAS)), ""),
    "convolution": (convolved, "_FusedConv2D"),
    "bias of zeros": (lambda tf, x, y: tf.nn.bias_add(tf.matmul(x, y), BIAS * 0), ""),
    "normalization": (normalized, "Rsqrt"),
    "stack": (lambda tf, x, y: tf.stack([x + y]), "ExpandDims"),
    "stack of a feed": (lambda tf, x, y: tf.stack([x]), ""),
    "product": (lambda tf, x, y: x * x, "Square"),
    "power": (lambda tf, x, y: x**0.5, "Sqrt"),
    "quotient": (lambda tf, x, y: x / 3.0, "Reciprocal"),
    "root": (lambda tf, x, y: x / tf.sqrt(y), "Rsqrt"),
    "difference": (lambda tf, x, y: tf.square(x - y), "SquaredDifference"),
    "softmax": (lambda tf, x, y: tf.math.log(tf.nn.softmax(x)), "LogSoftmax"),
    "negation": (lambda tf, x, y: tf.logical_not(tf.equal(x, y)), "NotEqual"),
}
# These are inserted with constant inputs, so their kernels run before the graph does.
FOLDED = {"Reciprocal": "RealDiv", "Rsqrt": "FusedBatchNormV3"}


def certain_and_run(tf, path, compute):
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x, y = (v1.placeholder(tf.float32, [4, 4]) for _ in range(2))
        result, ran = tf.identity(compute(tf, x, y)), v1.RunMetadata()
        path.write_bytes(v1.graph_util.extract_sub_graph(
            graph.as_graph_def(), [result.op.name, x.op.name, y.op.name]
        ).SerializeToString())  # fmt: skip
        options = v1.RunOptions(output_partition_graphs=True)
        session.run(result, {x: WEIGHTS, y: WEIGHTS}, options, ran)
    plan = resolve(path, tf="2.14")
    inserted = CertainInsertions(plan)
    certain = {each.need.op for each in plan.provisions if each in inserted}
    return certain, {node.op for node in ran.partition_graphs[0].node}


@pytest.mark.parametrize("name", CASES)
def test_the_certain_insertions_are_those_that_tensorflow_makes(tf, tmp_path, name):
    compute, expected = CASES[name]
    certain, ran = certain_and_run(tf, tmp_path / "g.pb", compute)
    assert certain == set(expected.split())
    assert all(op in ran or (op in FOLDED and FOLDED[op] not in ran) for op in certain)
    assert ("AddN" in ran) == ("AddN" in certain)


def test_each_certain_insertion_of_the_zoo_ran(shared):
    claims = 0
    for name, known in json.loads((shared / "zoo/expected.json").read_text()).items():
        (path,) = (shared / "zoo" / name).glob("model*")
        plan = resolve(path, tf="2.14", workload=zoo_workload(known))
        inserted = CertainInsertions(plan)
        certain = {each.need.op for each in plan.provisions if each in inserted}
        assert certain <= {kernel["op"] for kernel in known["ran"]}, name
        claims += len(certain)
    assert claims >= 20


def random_arithmetic(tf, x, y, seed):
    random = Random(seed)
    unary = [tf.tanh, tf.nn.relu, tf.exp, tf.sqrt, tf.square, tf.abs, tf.negative, tf.math.log]
    unary += [tf.identity, tf.nn.softmax, tf.transpose, lambda a: a * a, lambda a: dense(tf, a)]
    unary += [lambda a: a + tf.zeros_like(a), lambda a: tf.reshape(a, tf.shape(a))]
    unary += [lambda a: square(tf, a), lambda a: tf.stack([a])[0], lambda a: a**0.5]
    unary += [lambda a: square(tf, tf.stack([a])), lambda a: tf.concat(tf.split(a, 2), 0)]
    unary += [
        lambda a: a + tf.reduce_max(a),
        tf.function(lambda a: tf.sigmoid(tf.sin(a)), autograph=False),
    ]
    binary = [tf.add] * 5 + [tf.subtract, tf.multiply, tf.divide, tf.matmul]
    values = [square(tf, x), square(tf, y), random.choice([x, square(tf, tf.cos(y))])]
    for _ in range(random.randint(2, 9)):
        first = values[-1] if random.random() < 0.8 else random.choice(values)
        if random.random() < 0.5:
            values.append(random.choice(unary)(first))
        elif (combine := random.choice(binary)) is tf.matmul or random.random() < 0.8:
            values.append(combine(*random.sample([first, random.choice(values)], 2)))
        else:
            values.append(combine(first, random.choice([0.0, 1.0, 3.0])))
    return values[-1]


@pytest.mark.parametrize(
    "seeds", [range(60), pytest.param(range(60, 1000), marks=pytest.mark.extended)]
)
def test_no_insertion_is_called_certain_that_tensorflow_does_not_make(tf, tmp_path, seeds):
    wrong, claims = {}, 0
    for seed in seeds:
        certain, ran = certain_and_run(
            tf, tmp_path / "g.pb", lambda *given, seed=seed: random_arithmetic(*given, seed)
        )
        claims += len(certain)
        if absent := certain - ran - {"Reciprocal"}:
            wrong[seed] = absent
    assert wrong == {}
    assert claims > len(seeds) / 6
