"""Pairs of TensorFlow's own composite functions: signals, images, text, sparse data, gradients."""

from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import tensorflow as tf

from benchmarks.seeded.export import Computation, Exported, export

_Recipe = Callable[[Any, Any], Any]
"""Takes a float matrix of three columns, and a vector of small positive ids, one for each row."""


def _image(x: Any) -> Any:
    return tf.tile(x[:, None], [1, 4, 1])


def _audio(x: Any) -> Any:
    return tf.tile(tf.reshape(x, [-1]), [8])


def _sparse(ids: Any) -> Any:
    return tf.sparse.from_dense(tf.stack([ids, ids + 1], 1))


def _ragged(x: Any, ids: Any) -> Any:
    return tf.RaggedTensor.from_tensor(x, lengths=ids)


def _text(ids: Any) -> Any:
    return tf.strings.as_string(ids) + " and " + tf.strings.as_string(ids * 7)


def _mel(x: Any, ids: Any) -> Any:
    power = tf.abs(tf.signal.stft(_audio(x), 16, 8)) ** 2
    mel = tf.matmul(power, tf.signal.linear_to_mel_weight_matrix(4, 9, 8000))
    return tf.signal.mfccs_from_log_mel_spectrograms(tf.math.log(mel + 1e-6))


def _gradient(function: Callable[[Any], Any]) -> _Recipe:
    return lambda x, ids: tf.convert_to_tensor(tf.gradients(tf.reduce_mean(function(x)), x)[0])


def _bags(combiner: str) -> _Recipe:
    return lambda x, ids: tf.nn.safe_embedding_lookup_sparse(x, _sparse(ids % 2), combiner=combiner)


def _segments(x: Any, ids: Any) -> Any:
    unique, positions = tf.unique(tf.cast(ids, tf.int32))
    segments = tf.cast(tf.range(tf.size(ids, tf.int64)), tf.int32)
    return tf.sparse.segment_sum(tf.gather(x, unique), positions, segments, num_segments=9)


_RECIPES: tuple[_Recipe, ...] = (
    _mel,
    _segments,
    *map(_bags, ("mean", "sum", "sqrtn")),
    *map(_gradient, (tf.nn.softmax, tf.norm, tf.nn.gelu, tf.math.reduce_std, tf.math.cumprod)),
    *map(_gradient, (tf.reduce_logsumexp, tf.reduce_prod, tf.nn.l2_normalize, lambda x: x**3 / 2)),
    lambda x, ids: tf.signal.inverse_stft(tf.signal.stft(_audio(x), 16, 4), 16, 4),
    lambda x, ids: tf.signal.dct(x, norm="ortho"),
    lambda x, ids: tf.signal.mdct(_audio(x), 8),
    lambda x, ids: tf.math.angle(tf.signal.fftshift(tf.signal.rfft(x, [4]))),
    lambda x, ids: tf.image.per_image_standardization(_image(x)),
    lambda x, ids: tf.image.resize_with_pad(_image(x), 6, 6),
    lambda x, ids: tf.image.resize_with_crop_or_pad(_image(x), 2, 6),
    lambda x, ids: tf.image.convert_image_dtype(tf.image.rot90(_image(x)), tf.uint8, True),
    lambda x, ids: tf.image.rgb_to_grayscale(tf.image.adjust_gamma(tf.abs(_image(x)), 2)),
    lambda x, ids: tf.image.sobel_edges(_image(x)[None]),
    lambda x, ids: tf.image.psnr(_image(x), _image(x) / 2, 1.0),
    lambda x, ids: tf.image.non_max_suppression_padded(tf.pad(x, [[0, 0], [0, 1]]), x[:, 0], 2)[0],
    lambda x, ids: tf.strings.to_hash_bucket_fast(tf.strings.as_string(ids), 9),
    lambda x, ids: tf.strings.ngrams(tf.strings.split(_text(ids)), 2).to_tensor(),
    lambda x, ids: tf.strings.unicode_decode(_text(ids), "UTF-8").to_tensor(),
    lambda x, ids: tf.reduce_mean(_ragged(x, ids), 1),
    lambda x, ids: tf.concat([_ragged(x, ids), _ragged(x, ids) * 2], 1).to_tensor(),
    lambda x, ids: tf.gather(_ragged(x, ids), ids)[:, :1].flat_values,
    lambda x, ids: tf.sparse.to_dense(tf.sparse.softmax(tf.sparse.from_dense(x))),
    lambda x, ids: tf.math.unsorted_segment_sqrt_n(x, ids, 4),
    lambda x, ids: tf.repeat(x, ids, 0),
    lambda x, ids: tf.boolean_mask(x, ids > 1),
    lambda x, ids: tf.sort(x) + tf.cast(tf.argsort(-x), x.dtype),
    lambda x, ids: tf.math.bincount(tf.cast(ids, tf.int32), minlength=5),
    lambda x, ids: tf.sequence_mask(ids, dtype=tf.float32) / 3,
    lambda x, ids: tf.one_hot(ids, 4) * tf.linspace(0.0, 1.0, 4),
    lambda x, ids: tf.stack(tf.meshgrid(x[0], x[:, 0])),
    lambda x, ids: tf.tensordot(x, tf.einsum("ij,ik->jk", x, x), 1),
    lambda x, ids: tf.linalg.pinv(x),
    lambda x, ids: tf.linalg.expm(tf.matmul(x, x, True)),
    lambda x, ids: tf.linalg.logdet(tf.matmul(x, x, True) + tf.eye(3)),
    lambda x, ids: tf.clip_by_norm(x, 1.0, [1]),
    lambda x, ids: tf.nn.dropout(x, 0.5),
    lambda x, ids: tf.nn.sigmoid_cross_entropy_with_logits(tf.ones_like(x), x),
    lambda x, ids: tf.keras.losses.categorical_crossentropy(tf.one_hot(ids, 3), tf.nn.softmax(x)),
    lambda x, ids: tf.keras.losses.cosine_similarity(x, x + 1),
    lambda x, ids: tf.quantization.fake_quant_with_min_max_args(x) / 6,
    lambda x, ids: tf.scan(lambda total, row: total * 0.5 + row, x),
    lambda x, ids: tf.map_fn(lambda row: row / tf.norm(row), x),
    lambda x, ids: tf.vectorized_map(lambda row: tf.tensordot(row, row, 0), x),
    lambda x, ids: tf.experimental.numpy.var(x, 1) + tf.experimental.numpy.diff(x)[:, 0],
    lambda x, ids: (ids // 2 + ids % 3 - (-ids)) * 1 + ids**2,
)


def make(random: Random, path: Path) -> Exported:
    return export(random, *computation(random), path)


def computation(random: Random) -> tuple[Computation, list[Any]]:
    """A function, and the specs of its inputs."""
    rows, chosen = random.choice((4, None)), random.sample(_RECIPES, 2)
    specs = [tf.TensorSpec([rows, 3]), tf.TensorSpec([rows], tf.int64)]
    return lambda x, ids: [recipe(x, ids) for recipe in chosen], specs
