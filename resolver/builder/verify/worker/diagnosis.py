"""Tells whether a library's outputs differ from TensorFlow's by rounding, or through a fault.

The library fetches every tensor on the way to those outputs, and TensorFlow recomputes each node
from the library's inputs to it. The difference counts as rounding only if every node agrees, and
the fetched tensors lead to the outputs that differed.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from resolver.builder.verify.worker.flattening import (
    flat_model,
    in_order,
    inside_control_flow,
    inside_fusions,
)
from resolver.builder.verify.worker.library import Library
from resolver.builder.verify.worker.node_check import Fault, NodeChecker
from resolver.builder.verify.worker.protocol import RunnerError
from resolver.builder.verify.worker.sampling import is_read, isolated
from resolver.reference.worker.comparison import Pair, by_name
from resolver.reference.worker.graphs import RUN_ERRORS, ImportedGraph, Run, is_plain
from resolver.reference.worker.sensitivity import first_mismatch


def main(request: dict[str, Any]) -> dict[str, Any] | None:
    """None for rounding. Otherwise the `step` that shows a fault, and the `cause`, if it is known.

    The request has the model's `steps`, and the `mismatches`: the `Pair`s that differ.
    """
    graph, runs = flat_model(request)
    library, tolerance = Library(request), request["tolerance"]
    mismatches: dict[int, dict[str, Any]] = {}
    for step, expected, actual in request["mismatches"]:
        mismatches.setdefault(step, {})[actual["name"]] = (expected, actual)
    for session in _sessions(graph, runs, mismatches):
        cause = _examine(graph, library, session, tolerance)
        if cause is not None:
            return {"step": min(set(session).intersection(mismatches)), "cause": cause}
    return None


def _sessions(
    graph: ImportedGraph, runs: Sequence[Run], mismatches: Mapping[int, Mapping[str, Any]]
) -> Iterator[dict[int, tuple[Run, Any]]]:
    """Groups of runs to repeat in one session. Without state, each is alone, to save memory."""
    numbered = {
        i: (run, mismatches.get(i, {})) for i, run in enumerate(runs[: max(mismatches) + 1])
    }
    if graph.changes_state(*runs):
        yield numbered
        return
    for number in sorted(mismatches):
        run = runs[number]._replace(fetches=list(mismatches[number]), targets=[])
        setup = {i: each for i, each in numbered.items() if each[0].setup}
        yield {**setup, number: (run, mismatches[number])}


def _examine(
    graph: ImportedGraph, library: Library, session: Mapping[int, tuple[Run, Any]], tolerance: float
) -> str | None:
    """None for rounding. Otherwise the cause of the fault, which is empty if no node has it."""
    runs = [run for run, _ in session.values()]
    hidden = inside_control_flow(graph).union(*(run.feeds for run in runs))
    fused = inside_fusions(graph)
    shown = [run._replace(fetches=_observable(graph, run, hidden | fused)) for run in runs]
    fault, seen = _check_nodes(graph, library, shown, tolerance)
    # What happens inside loops and branches cannot be fetched, so those nodes are run alone.
    working = [run for run in runs if not run.setup]
    inner = {
        op.name: op
        for run in working
        for op in in_order(graph, run)
        if op.type != "Identity" and op.outputs and op.outputs[0].name in hidden
    }
    if inner and (fault is None or any(x.name in hidden for x in fault.op.inputs)):
        # If that fails, each loop and branch has still been checked as a whole.
        with suppress(RunnerError, *RUN_ERRORS):
            definition, samples = isolated(graph, runs, inner.values())
            alone = ImportedGraph(definition, grappler=False)
            fault = (
                _check_nodes(alone, library, samples, tolerance)[0] if samples else None
            ) or fault
    if fault:
        return _described(fault)
    mismatches = [
        Pair(number, expected, actual)
        for number, (_, affected) in enumerate(session.values())
        for expected, actual in affected.values()
    ]
    shown_pairs = [
        each._replace(expected=seen[each.run][each.actual["name"]]) for each in mismatches
    ]
    # A library with Grappler rewrites less when every tensor is fetched, which can change its
    # outputs. The original outputs must then match TensorFlow's, within the model's own noise.
    for pairs in (shown_pairs, mismatches):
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


def _check_nodes(
    graph: ImportedGraph, library: Library, runs: Sequence[Run], tolerance: float
) -> tuple[Fault | None, list[dict[str, Any]]]:
    seen = by_name(library.run_all(graph, runs))
    return NodeChecker(graph, runs, tolerance, library.may_be_old).first_fault(seen), seen


def _described(fault: Fault) -> str:
    op = fault.op
    dtype = f" for {op.inputs[0].dtype.name}" if op.inputs else ""
    part = f"kernel {op.type}{dtype}"
    if op.type in ("Exit", "Merge"):
        part = "loop" if op.type == "Exit" else "branch"
    return (
        f"On equal inputs, its {part} gives a wrong result at the node {op.name}: {fault.message}"
    )
