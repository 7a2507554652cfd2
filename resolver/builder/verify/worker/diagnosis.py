"""Tells whether a library's outputs differ from TensorFlow's by rounding, or through a fault.

The library shows every tensor on the way to those outputs, and TensorFlow computes each node again
from the library's own inputs to it. The difference is rounding only if every node agrees, and if
the tensors that were shown lead to the very outputs that were in doubt.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from resolver.builder.verify.worker.flattening import enclosed, flat_model, in_order, is_plain
from resolver.builder.verify.worker.judging import Fault, Judge
from resolver.builder.verify.worker.library import Library
from resolver.builder.verify.worker.protocol import RunnerError
from resolver.builder.verify.worker.sampling import is_read, isolated
from resolver.reference.worker.graphs import RUN_ERRORS, ImportedGraph, Run
from resolver.reference.worker.sensitivity import Pair, first_mismatch


def main(request: dict[str, Any]) -> dict[str, Any] | None:
    """None for rounding. Otherwise the `step` that shows a fault, and the `cause`, if it is known.

    The request has the model's `steps`, and the `doubts`: each a `step` and the library's `tensor`.
    """
    graph, runs = flat_model(request)
    library, tolerance = Library(request), request["tolerance"]
    doubts: dict[int, dict[str, Any]] = {}
    for doubt in request["doubts"]:
        actual, fetches = doubt["tensor"], request["steps"][doubt["step"]]["fetches"]
        expected = next(each for each in fetches if each["name"] == actual["name"])
        doubts.setdefault(doubt["step"], {})[actual["name"]] = (expected, actual)
    for session in _sessions(graph, runs, doubts):
        cause = _examine(graph, library, session, tolerance)
        if cause is not None:
            return {"step": min(set(session).intersection(doubts)), "cause": cause}
    return None


def _sessions(
    graph: ImportedGraph, runs: Sequence[Run], doubts: Mapping[int, Mapping[str, Any]]
) -> Iterator[dict[int, tuple[Run, Any]]]:
    """The runs to repeat together, by number, with their doubts. One at a time saves memory."""
    numbered = {i: (run, doubts.get(i, {})) for i, run in enumerate(runs[: max(doubts) + 1])}
    if any(graph.changes_state(run) for run in runs if not run.setup):
        yield numbered
        return
    for number in sorted(doubts):
        run = runs[number]._replace(fetches=list(doubts[number]), targets=[])
        setup = {i: each for i, each in numbered.items() if each[0].setup}
        yield {**setup, number: (run, doubts[number])}


def _examine(
    graph: ImportedGraph, library: Library, session: Mapping[int, tuple[Run, Any]], tolerance: float
) -> str | None:
    """None for rounding. Otherwise the cause of the fault, which is empty if no node has it."""
    runs = [run for run, _ in session.values()]
    hidden = enclosed(graph).union(*(run.feeds for run in runs))
    shown = [run._replace(fetches=_observable(graph, run, hidden)) for run in runs]
    fault, seen = _judged(graph, library, shown, tolerance)
    # What happens inside loops and branches cannot be fetched, so those nodes are run alone.
    working = [run for run in runs if not run.setup]
    inner = {
        op.name: op
        for run in working
        for op in in_order(graph, run)
        if op.type != "Identity" and op.outputs and op.outputs[0].name in hidden
    }
    if inner and (fault is None or any(x.name in hidden for x in fault.op.inputs)):
        # Should that be impossible, each loop and branch has still been judged as a whole.
        with suppress(RunnerError, *RUN_ERRORS):
            definition, samples = isolated(graph, runs, inner.values())
            alone = ImportedGraph(definition, grappler=False)
            fault = (_judged(alone, library, samples, tolerance)[0] if samples else None) or fault
    if fault:
        return _described(fault)
    doubts = [
        Pair(number, expected, actual)
        for number, (_, doubted) in enumerate(session.values())
        for expected, actual in doubted.values()
    ]
    shown_pairs = [each._replace(expected=seen[each.run][each.actual["name"]]) for each in doubts]
    # A library with Grappler rewrites less when every tensor is fetched. Its outputs may then be
    # other ones, but those in doubt must be TensorFlow's, but for the model's own noise.
    for pairs in (shown_pairs, doubts):
        if first_mismatch(graph, runs, pairs, tolerance) is None:
            return None
    return ""


def _observable(graph: ImportedGraph, run: Run, hidden: set[str]) -> list[str]:
    """A run's fetches, and the other tensors that it computes, in their order."""
    if run.setup:
        return []
    computed = [
        tensor.name
        for op in in_order(graph, run)
        for tensor in op.outputs
        if op.type != "Const" and is_plain(tensor) and is_read(tensor, run)
    ]
    return list(dict.fromkeys([*(x for x in computed if x not in hidden), *run.fetches]))


def _judged(
    graph: ImportedGraph, library: Library, runs: Sequence[Run], tolerance: float
) -> tuple[Fault | None, list[dict[str, Any]]]:
    seen = [{x["name"]: x for x in results} for results in library.play(graph, runs)]
    return Judge(graph, runs, tolerance).first_fault(seen), seen


def _described(fault: Fault) -> str:
    op = fault.op
    dtype = f" for {op.inputs[0].dtype.name}" if op.inputs else ""
    part = f"kernel {op.type}{dtype}"
    if op.type in ("Exit", "Merge"):
        part = "loop" if op.type == "Exit" else "branch"
    return (
        f"On equal inputs, its {part} gives a wrong result at the node {op.name}: {fault.message}"
    )
