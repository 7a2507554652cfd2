"""Random arithmetic on square matrices, dense in the patterns that Grappler looks for."""

from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import numpy
import tensorflow as tf

from benchmarks.seeded.export import Computation, Exported, export

_SIDE = 4
_Step = Callable[[Any, Any, Any], Any]
"""Takes two matrices, and a constant that broadcasts to them."""


def _via(dtype: Any, move: Callable[[Any], Any]) -> _Step:
    return lambda x, y, c: move(tf.cast(tf.cast(x, dtype), x.dtype))


def _narrowed(dtype: Any, move: Callable[[Any], Any]) -> _Step:
    return lambda x, y, c: tf.cast(tf.cast(move(x), dtype), x.dtype)


def _unary(function: Callable[[Any], Any]) -> _Step:
    return lambda x, y, c: function(x)


def _size(x: Any) -> Any:
    return tf.cast(tf.reduce_prod(tf.shape(x)), x.dtype)


def _loop(x: Any, y: Any, c: Any) -> Any:
    def body(count: Any, value: Any) -> tuple[Any, Any]:
        return count + 1, tf.ensure_shape(value / (c + 2) - y, x.shape)

    return tf.while_loop(lambda count, _: count < 2, body, (0, x))[1]


def _complex(x: Any, y: Any, c: Any) -> Any:
    z = tf.complex(tf.cast(x, tf.float32), tf.cast(y, tf.float32))
    return tf.cast(tf.math.imag(tf.transpose(tf.math.conj(z * z) / 2)), x.dtype)


_MOVES = (
    tf.transpose,
    lambda x: tf.reverse(x, [1]),
    lambda x: tf.roll(x, 1, 0),
    lambda x: tf.reshape(tf.reshape(x, [-1]), [_SIDE, _SIDE]),
    lambda x: tf.squeeze(tf.expand_dims(x, 0), 0),
    lambda x: tf.reshape(tf.nn.space_to_depth(tf.reshape(x, [1, 4, 4, 1]), 2), [_SIDE, _SIDE]),
)
_UNARY = (
    *(tf.negative, tf.exp, tf.sqrt, tf.math.log, tf.math.rsqrt, tf.square, tf.abs, tf.tanh),
    *(tf.nn.relu, tf.nn.softmax, tf.math.reciprocal, tf.nn.softplus, tf.math.erfc, tf.floor),
    *(tf.identity, tf.stop_gradient, tf.zeros_like, tf.ones_like, tf.nn.gelu, tf.nn.silu),
)
_STEPS: tuple[_Step, ...] = (
    *map(_unary, (*_UNARY, *_MOVES)),
    *(
        _via(dtype, move)
        for dtype, move in zip((tf.uint8, tf.int16, tf.half) * 2, _MOVES, strict=True)
    ),
    *(_narrowed(dtype, move) for dtype, move in zip((tf.bool, tf.int8) * 3, _MOVES, strict=True)),
    *[lambda x, y, c: x + y, lambda x, y, c: x - y, lambda x, y, c: x * y] * 3,
    *[lambda x, y, c: x + c, lambda x, y, c: x * c, lambda x, y, c: x / c] * 2,
    *[lambda x, y, c: c - x, lambda x, y, c: x - c, lambda x, y, c: c / x] * 2,
    *[lambda x, y, c: x / y, lambda x, y, c: x**c, lambda x, y, c: x * x] * 2,
    lambda x, y, c: x + x,
    lambda x, y, c: c * x * x,
    lambda x, y, c: (x - y) * (x - y),
    lambda x, y, c: x[:1] * y * x[:1],
    lambda x, y, c: x[:1] + y + x[:1],
    lambda x, y, c: x[:1] * tf.ones([_SIDE, _SIDE], x.dtype),
    lambda x, y, c: tf.reduce_sum(x) + tf.zeros_like(y),
    lambda x, y, c: tf.add_n([x, y, x]),
    lambda x, y, c: tf.math.accumulate_n([x, y]),
    lambda x, y, c: tf.raw_ops.Div(x=x, y=c),
    lambda x, y, c: tf.math.xdivy(x, y + c),
    lambda x, y, c: tf.math.xdivy(x, c),
    lambda x, y, c: tf.math.multiply_no_nan(x, y),
    lambda x, y, c: x / _size(y),
    lambda x, y, c: _size(y) - x,
    lambda x, y, c: x ** tf.cast(tf.rank(y), x.dtype),
    lambda x, y, c: tf.nn.bias_add(tf.matmul(x, y), y[0]),
    lambda x, y, c: tf.matmul(tf.transpose(x), y),
    lambda x, y, c: y + tf.reduce_max(x, 1, keepdims=True),
    lambda x, y, c: y * tf.reduce_min(x, 0),
    lambda x, y, c: y - tf.reduce_mean(x[:1, :1]),
    lambda x, y, c: y + tf.cast(tf.argmax(x, 1), x.dtype),
    lambda x, y, c: tf.stack([x, y])[1],
    lambda x, y, c: tf.stack([x, y])[:1][0],
    lambda x, y, c: tf.stack([x[0]] * _SIDE),
    lambda x, y, c: tf.stack([x])[0],
    lambda x, y, c: tf.concat([tf.exp(x[:2]), tf.exp(y[2:])], 0),
    lambda x, y, c: tf.concat([tf.tanh(part) for part in tf.split(x, 2)][::-1], 0),
    lambda x, y, c: tf.tile(tf.pad(x, [[0, 0], [0, 0]]), [1, 1]),
    lambda x, y, c: tf.where(tf.logical_not(x < y), x, c),
    lambda x, y, c: tf.where(tf.logical_or(x == y, tf.shape(x)[0] > 9), y, x),
    lambda x, y, c: tf.where(tf.shape(x)[1] > 2, c, x),
    lambda x, y, c: tf.cond(x[0, 0] > 0, lambda: x * y, lambda: tf.square(x) / c),
    lambda x, y, c: tf.cond(tf.shape(x)[1] > 2, lambda: x - y, lambda: -x),
    lambda x, y, c: tf.switch_case(tf.rank(x) - 1, [lambda: x + c, lambda: tf.sqrt(y)]),
    lambda x, y, c: tf.function(lambda a, b: a * b, autograph=False)(x, y),
    lambda x, y, c: tf.function(lambda a, b: a / b, autograph=False)(x, c),
    _loop,
    _complex,
)


def _constant(random: Random, dtype: Any) -> Any:
    shape = random.choice(((), (), (_SIDE,), (_SIDE, _SIDE)))
    value = random.choice((0, 1, 1, 2, 2, 3, 0.5, -0.5, -1, 0.3))
    return random.choice(
        (
            lambda: tf.constant(numpy.full(shape, value), dtype),
            lambda: tf.constant(value, dtype, shape),
            lambda: (
                tf.fill(shape, tf.constant(value, dtype)) if shape else tf.constant(value, dtype)
            ),
            lambda: tf.cast(tf.constant(2 * value, tf.float32, shape), dtype) * 0.5,
            lambda: tf.constant(numpy.arange(_SIDE) + 0.25, dtype),
        )
    )()


def make(random: Random, path: Path) -> Exported:
    return export(random, *computation(random), path)


def computation(random: Random) -> tuple[Computation, list[Any]]:
    """A function, and the specs of its inputs."""
    dtype = random.choice((tf.float32, tf.float32, tf.float32, tf.float64))
    spec = tf.TensorSpec([random.choice((_SIDE, _SIDE, None)), _SIDE], dtype)
    seed = random.random()

    def compute(x: Any, y: Any) -> list[Any]:
        draw = Random(seed)
        values = [y, x]
        # Few steps, or one rewrite would hide that another is not predicted.
        for _ in range(draw.randint(3, 7)):
            other = draw.choice(values[-3:])
            values.append(draw.choice(_STEPS)(values[-1], other, _constant(draw, dtype)))
        return [values[-1]]

    return compute, [spec, spec]
