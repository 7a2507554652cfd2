"""SavedModels with several signatures, of which a client may run only some."""

from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import Any

import tensorflow as tf

from benchmarks.seeded import expressions, recipes
from benchmarks.seeded.export import Computation, named_function

_Part = tuple[Computation, Sequence[Any]]

# TensorFlow may compute these shapes as it imports a graph, even in nodes that never run.
_RESHAPES: tuple[Callable[[Any], Any], ...] = (
    lambda x: tf.reshape(x, [tf.shape(x)[0], -1]),
    lambda x: tf.reshape(x, [tf.shape(x)[0] * tf.shape(x)[1], 1]),
    lambda x: tf.reshape(x, tf.concat([tf.shape(x)[:1], [-1]], 0)),
    lambda x: tf.reshape(x, [tf.size(x) // 2, 2]),
    lambda x: tf.reshape(x, [tf.reduce_prod(tf.shape(x, tf.int64)), 1]),
    lambda x: tf.tile(x, [1, tf.shape(x)[1]]),
    lambda x: tf.pad(x, [[0, 0], [0, tf.shape(x)[1] % 3]]),
    lambda x: tf.transpose(x, tf.range(tf.rank(x))[::-1]),
    lambda x: x + tf.zeros(tf.stack(tf.unstack(tf.shape(x)))),
    lambda x: x[:, : tf.cast(tf.math.ceil(tf.cast(tf.shape(x)[1], tf.float32) / 2), tf.int32)],
    lambda x: x[:, : tf.where(tf.shape(x)[1] > 2, 2, 1)],
    lambda x: x * tf.cast(tf.range(tf.shape(x)[1]), x.dtype),
    lambda x: x * tf.linspace(0.0, 1.0, tf.shape(x)[1]),
    lambda x: tf.one_hot(tf.argmax(x, 1), tf.shape(x)[1]),
    lambda x: tf.math.top_k(x, tf.minimum(tf.shape(x)[1], 2)).values,
    lambda x: tf.tensordot(x, tf.ones([tf.shape(x)[1], 2]), 1),
    lambda x: tf.repeat(x, 2, 1),
)


def _reshaping(random: Random) -> _Part:
    steps = random.sample(_RESHAPES, 2)
    spec = tf.TensorSpec(random.choice(([2, 4], [2, 4], [None, 4], [None, None])))
    return lambda x: [step(x) for step in steps], [spec]


def make(random: Random, path: Path) -> Path:
    kinds = (_reshaping, _reshaping, expressions.computation, recipes.computation)
    parts = {name: random.choice(kinds)(random) for name in ("first", "second")}
    random.choice((_save_functions, _save_session))(parts, path)
    return path


def _save_functions(parts: dict[str, _Part], path: Path) -> None:
    functions = {name: named_function(*part) for name, part in parts.items()}
    signatures = {name: each.get_concrete_function() for name, each in functions.items()}
    tf.saved_model.save(tf.Module(), str(path), signatures)


def _save_session(parts: dict[str, _Part], path: Path) -> None:
    """As TensorFlow 1 did, with the nodes of every signature in one graph."""
    v1 = tf.compat.v1
    builder, signatures = v1.saved_model.Builder(str(path)), {}
    with tf.Graph().as_default(), v1.Session() as session:
        for name, (compute, specs) in parts.items():
            inputs = [v1.placeholder(spec.dtype, spec.shape) for spec in specs]
            outputs = [tf.identity(output) for output in compute(*inputs)]
            keyed = ({each.op.name: each for each in side} for side in (inputs, outputs))
            signatures[name] = v1.saved_model.predict_signature_def(*keyed)
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
    builder.save()
