"""Random tf.data pipelines inside a function."""

from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import tensorflow as tf

from benchmarks.seeded.export import Exported, saved_model

Dataset = tf.data.Dataset


def _with_fusions(data: Any) -> Any:
    options = tf.data.Options()
    for name in ("filter_fusion", "map_fusion", "map_and_filter_fusion", "filter_parallelization"):
        setattr(options.experimental_optimization, name, True)
    return data.with_options(options)


_STAGES: tuple[Callable[[Any], Any], ...] = (
    *[lambda data: data.map(lambda x: x * x), lambda data: data.batch(2).unbatch()] * 2,
    *[lambda data: data.shuffle(4, seed=1), lambda data: data.repeat(2)] * 2,
    *[lambda data: data.filter(lambda x: tf.reduce_sum(x) > -9), _with_fusions] * 2,
    lambda data: data.map(lambda x: x / 3, num_parallel_calls=2),
    lambda data: data.map(tf.exp).batch(2).map(lambda x: tf.reduce_mean(x, 0)),
    lambda data: data.shuffle(3).repeat(2),
    lambda data: data.padded_batch(2).unbatch(),
    lambda data: data.batch(2, num_parallel_calls=2).unbatch(),
    lambda data: data.take(3).skip(1),
    lambda data: data.cache(),
    lambda data: data.prefetch(1),
    lambda data: data.concatenate(data),
    lambda data: data.enumerate().map(lambda number, x: x + tf.cast(number, x.dtype)),
    lambda data: data.window(2).flat_map(lambda window: window),
    lambda data: data.interleave(Dataset.from_tensors, 2, num_parallel_calls=2),
    lambda data: data.scan(0.0, lambda total, x: (total + x[0], x - total)),
    lambda data: Dataset.zip((data, data)).map(lambda x, y: tf.square(x - y)),
    lambda data: data.shard(2, 0),
)
_ENDS: tuple[Callable[[Any], Any], ...] = (
    lambda data: data.reduce(0.0, lambda total, x: total + tf.reduce_sum(x)),
    lambda data: next(iter(data)),
    lambda data: iter(data).get_next_as_optional().has_value(),
    lambda data: data.batch(99).get_single_element(),
)


def make(random: Random, path: Path) -> Exported:
    stages, end = random.sample(_STAGES, random.randint(1, 4)), random.choice(_ENDS)

    def compute(rows: Any) -> list[Any]:
        data = Dataset.from_tensor_slices(rows)
        for stage in stages:
            data = stage(data)
        return [end(data)]

    return saved_model(compute, [tf.TensorSpec([8, 2])], path, None)
