"""Runs a model in Python TensorFlow, and records the inputs and outputs for a library to match."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from resolver.reference.worker.comparison import pairs_of
from resolver.reference.worker.graphdefs import has_jit_compile, producer
from resolver.reference.worker.graphs import (
    CHANGES_STATE,
    OPAQUE,
    RUN_ERRORS,
    ImportedGraph,
    error_summary,
)
from resolver.reference.worker.loading import Model, load
from resolver.reference.worker.sensitivity import first_mismatch
from resolver.reference.worker.session import Recorder

_STOCK_TOLERANCE = 1e-3
# Running a model must change nothing on disk, and no library can call back into Python.
_NOT_RUN = re.compile(r"Save|Write(?!r)|Merge.*Checkpoints|.*SummaryFileWriter|.*PyFunc|.*ToTFRec")
_FILLS_TABLE = re.compile(r"InitializeTable|LookupTableImport")


def main(request: dict[str, Any]) -> dict[str, Any]:
    model = load(request)
    if request.get("graph"):
        Path(request["graph"]).write_bytes(model.graph.SerializeToString())
    recorder = run_model(model, request)
    answer = {"steps": recorder.steps(), **recorder.problems()}
    answer.update(recorder.coverage.kernels(recorder.runs))
    if not request.get("grappler", True):
        answer["rewritten"] = _changed_by_grappler(recorder, answer["steps"])
    return answer


def _changed_by_grappler(recorder: Recorder, steps: Sequence[dict[str, Any]]) -> str:
    """How the results of stock TensorFlow differ from those of the graph as it is written."""
    definition = recorder.graph.definition
    how = "with XLA, which jit_compile asks for, " if has_jit_compile(definition) else ""
    try:
        results = ImportedGraph(definition, grappler=True, xla=True).run_all(recorder.runs)
    except RUN_ERRORS as error:
        return f"{how}it fails: {error_summary(error)}"
    pairs = pairs_of(steps, results)
    found = first_mismatch(recorder.graph, recorder.runs, pairs, _STOCK_TOLERANCE, seconds=0)
    return f"{how}{found[0].expected['name']}: {found[1]}" if found else ""


def run_model(model: Model, request: dict[str, Any]) -> Recorder:
    """Set the model up, and record the runs that the request asks for."""
    grappler, quantized = request.get("grappler", True), request.get("quantized", False)
    recorder = Recorder(model, request["inputs"], grappler, quantized)
    for fixed, targets in model.setup:
        recorder.record([], targets, fixed=fixed, setup=True)
    for run in request.get("runs") or _every_run(model, recorder):
        if not run["setup"]:
            recorder.skipped += _compute(recorder, run["fetches"], run["feeds"])
        elif not model.setup and not recorder.graph.may_run(run["fetches"][0], _NOT_RUN):
            recorder.record([], list(run["fetches"]), setup=True)
    return recorder


def _every_run(model: Model, recorder: Recorder) -> list[dict[str, Any]]:
    """The runs of a model for which no workload was given."""
    if model.signatures:
        return [{"feeds": [], "fetches": each, "setup": False} for each in model.signatures if each]
    runs = [
        {"feeds": [], "fetches": [op.name], "setup": True}
        for op in recorder.graph.sinks()
        if not op.outputs and _initializes(op, recorder)
    ]
    return [*runs, {"feeds": [], "fetches": [], "setup": False}]


def _initializes(op: Any, recorder: Recorder) -> bool:
    named = re.search(r"(^|[/_])init", op.name) is not None
    return named or recorder.graph.may_run(op.name, _FILLS_TABLE)


def _compute(recorder: Recorder, names: Sequence[str], fed: Sequence[str]) -> list[str]:
    """Record some tensors and nodes, or all outputs if none is named. Return the failed names."""
    if names:
        return _record_together(
            recorder, [x for name in names for x in _fetchable(recorder, name)], fed
        )
    outputs = [
        tensor.name
        for op in recorder.graph.sinks()
        if op.type != "Placeholder" and not recorder.graph.may_run(op.name, _NOT_RUN, fed)
        for tensor in op.outputs
        if tensor.dtype.base_dtype not in OPAQUE
    ]
    # In one run, an output that reads a variable or a table would race with one that changes it.
    writing = [name for name in outputs if recorder.graph.may_run(name, CHANGES_STATE, fed)]
    reading = [name for name in outputs if not recorder.graph.may_run(name, CHANGES_STATE, fed)]
    return _record_together(recorder, reading, fed) + _record_together(recorder, writing, fed)


def _fetchable(recorder: Recorder, name: str) -> list[str]:
    """The fetchable tensors that a name stands for, or else the name of its node."""
    element = recorder.graph.graph.as_graph_element(name.lstrip("^"))
    tensors = [element] if ":" in name else element.outputs
    names = [tensor.name for tensor in tensors if tensor.dtype.base_dtype not in OPAQUE]
    return names or [producer(element.name)]


def _record_together(recorder: Recorder, names: list[str], fed: Sequence[str]) -> list[str]:
    """Record the names in as few runs as possible, by bisection. Return the failed names."""

    def record(some: list[str]) -> list[str]:
        tensors, nodes = [x for x in some if ":" in x], [x for x in some if ":" not in x]
        errors = len(recorder.errors)
        if not some or recorder.record(tensors, nodes, fed=fed):
            return []
        if len(some) == 1:
            return some
        del recorder.errors[errors:]
        return record(some[: len(some) // 2]) + record(some[len(some) // 2 :])

    unsafe = [name for name in names if recorder.graph.may_run(name, _NOT_RUN, fed)]
    return unsafe + record([name for name in names if name not in unsafe])
