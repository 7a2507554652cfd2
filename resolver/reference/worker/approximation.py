"""Compares the outputs of a quantized model with float ones, each as a whole. It needs NumPy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy

from resolver.reference.worker import tensors
from resolver.reference.worker.comparison import Pair

LEAST_LIMIT = 0.05
"""A tolerance can only allow more than this."""


class Verdict(NamedTuple):
    share: float | None
    """The largest error of an output. None if all are random."""
    excess: str
    """That output's name and error, in words. Empty if the error is allowed."""


class _Error(NamedTuple):
    share: float
    words: str
    """What follows the output's name in a message."""


def judge(pairs: Sequence[Pair], tolerance: float) -> Verdict:
    """Measures each output that is not random, over all its runs."""
    by_name = defaultdict(list)
    for pair in pairs:
        if not pair.expected["random"]:
            by_name[pair.expected["name"]].append(pair)
    if not by_name:
        return Verdict(None, "")
    (share, words), name = max((_error(runs), name) for name, runs in by_name.items())
    return Verdict(share, "" if share <= max(tolerance, LEAST_LIMIT) else f"{name}: {words}")


def advice(tolerance: float) -> str:
    return (
        "Made-up inputs can give more error than real ones: give several with --inputs. To allow "
        f"more than {100 * max(tolerance, LEAST_LIMIT):g}%, give --tolerance a share, such as "
        f"{2 * max(tolerance, LEAST_LIMIT):g}."
    )


def _error(runs: Sequence[Pair]) -> _Error:
    for _, expected, actual in runs:
        if actual["dtype"] != expected["dtype"]:
            words = f"its dtype is number {actual['dtype']}, not {expected['dtype']}"
            return _Error(numpy.inf, words)
    # A model may find one object more or less. Such outputs count as wholly wrong.
    alike = [pair for pair in runs if list(pair.actual["shape"]) == list(pair.expected["shape"])]
    found = _error_of_elements(alike) if alike else _Error(0.0, "")
    for _, expected, actual in runs:
        if list(actual["shape"]) != list(expected["shape"]) and found.share < 1:
            return _Error(1.0, f"its shape is {actual['shape']}, not {expected['shape']}")
    return found


def _error_of_elements(runs: Sequence[Pair]) -> _Error:
    wanted = numpy.concatenate([tensors.elements(pair.expected) for pair in runs])
    found = numpy.concatenate([tensors.elements(pair.actual) for pair in runs])
    if not tensors.is_inexact(runs[0].expected):
        # The distance between two labels means nothing.
        count = int((wanted != found).sum())
        return _Error(count / (wanted.size or 1), f"{count} of its {wanted.size} elements changed")
    finite = numpy.isfinite(wanted) & numpy.isfinite(found)
    if not numpy.array_equal(wanted[~finite], found[~finite], equal_nan=True):
        return _Error(numpy.inf, "its NaNs or infinities are not the same")
    wanted, found = (x[finite].astype(numpy.result_type(x.dtype, "f8")) for x in (wanted, found))
    if numpy.array_equal(wanted, found):
        return _Error(0.0, "")
    largest = numpy.abs(wanted).max()
    if not largest:
        return _Error(numpy.inf, "it should be all zeros")
    # Dividing first keeps the squares of doubles in range.
    share = numpy.linalg.norm((found - wanted) / largest) / numpy.linalg.norm(wanted / largest)
    return _Error(float(share), f"its error is {share:.1%} of its root mean square")
