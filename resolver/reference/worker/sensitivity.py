"""How far rounding alone can move a model's outputs.

The model is run again with its inputs and weights changed in their last bits. That shows which
elements are sums that cancel, or lie on the edge of a threshold.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

import numpy
import tensorflow

from resolver.reference.worker.comparison import Pair, by_name, jittered, mismatch, spread
from resolver.reference.worker.graphs import RUN_ERRORS, ImportedGraph, Run

ROUNDS = 24
"""How many times the numbers are changed before a difference counts as a fault."""

# Only a few in a hundred roundings may tip a given threshold, so a quick model gets more rounds.
_MAX_ROUNDS = 500
# The ops that give weights, each with the name of its output.
_SOURCES = {"Const": "output", "ReadVariableOp": "value", "ResourceGather": "output"}


def first_mismatch(
    graph: ImportedGraph,
    runs: Sequence[Run],
    pairs: Sequence[Pair],
    tolerance: float,
    seconds: float = 20,
) -> tuple[Pair, str] | None:
    """The first pair that differs by more than the model's own noise, and how it differs.

    `runs` are all that a session does, in their order. Rounds beyond `ROUNDS` end after `seconds`.
    """
    mismatches = [pair for pair in pairs if mismatch(*pair[1:], tolerance)]
    if not mismatches:
        return None
    if not graph.changes_state(*runs):
        affected = {pair.run for pair in mismatches}
        runs = [
            run if run.setup or i in affected else Run({}, [], []) for i, run in enumerate(runs)
        ]
    unchanged = by_name(graph.run_all(runs))
    noises: dict[int, Any] = dict.fromkeys(range(len(mismatches)), 0.0)
    for results in map(by_name, _jittered_results(graph, runs, tolerance, seconds)):
        for number in list(noises):
            run, expected, actual = mismatches[number]
            nearby, usual = (each[run][expected["name"]] for each in (results, unchanged))
            noise = noises.pop(number)
            if usual["shape"] == expected["shape"]:
                noise = numpy.maximum(noise, spread(usual, nearby))
            # Rounding can even change a shape, as when one more score passes a threshold.
            if mismatch(nearby, actual, tolerance) and mismatch(expected, actual, tolerance, noise):
                noises[number] = noise
        if not noises:
            return None
    pair = mismatches[min(noises)]
    return pair, mismatch(pair.expected, pair.actual, tolerance)


def _jittered_results(
    graph: ImportedGraph, runs: Sequence[Run], tolerance: float, seconds: float
) -> Iterator[list[list[dict[str, Any]]]]:
    jitter = partial(_jitter, tolerance, numpy.random.RandomState(0))
    # The scratch graph keeps the Python functions alive that the jittered one calls.
    scratch = tensorflow.Graph()
    changed = ImportedGraph(_with_jittered_weights(graph.definition, scratch, jitter), False)
    deadline = time.monotonic() + seconds
    for count in range(_MAX_ROUNDS):
        if count >= ROUNDS and time.monotonic() > deadline:
            return
        with suppress(*RUN_ERRORS):
            yield changed.run_all(
                run._replace(feeds={name: jitter(value) for name, value in run.feeds.items()})
                for run in runs
            )


def _jitter(tolerance: float, random: Any, value: Any) -> Any:
    """Jitter a value, but not its whole numbers: those are exact sizes, limits and exponents."""
    array, moved = numpy.asarray(value), jittered(value, tolerance, random)
    if array.dtype.kind != "f":
        return moved
    return numpy.where(array == numpy.floor(array), array, moved)


def _with_jittered_weights(original: Any, scratch: Any, jitter: Any) -> Any:
    definition = deepcopy(original)
    with scratch.as_default():
        samples = map(tensorflow.compat.v1.placeholder, ("half", "bfloat16", "float", "double"))
        calls = {
            x.dtype.as_datatype_enum: tensorflow.numpy_function(jitter, [x], x.dtype).op
            for x in samples
        }
    bodies = [(function.node_def, True) for function in definition.library.function]
    for nodes, is_function in [(definition.node, False), *bodies]:
        renamed, readers = {}, list(nodes)
        for node in readers:
            dtype = node.attr["dtype"].type if node.op in _SOURCES else 0
            if dtype in calls and _is_weight(node):
                source = f"{node.name}:{_SOURCES[node.op]}:0" if is_function else node.name
                call = nodes.add()
                call.CopyFrom(calls[dtype].node_def)
                call.name, call.input[0] = f"{node.name}/jittered", source
                renamed[source] = call.name + ":output:0" * is_function
        for node in readers:
            node.input[:] = [renamed.get(name, name) for name in node.input]
    return definition


def _is_weight(node: Any) -> bool:
    """A scalar constant is a limit or a factor that every implementation reads alike."""
    return node.op != "Const" or bool(node.attr["value"].tensor.tensor_shape.dim)
