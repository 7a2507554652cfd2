"""`python make_models.py FOLDER`: small models that are nothing like a speech model."""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
random = np.random.default_rng(0)


def weights(*shape):
    return tf.constant(random.normal(scale=0.3, size=shape), tf.float32)


def convolution():
    x = v1.placeholder(tf.float32, [None, 12, 12, 3], "image")
    x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, weights(3, 3, 3, 4), 1, "SAME"), weights(4)))
    x = tf.reshape(tf.nn.max_pool2d(x, 2, 2, "VALID"), [-1, 144])
    tf.nn.softmax(tf.matmul(x, weights(144, 5)), name="classes")


def depthwise_batch_norm():
    x = v1.placeholder(tf.float32, [1, 8, 8, 3], "image")
    x = tf.nn.depthwise_conv2d(x, weights(3, 3, 3, 2), [1, 1, 1, 1], "SAME")
    scale, offset, mean, variance = weights(6), weights(6), weights(6), [0.5] * 6
    x, _, _ = v1.nn.fused_batch_norm(x, scale, offset, mean, variance, is_training=False)
    tf.reduce_mean(tf.nn.relu6(x), [1, 2], name="features")


def while_loop():
    x = v1.placeholder(tf.float32, [4], "x")
    steps = v1.placeholder(tf.int32, [], "steps")
    _, y = tf.while_loop(lambda i, y: i < steps, lambda i, y: (i + 1, tf.tanh(y) + x), (0, x))
    tf.identity(y, "y")


def conditional():
    x = v1.placeholder(tf.float32, [3], "x")
    y = tf.cond(tf.reduce_max(x) < 0.5, lambda: x * 2, lambda: x - 1)
    branch = v1.placeholder(tf.int32, [], "branch")
    tf.identity(tf.switch_case(branch, [lambda: y, lambda: y + y, lambda: tf.tanh(y)]), "y")


def functions():
    @tf.function
    def inner(x):
        return tf.sigmoid(x) * x

    @tf.function
    def outer(x):
        return inner(inner(x) / 3)

    tf.identity(outer(v1.placeholder(tf.float32, [2, 3], "x")), "y")


def tensor_list():
    x = v1.placeholder(tf.float32, [5, 3], "x")
    tf.identity(tf.scan(lambda total, row: tf.tanh(total + row), x), "y")


def strings():
    text = v1.placeholder(tf.string, [None], "text")
    words = tf.raw_ops.StringSplitV2(input=tf.strings.join([text, text], " "), sep=" ").values
    tf.identity(tf.strings.regex_replace(words, "[aeiou]", "_"), "masked")
    tf.strings.to_hash_bucket_fast(words, 100, name="buckets")
    tf.strings.length(words, name="lengths")


def lookup_table():
    entries = tf.lookup.KeyValueTensorInitializer(
        ["she", "had", "year"], tf.constant([1, 2, 3], tf.int64)
    )
    ids = tf.lookup.StaticHashTable(entries, 0).lookup(v1.placeholder(tf.string, [None], "words"))
    tf.gather(weights(4, 2), ids, name="vectors")
    v1.tables_initializer()


def int64():
    x = v1.placeholder(tf.int64, [3, 4], "x")
    large = x * (1 << 40) + tf.range(4, dtype=tf.int64)
    tf.reduce_sum(large // 7, 1, name="sums")
    tf.cast(tf.argmax(large, 1), tf.float64, name="places")


def high_rank():
    x = v1.placeholder(tf.float32, [1, 2, 1, 2, 3, 2], "x")
    tf.pad(x, [[0, 1]] * 6, name="padded")


def c_api_kernel():
    x = v1.placeholder(tf.float32, [], "x")
    tf.bitcast(x, tf.int32, name="bits")
    v1.summary.scalar("summary", x)


def mutable_table():
    keys = v1.placeholder(tf.int64, [3], "keys")
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, 0)
    with tf.control_dependencies([table.insert(keys, keys)]):
        found = tf.as_string(table.lookup(keys))
    tf.strings.to_hash_bucket_strong(found, 100, [1, 2], name="buckets")


class Variables(tf.Module):
    def __init__(self):
        self.kernel = tf.Variable(weights(3, 2))

    @tf.function(input_signature=[tf.TensorSpec([None, 3], name="x")])
    def __call__(self, x):
        return tf.matmul(x, self.kernel)


GRAPHS = (
    *(convolution, depthwise_batch_norm, while_loop, conditional, functions, tensor_list),
    *(strings, lookup_table, int64, high_rank, c_api_kernel, mutable_table),
)

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    tf.saved_model.save(Variables(), str(folder / "saved_model"))
    for make in GRAPHS:
        with tf.Graph().as_default() as graph:
            make()
        (folder / f"{make.__name__}.pb").write_bytes(graph.as_graph_def().SerializeToString())
