"""Tiny TFLite models with Flex ops. `python models.py FOLDER [NAME...]` converts them.

They share kernels and dtypes, so that one delegate for all of them is quick to build.
"""

import sys
from pathlib import Path

import tensorflow as tf

MODELS = {}
VECTOR = tf.TensorSpec([None], tf.float32)
ROWS = tf.TensorSpec([None, 3], tf.float32)
WORDS = tf.TensorSpec([None], tf.string)
WORD = tf.TensorSpec([], tf.string)
COUNT = tf.TensorSpec([], tf.int32)


def model(define):
    """`define(module)` gives the signatures, each as a function and then its inputs."""
    MODELS[define.__name__] = define


def erf(x):
    """TFLite has no builtin for this op."""
    return tf.math.erf(x)


def new_list():
    return tf.TensorArray(tf.float32, 0, dynamic_size=True, clear_after_read=False)


@model
def between_builtins(module):
    weights = tf.random.stateless_normal([3, 3], [1, 2])
    return {"main": (lambda x: erf(erf(x @ weights) * x) @ weights, ROWS)}


@model
def shared_tensors(module):
    """A kernel may reuse the memory of an input only if nothing reads that input later."""

    def main(x):
        first = erf(x)
        second = erf(first)
        return first, erf(erf(second)), erf(first + second), x + 1

    return {"main": (main, VECTOR)}


@model
def strings(module):
    def main(words, n):
        joined = tf.strings.join([words, tf.gather(words, n * 0)], "+")
        return joined, tf.strings.length(joined)

    return {"main": (main, WORDS, COUNT)}


@model
def dynamic_shapes(module):
    def main(words):
        pieces = tf.raw_ops.StringSplitV2(input=words, sep=" ")
        lengths = tf.cast(tf.strings.length(pieces.values), tf.float32)
        return pieces.values, pieces.indices, erf(lengths / 8)

    return {"main": (main, WORDS)}


@model
def tensor_list(module):
    def main(x):
        items, state = new_list(), tf.zeros([3])
        for i in tf.range(tf.shape(x)[0]):
            state = erf(state + x[i])
            items = items.write(i, state)
        return items.stack()

    return {"main": (main, ROWS)}


@model
def nested_loops(module):
    def main(x, n):
        items = new_list().write(0, x)
        for _ in tf.range(n):
            for j in tf.range(n):
                items = items.write(items.size(), erf(items.read(j) + x))
        return items.stack()

    return {"main": (main, VECTOR, COUNT)}


@model
def list_in_branches(module):
    def main(x, n):
        items = new_list().write(0, x)
        items = tf.cond(n > 1, lambda: items.write(1, erf(x)), lambda: items.write(0, x * 2))
        return items.stack()

    return {"main": (main, VECTOR, COUNT)}


@model
def branches(module):
    def main(x):
        return tf.cond(tf.reduce_sum(x) > 0.5, lambda: erf(x), lambda: erf(erf(x * 2)))

    return {"main": (main, VECTOR)}


@model
def string_loop(module):
    def main(words, suffix, n):
        text = words
        for _ in tf.range(n):
            text = tf.strings.join([text, suffix], "+")
        return text

    return {"main": (main, WORDS, WORD, COUNT)}


@model
def mutable_table(module):
    """Two signatures share one table."""
    module.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, -1)

    def insert(words):
        module.table.insert(words, tf.strings.length(words))
        return module.table.size()

    return {"insert": (insert, WORDS), "lookup": (lambda words: module.table.lookup(words), WORDS)}


@model
def table_in_loop(module):
    module.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, 0)

    def main(words):
        for i in tf.range(tf.size(words)):
            word = tf.gather(words, i)
            module.table.insert(word, module.table.lookup(word) + 1)
        return module.table.lookup(words)

    return {"main": (main, WORDS)}


@model
def two_signatures(module):
    """They share a variable of TFLite's own."""
    module.total = tf.Variable(tf.zeros([3]))

    def add(x):
        return module.total.assign_add(erf(tf.reduce_sum(x, 0)))

    return {"add": (add, ROWS), "scale": (lambda x: erf(x * module.total), ROWS)}


@model
def swapped_lists(module):
    """A list must keep its value when the op that made it runs again."""

    def main(x, n):
        older, newer = new_list().write(0, x), new_list().write(0, x * 2)
        for _ in tf.range(n):
            older, newer = newer, older.write(0, older.read(0) + newer.read(0))
        return older.read(0), newer.read(0)

    return {"main": (main, VECTOR, COUNT)}


@model
def training(module):
    """On-device training. Only the extended tests build its kernels."""
    module.weights = tf.Variable(tf.ones([3, 2]))

    def train(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.relu(x @ module.weights) ** 2)
        module.weights.assign_sub(0.1 * tape.gradient(loss, module.weights))
        return loss, tf.random.truncated_normal([2])

    def save(path):
        tf.raw_ops.Save(filename=path, tensor_names=["w"], data=[module.weights.read_value()])
        return path

    def restore(path):
        saved = tf.raw_ops.Restore(file_pattern=path, tensor_name="w", dt=tf.float32)
        module.weights.assign(saved)
        return saved

    return {"train": (train, ROWS), "save": (save, WORD), "restore": (restore, WORD)}


@model
def no_flex_op(module):
    return {"main": (lambda x: x * 2, VECTOR)}


@model
def untaken_branch(module):
    def main(x):
        return tf.cond(tf.reduce_sum(x * x) < -1, lambda: erf(x), lambda: x * 2)

    return {"main": (main, VECTOR)}


@model
def dataset(module):
    def main(x):
        return tf.data.Dataset.from_tensor_slices(x).reduce(0.0, lambda a, b: a + b)

    return {"main": (main, VECTOR)}


@model
def other_dtype(module):
    return {"main": (erf, tf.TensorSpec([None], tf.float64))}


def convert(define, folder):
    module = tf.Module()
    signatures = {
        name: tf.function(function).get_concrete_function(*inputs)
        for name, (function, *inputs) in define(module).items()
    }
    tf.saved_model.save(module, str(folder), signatures)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(folder))
    ops = tf.lite.OpsSet
    converter.target_spec.supported_ops = [ops.TFLITE_BUILTINS, ops.SELECT_TF_OPS]
    converter._experimental_lower_tensor_list_ops = False
    return converter.convert()


if __name__ == "__main__":
    out = Path(sys.argv[1])
    for name in sys.argv[2:] or MODELS:
        (out / f"{name}.tflite").write_bytes(convert(MODELS[name], out / name))
