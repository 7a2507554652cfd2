"""Compares a tensor with TensorFlow's, element by element. It needs only NumPy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy

from resolver.reference.worker import tensors

# The smallest tolerance for 16-bit floats: four units in the last place.
_MIN_TOLERANCE = {tensors.HALF: 2**-8, tensors.BFLOAT16: 2**-5}
# A sum that cancels to nearly zero keeps the rounding errors of its terms. So an element may be
# measured against a value that is low for its tensor, but against no more than 100 times itself.
_LOW_QUANTILE = 0.1
_MAX_CANCELLATION = 100
# The error that reordering can cause in a long sum of floats, relative to its terms.
_SUMMING_ERROR = 4e-6


class Pair(NamedTuple):
    """Two results for one tensor of one run."""

    run: int
    expected: Mapping[str, Any]
    actual: Mapping[str, Any]


def pairs_of(steps: Sequence[Mapping[str, Any]], results: Sequence[Sequence[Any]]) -> list[Pair]:
    return [
        Pair(number, expected, results[number][position])
        for number, step in enumerate(steps)
        for position, expected in enumerate(step["fetches"])
    ]


def by_name(results: Sequence[Sequence[Any]]) -> list[dict[str, Any]]:
    """The tensors that each run fetched, by their names."""
    return [{tensor["name"]: tensor for tensor in fetched} for fetched in results]


def differences(pairs: Sequence[Pair]) -> dict[str, float]:
    """The largest `difference` of each output that is not random."""
    found: dict[str, float] = {}
    for _, expected, actual in pairs:
        if not expected["random"]:
            name = expected["name"]
            found[name] = max(difference(expected, actual), found.get(name, 0.0))
    return found


def mismatch(
    expected: Mapping[str, Any], actual: Mapping[str, Any], tolerance: float, noise: Any = 0.0
) -> str:
    """How two tensors differ. Empty if every element agrees.

    `tolerance` is relative to each element. `noise` is how much further the elements may be off:
    one number, or a flat array as `spread` gives it.
    """
    if actual["dtype"] != expected["dtype"]:
        return f"its dtype is number {actual['dtype']}, not {expected['dtype']}"
    if expected.get("random"):
        return ""
    if list(actual["shape"]) != list(expected["shape"]):
        return f"its shape is {actual['shape']}, not {expected['shape']}"
    if actual["data"] == expected["data"]:
        return ""
    wanted, found = tensors.elements(expected), tensors.elements(actual)
    distance = _distance(wanted, found)
    allowed = noise + (_allowed(wanted, expected["dtype"], tolerance) if _rounds(wanted) else 0)
    wrong = numpy.flatnonzero(distance > allowed)
    if not wrong.size:
        return ""
    worst = wrong[distance[wrong].argmax()]
    place = [int(index) for index in numpy.unravel_index(worst, expected["shape"] or [1])]
    return (
        f"{wrong.size} of its {wanted.size} elements differ{'s' * (wrong.size == 1)}: "
        f"the one at {place} is {found[worst]!s:.40}, not {wanted[worst]!s:.40}"
    )


def difference(expected: Mapping[str, Any], actual: Mapping[str, Any]) -> float:
    """For reports: the largest finite difference, as a share of the largest magnitude, or of 1."""
    is_alike = all(actual[key] == expected[key] for key in ("dtype", "shape"))
    if expected.get("random") or not is_alike or actual["data"] == expected["data"]:
        return 0.0
    distance = _distance(tensors.elements(expected), tensors.elements(actual))
    return float(distance[numpy.isfinite(distance)].max(initial=0)) / max(1.0, largest(expected))


def spread(expected: Mapping[str, Any], nearby: Mapping[str, Any]) -> Any:
    """The noise of each element, given what TensorFlow computes from slightly changed inputs.

    It is infinite where a NaN, an infinity, an integer or a string changes.
    """
    if list(nearby["shape"]) != list(expected["shape"]):
        return 0.0
    return 2 * _distance(tensors.elements(expected), tensors.elements(nearby))


def jittered(value: Any, tolerance: float, random: Any) -> Any:
    """A copy of an array, with its floating-point numbers moved by a fraction of the tolerance."""
    array = numpy.asarray(value)
    short = {"float16": tensors.HALF, "bfloat16": tensors.BFLOAT16}.get(array.dtype.name)
    if array.dtype.kind not in "fc" and not short:
        return value
    reach = max(tolerance / 16, min(tolerance / 2, _SUMMING_ERROR))
    reach = max(reach, _MIN_TOLERANCE[short] / 4 if short else 0)
    wide = array.astype("f4") if short else array
    with numpy.errstate(all="ignore"):
        moved = wide * (1 + random.uniform(-reach, reach, array.shape))
        return numpy.asarray(moved).astype(array.dtype)


def largest(tensor: Mapping[str, Any]) -> float:
    """The largest magnitude among the finite, inexact elements."""
    if not tensors.is_inexact(tensor):
        return 0.0
    values = tensors.elements(tensor)
    return float(numpy.abs(values[numpy.isfinite(values)]).max(initial=0))


def _rounds(values: Any) -> bool:
    return values.dtype.kind in "fc"


def _widened(values: Any) -> Any:
    return values.astype(numpy.result_type(values.dtype, "f8"))


def _distance(wanted: Any, found: Any) -> Any:
    if not _rounds(wanted):
        return numpy.where(wanted == found, 0, numpy.inf)
    with numpy.errstate(all="ignore"):
        distance = numpy.abs(_widened(wanted) - _widened(found))
    distance[numpy.isnan(distance)] = numpy.inf
    distance[(wanted == found) | (numpy.isnan(wanted) & numpy.isnan(found))] = 0
    return distance


def _allowed(wanted: Any, dtype: int, tolerance: float) -> Any:
    sizes = numpy.where(numpy.isfinite(wanted), numpy.abs(_widened(wanted)), 0)
    # Each value counts once, so that a mask weighs little however much it covers.
    distinct = numpy.unique(sizes[sizes > 0])
    low = distinct[int(distinct.size * _LOW_QUANTILE)] if distinct.size else 0
    least = _MIN_TOLERANCE.get(dtype, 0)
    if not least:
        sizes = numpy.maximum(sizes, numpy.minimum(low, _MAX_CANCELLATION * sizes))
    # Below the smallest normal number, a float may be flushed to zero, and a half loses bits.
    smallest = float(numpy.finfo(wanted.dtype).tiny) * (least if dtype == tensors.HALF else 1)
    return max(tolerance, least) * sizes + smallest
