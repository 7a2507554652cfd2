"""Seeded values for a graph's placeholders."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy
import tensorflow

_WORDS = (b"she", b"had", b"your", b"dark suit", b"in greasy wash water", b"all", b"year")
# Gradients of colour, 48 pixels square, for models that decode their input.
_PICTURE = Path(__file__).with_name("picture.jpg").read_bytes()
_MOST_ELEMENTS = 1 << 24


class _Guess(NamedTuple):
    """What to assume where a placeholder leaves something open."""

    size: int = 3
    batch: int | None = None
    rank: int = 2
    integers: tuple[int, int] = (1, 3)
    lowest: float = -1.0
    words: Sequence[bytes] = _WORDS


# A graph does not say which values suit it, so the richest guesses come first.
_GUESSES = (
    _Guess(),
    _Guess(lowest=0.1),
    _Guess(size=2, integers=(0, 1)),
    *(_Guess(size=2, rank=rank, integers=(1, 1)) for rank in (1, 0, 3, 4)),
    *(_Guess(size=size, batch=1, integers=(1, 1)) for size in (1, 8, 32, 224, 1024)),
    _Guess(size=2, rank=1, words=(b"1", b"25")),
    *(_Guess(size=2, rank=rank, words=(_PICTURE,)) for rank in (1, 0)),
    *(_Guess(size=1, rank=rank, integers=(0, 0), words=(b"",)) for rank in (1, 0)),
)


def seeded_inputs(placeholders: Sequence[Any]) -> Iterator[dict[str, Any]]:
    """Feeds to try in turn, by node name, for some `Placeholder` NodeDefs. Always the same."""
    for guess in _GUESSES if placeholders else _GUESSES[:1]:
        values = {node.name: _value(node, guess) for node in placeholders}
        if all(value is not None for value in values.values()):
            yield values


def _shape(node: Any, guess: _Guess) -> list[int]:
    shape = node.attr["shape"].shape if "shape" in node.attr else None
    unknown = shape is None or shape.unknown_rank
    sizes = [-1] * guess.rank if shape is None or unknown else [dim.size for dim in shape.dim]
    return [
        size if size >= 0 else (guess.batch if axis == 0 and guess.batch else guess.size)
        for axis, size in enumerate(sizes)
    ]


def _value(node: Any, guess: _Guess) -> Any:
    dtype = tensorflow.as_dtype(node.attr["dtype"].type)
    shape = _shape(node, guess)
    if guess.size > 8 and numpy.prod(shape, dtype=float) > _MOST_ELEMENTS:
        return None
    random = numpy.random.RandomState(zlib.crc32(node.name.encode()))
    value: Any
    if dtype == tensorflow.string:
        value = numpy.array(guess.words, object)[random.randint(len(guess.words), size=shape)]
    elif dtype.is_bool:
        value = random.randint(2, size=shape)
    elif dtype.is_integer or dtype.is_quantized:
        value = random.randint(guess.integers[0], guess.integers[1] + 1, shape)
    elif dtype.is_floating:
        value = random.uniform(guess.lowest, 1, shape)
    elif dtype.is_complex:
        value = random.uniform(guess.lowest, 1, shape) + 1j * random.uniform(-1, 1, shape)
    else:
        return None
    return numpy.asarray(value, object if dtype == tensorflow.string else None).astype(
        dtype.as_numpy_dtype
    )
