"""Models that turn raw features into numbers, with Keras's layers or with feature columns."""

from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import tensorflow as tf

from benchmarks.seeded.export import Exported, saved_model

layers, columns = tf.keras.layers, tf.feature_column
_WORDS = ["she", "had", "your", "all"]
_Encoder = Callable[[Any, Any, Any], Any]
"""Takes columns of text, of ids and of numbers."""


def _from_column(column: Callable[[], Any]) -> _Encoder:
    def encode(text: Any, ids: Any, numbers: Any) -> Any:
        return layers.DenseFeatures([column()])({"text": text, "ids": ids, "numbers": numbers})

    return encode


def _words() -> Any:
    return columns.categorical_column_with_vocabulary_list("text", _WORDS, num_oov_buckets=1)


def _vectorized(mode: str) -> _Encoder:
    def encode(text: Any, ids: Any, numbers: Any) -> Any:
        return layers.TextVectorization(ngrams=2, output_mode=mode, vocabulary=_WORDS)(text)

    return encode


_ENCODERS: tuple[_Encoder, ...] = (
    *map(_vectorized, ("multi_hot", "count")),
    lambda t, i, n: layers.StringLookup(vocabulary=_WORDS, output_mode="one_hot")(t),
    lambda t, i, n: layers.IntegerLookup(vocabulary=[1, 5], num_oov_indices=2)(i),
    lambda t, i, n: layers.Flatten()(layers.Embedding(8, 2)(layers.Hashing(8)(i))),
    lambda t, i, n: layers.Hashing(8, salt=3, output_mode="multi_hot")(t),
    lambda t, i, n: layers.HashedCrossing(8, "one_hot")((t, i)),
    lambda t, i, n: layers.CategoryEncoding(5, "count")(i),
    lambda t, i, n: layers.Discretization([-0.5, 0.5], output_mode="one_hot")(n),
    lambda t, i, n: layers.Normalization(mean=0.0, variance=1.0)(tf.math.log(tf.abs(n) + 1)),
    _from_column(lambda: columns.indicator_column(_words())),
    _from_column(lambda: columns.embedding_column(_words(), 2, "sqrtn", max_norm=1.0)),
    _from_column(lambda: columns.bucketized_column(columns.numeric_column("numbers"), [0.0])),
    _from_column(
        lambda: columns.embedding_column(
            columns.categorical_column_with_hash_bucket("ids", 8, tf.int64), 2
        )
    ),
    _from_column(lambda: columns.indicator_column(columns.crossed_column(["text", _words()], 8))),
)


def make(random: Random, path: Path) -> Exported:
    tf.keras.backend.clear_session()
    tf.keras.utils.set_random_seed(random.getrandbits(31))
    batch = random.choice((2, None))
    inputs = [tf.keras.Input((1,), batch, dtype=dtype) for dtype in ("string", "int64", "float32")]
    parts = [tf.cast(encode(*inputs), tf.float32) for encode in random.sample(_ENCODERS, 2)]
    model = tf.keras.Model(inputs, layers.Dense(1, "sigmoid")(layers.Concatenate()(parts)))
    specs = [tf.TensorSpec(each.shape, each.dtype) for each in inputs]
    return saved_model(lambda *given: [model(given)], specs, path, model)
