"""Seeded values for a graph's placeholders."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy
import tensorflow

from resolver.reference.worker.dataflow import Body
from resolver.reference.worker.graphs import error_summary
from resolver.reference.worker.input_contents import PICTURE, WORDS, encoded_string, index_limit
from resolver.reference.worker.input_shapes import ShapeHint, ShapeHints
from resolver.reference.worker.tensors import product

_MAX_ELEMENTS = 1 << 22
_MAX_WITHOUT_FINITE_OUTPUTS = 8
_SHOWN = 6
# These errors do not depend on the inputs, so trying others is pointless.
_FINAL_ERRORS = (tensorflow.errors.DeadlineExceededError, tensorflow.errors.FailedPreconditionError)


class Trial(NamedTuple):
    """How one set of made-up inputs differs from the others."""

    seed: int = 0
    size: int = 3
    """The size to prefer for dimensions that the graph leaves unknown."""
    magnitude: float = 1.0
    """What real numbers are multiplied by."""


class NoValidInputs(Exception):
    """The model ran on none of the inputs that were tried. The message says why."""


class _Guess(NamedTuple):
    """What to assume where neither the placeholder nor its readers decide."""

    size: int | None = None
    batch: int | None = None
    rank: int = 2
    integers: tuple[int, int] = (1, 3)
    lowest: float = -1.0
    words: Sequence[bytes] = WORDS
    follows_readers: bool = True


def _guesses(trial: Trial) -> Iterator[_Guess]:
    """The guesses, with those that exercise the model most coming first."""
    yield _Guess()
    yield _Guess(lowest=0.1)
    # Strides and windows need larger images, and a dense layer after them needs one exact size.
    yield _Guess(size=32 + trial.size, batch=2)
    yield _Guess(size=2, integers=(0, 1))
    yield from (_Guess(size=2, rank=rank, integers=(1, 1)) for rank in (1, 0, 3, 4))
    for size in (1, 8, 16, 28, 32, 48, 64, 96, 128, 224, 256, 299, 1024, 16_000):
        yield _Guess(size=size, batch=1, integers=(1, 1))
    # A model may have a fixed batch size that its placeholders do not declare.
    yield from (_Guess(size=size) for size in (4, 8, 16, 32))
    # The inferred constraints may be wrong, for example if they come from an untaken branch.
    plain = _Guess(size=2, integers=(1, 1), follows_readers=False)
    yield from (plain._replace(rank=rank) for rank in (2, 1, 0, 3, 4))
    yield plain._replace(rank=1, words=(b"1", b"25"))
    yield from (plain._replace(rank=rank, words=(PICTURE,)) for rank in (1, 0))
    yield from (plain._replace(size=1, rank=r, integers=(0, 0), words=(b"",)) for r in (1, 0))


def made_up_inputs(
    graph: Any, tensors: Sequence[Any], trial: Trial, run: Callable[[dict[str, Any]], Sequence[Any]]
) -> dict[str, Any]:
    """Values for `tensors`, by their names, that the model accepts. They are the same each time.

    `graph` is the GraphDef, and `tensors` are those of its imported form that need a value. `run`
    gives the outputs for some values, or raises TensorFlow's error. Values that give finite
    outputs are preferred. Raises `NoValidInputs`.
    """
    body, hints = Body.of(graph), ShapeHints()
    inputs = [_Input(tensor, body, hints, trial) for tensor in tensors]
    accepted: list[dict[str, Any]] = []
    errors = []
    for values in _candidates(inputs, trial):
        try:
            outputs = run(values)
        except (tensorflow.errors.OpError, ValueError) as error:
            errors.append(error_summary(error))
            if not isinstance(error, _FINAL_ERRORS):
                continue
            if not accepted:
                raise NoValidInputs(errors[-1]) from error
            break
        if all(map(_is_informative, outputs)):
            return values
        accepted.append(values)
        if len(accepted) == _MAX_WITHOUT_FINITE_OUTPUTS:
            break
    if not accepted:
        raise NoValidInputs("; ".join([*errors[:1], *(each.attempts() for each in inputs)]))
    return accepted[0]


def _candidates(inputs: Sequence[_Input], trial: Trial) -> Iterator[dict[str, Any]]:
    """The values of each guess, unless an earlier guess led to the same."""
    seen = set()
    for guess in _guesses(trial):
        values = {each.name: each.value(guess) for each in inputs}
        if all(value is not None for value in values.values()):
            key = tuple(map(_fingerprint, values.values()))
            if key not in seen:
                seen.add(key)
                yield values


def _fingerprint(value: Any) -> tuple[object, ...]:
    return value.shape, tuple(value.flat) if value.dtype == object else zlib.crc32(value.tobytes())


def _is_informative(value: Any) -> bool:
    array = numpy.asarray(value)
    return bool(array.size and (array.dtype.kind not in "fc" or numpy.isfinite(array).all()))


class _Input:
    """A tensor that needs a value, with the constraints that its readers put on it."""

    def __init__(self, tensor: Any, body: Body, hints: ShapeHints, trial: Trial) -> None:
        self.name, self._dtype, self._trial = tensor.name, tensor.dtype.base_dtype, trial
        name = self.name if tensor.value_index else tensor.op.name
        self._seed = zlib.crc32(name.encode(), trial.seed)
        self._tensor = body.tensor(self.name)
        self._declared = ShapeHint(None if tensor.shape.ndims is None else tensor.shape.as_list())
        self._learnt = self._declared.merged(hints.of(self._tensor))
        self._limit = index_limit(self._tensor)
        self._tried: dict[str, None] = {}

    def attempts(self) -> str:
        """What was tried, in words."""
        subject, shapes = f"the input {self.name} ({self._dtype.name})", list(self._tried)
        if not shapes:
            return f"no value can be made up for {subject}"
        more = f" and {len(shapes) - _SHOWN} more" * (len(shapes) > _SHOWN)
        return f"{subject} was tried with the shapes {', '.join(shapes[:_SHOWN])}{more}"

    def value(self, guess: _Guess) -> Any:
        """None if the guess would make it too large, or if no client can feed its dtype."""
        shape = self._shape(guess)
        most = _MAX_ELEMENTS >> 12 if self._dtype == tensorflow.string else _MAX_ELEMENTS
        if product(shape) > max(most, product(self._shape(guess._replace(size=8)))):
            return None
        random = numpy.random.RandomState(self._seed)
        make = self._strings if self._dtype == tensorflow.string else self._numbers
        value = make(shape, guess, random)
        if value is None:
            return None
        self._tried[str(shape)] = None
        return numpy.asarray(value).astype(self._dtype.as_numpy_dtype)

    def _shape(self, guess: _Guess) -> list[int]:
        hint = self._learnt if guess.follows_readers else self._declared
        sizes: list[int | None] = [None] * guess.rank if hint.sizes is None else list(hint.sizes)
        if sizes and sizes[-1] is None:
            sizes[-1] = hint.last
        unknown = [axis for axis, size in enumerate(sizes) if size is None]
        usual = guess.size or self._trial.size
        batch = guess.batch if guess.batch and (sizes[1:] or usual == 1) else usual
        shape = [
            (usual if at else batch) if size is None else size for at, size in enumerate(sizes)
        ]
        if hint.elements and unknown:
            # A Reshape must find whole rows. Two open sides of an image are taken to be equal.
            axes = [axis for axis in unknown if axis] or unknown
            rest = product(size for at, size in enumerate(shape) if at and at not in axes)
            lacking = hint.elements // math.gcd(hint.elements, rest)
            side = int(math.sqrt(lacking))
            sides = [side, side] if axes[1:] and side * side == lacking else [lacking]
            if product(shape[1:] or shape) % hint.elements and guess.size is None:
                for at, axis in enumerate(axes):
                    shape[axis] = sides[at] if at < len(sides) else 1
        return shape

    def _strings(self, shape: list[int], guess: _Guess, random: Any) -> Any:
        words = guess.words
        if guess.follows_readers:
            files = (encoded_string(self._tensor, random) for _ in range(3))
            words = [file for file in files if file is not None] or words
        return numpy.asarray(
            numpy.array(words, object)[random.randint(len(words), size=shape)], object
        )

    def _numbers(self, shape: list[int], guess: _Guess, random: Any) -> Any:
        dtype, is_first = self._dtype, guess.size is None or guess.batch == 2
        if dtype.is_bool:
            return random.randint(2, size=shape)
        if self._limit and guess.follows_readers and (dtype.is_integer or dtype.is_floating):
            return random.randint(min(self._limit, dtype.max), size=shape)
        if dtype == tensorflow.uint8 and is_first and len(shape) > 2:
            return random.randint(256, size=shape)  # An image.
        if dtype.is_integer or dtype.is_quantized:
            return random.randint(guess.integers[0], guess.integers[1] + 1, shape)
        if not (dtype.is_floating or dtype.is_complex):
            return None
        value = random.uniform(guess.lowest, 1, shape)
        if dtype.is_complex:
            value = value + 1j * random.uniform(-1, 1, shape)
        return value * self._trial.magnitude
