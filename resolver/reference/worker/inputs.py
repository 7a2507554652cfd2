"""Seeded values for a graph's placeholders."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy
import tensorflow

from resolver.reference.worker.messages import gist

_WORDS = (b"she", b"had", b"your", b"dark suit", b"in greasy wash water", b"all", b"year")
# Gradients of colour, 48 pixels square, for models that decode their input.
_PICTURE = Path(__file__).with_name("picture.jpg").read_bytes()
_MOST_ELEMENTS = 1 << 24


class Trial(NamedTuple):
    """How one set of made-up inputs differs from the others."""

    seed: int = 0
    size: int = 3
    """The size to prefer for dimensions that the graph leaves unknown."""
    magnitude: float = 1.0
    """What real numbers are multiplied by."""


class NothingFits(Exception):
    """The model ran on none of the inputs that were tried. The message says why."""


class _Guess(NamedTuple):
    """What to assume where a placeholder leaves something open."""

    size: int | None = None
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


def made_up_inputs(
    graph: Any, tensors: Sequence[Any], trial: Trial, run: Callable[[dict[str, Any]], Sequence[Any]]
) -> dict[str, Any]:
    """Values for `tensors`, by their names, that the model accepts. They are the same each time.

    `graph` is the GraphDef, and `tensors` are those of its imported form that need a value. `run`
    gives the outputs for some values, or raises TensorFlow's error. Values that give finite
    outputs are preferred. Raises `NothingFits`.
    """
    accepted, errors = [], []
    for values in _candidates(tensors, trial):
        try:
            outputs = run(values)
        except (tensorflow.errors.OpError, ValueError) as error:
            errors.append(gist(error))
            if isinstance(error, tensorflow.errors.DeadlineExceededError):
                break
            continue
        if all(map(_is_telling, outputs)):
            return values
        accepted.append(values)
    if not accepted:
        raise NothingFits(errors[0] if errors else "no value can be made up for one of its inputs")
    return accepted[0]


def _candidates(tensors: Sequence[Any], trial: Trial) -> Iterator[dict[str, Any]]:
    for guess in _GUESSES if tensors else _GUESSES[:1]:
        values = {tensor.name: _value(tensor, guess, trial) for tensor in tensors}
        if all(value is not None for value in values.values()):
            yield values


def _is_telling(value: Any) -> bool:
    array = numpy.asarray(value)
    return bool(array.size and (array.dtype.kind not in "fc" or numpy.isfinite(array).all()))


def _shape(tensor: Any, guess: _Guess, trial: Trial) -> list[int]:
    sizes = [None] * guess.rank if tensor.shape.ndims is None else tensor.shape.as_list()
    unknown = guess.size or trial.size
    return [
        size if size is not None else (guess.batch if axis == 0 and guess.batch else unknown)
        for axis, size in enumerate(sizes)
    ]


def _value(tensor: Any, guess: _Guess, trial: Trial) -> Any:
    dtype = tensor.dtype.base_dtype
    shape = _shape(tensor, guess, trial)
    if (guess.size or 0) > 8 and numpy.prod(shape, dtype=float) > _MOST_ELEMENTS:
        return None
    name = tensor.name if tensor.value_index else tensor.op.name
    random = numpy.random.RandomState(zlib.crc32(name.encode(), trial.seed))
    value: Any
    if dtype == tensorflow.string:
        value = numpy.array(guess.words, object)[random.randint(len(guess.words), size=shape)]
    elif dtype.is_bool:
        value = random.randint(2, size=shape)
    elif dtype.is_integer or dtype.is_quantized:
        value = random.randint(guess.integers[0], guess.integers[1] + 1, shape)
    elif dtype.is_floating:
        value = random.uniform(guess.lowest, 1, shape) * trial.magnitude
    elif dtype.is_complex:
        value = random.uniform(guess.lowest, 1, shape) + 1j * random.uniform(-1, 1, shape)
        value *= trial.magnitude
    else:
        return None
    return numpy.asarray(value, object if dtype == tensorflow.string else None).astype(
        dtype.as_numpy_dtype
    )
