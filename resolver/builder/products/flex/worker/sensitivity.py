"""Whether rounding alone can explain the differences from the official delegate.

The model is run again with its inputs and weights changed in their last bits, as
`resolver.reference.worker.sensitivity` does with a graph.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy

from resolver.builder.products.flex.worker import running
from resolver.builder.products.flex.worker.graphs import LiteModel
from resolver.reference.worker.comparison import by_name, jittered, mismatch, spread
from resolver.reference.worker.loading import load_op_libraries
from resolver.reference.worker.sensitivity import ROUNDS


def main(request: dict[str, Any]) -> list[dict[str, Any]]:
    load_op_libraries()
    return [{"unexplained": _unexplained(x, request["tolerance"])} for x in request["models"]]


def _unexplained(model: Mapping[str, Any], tolerance: float) -> list[int]:
    """The positions of those of the model's `pairs` that differ by more than its own noise."""
    noises: dict[int, Any] = dict.fromkeys(range(len(model["pairs"])), 0.0)
    for results in map(by_name, _jittered_results(model, tolerance)):
        for number in list(noises):
            run, expected, actual = model["pairs"][number]
            nearby = results[run][expected["name"]]
            noise = numpy.maximum(noises.pop(number), spread(expected, nearby))
            if mismatch(nearby, actual, tolerance) and mismatch(expected, actual, tolerance, noise):
                noises[number] = noise
        if not noises:
            break
    return sorted(noises)


def _jittered_results(model: Mapping[str, Any], tolerance: float) -> Iterator[Any]:
    jitter = partial(_jitter, tolerance, numpy.random.RandomState(0))
    original = Path(model["model"]).read_bytes()
    for _ in range(ROUNDS):
        content = bytearray(original)
        for weights in LiteModel(content).weights():
            weights[:] = jitter(weights)
        steps = []
        for step in model["steps"]:
            feeds = {key: jitter(value) for key, value in running.decode(step["feeds"]).items()}
            steps.append({**step, "feeds": running.encode(feeds)})
        with suppress(*running.RUN_ERRORS):
            yield running.replay(bytes(content), steps)


def _jitter(tolerance: float, random: Any, array: Any) -> Any:
    """Whole numbers stay as they are: they are exact sizes, limits and exponents."""
    moved = jittered(array, tolerance, random)
    return (
        numpy.where(array == numpy.floor(array), array, moved) if array.dtype.kind == "f" else moved
    )
