"""Runs the original and the folded model on the same inputs, with equal random seeds."""

from __future__ import annotations

import zlib
from typing import Any

from resolver.fold.worker.body import Body, has_attrs
from resolver.fold.worker.simulation import simulate_int8
from resolver.reference.worker.approximation import judge
from resolver.reference.worker.comparison import differences, pairs_of
from resolver.reference.worker.graphdefs import every_node
from resolver.reference.worker.graphs import CHANGES_STATE, ImportedGraph, Run, error_summary
from resolver.reference.worker.loading import Model, load
from resolver.reference.worker.recorder import run_model
from resolver.reference.worker.sensitivity import first_mismatch


def record_both(request: dict[str, Any], roots: set[str] | None) -> dict[str, Any]:
    """Compare the nodes `roots` of a GraphDef, or the request's runs of a SavedModel."""
    original = _seeded(load(request))
    written = {"model": request["output"], "format": request["output_format"]}
    result = _seeded(load({**request, **written}))
    waiting = [] if roots is None else _keep_runnable(original.graph, roots)
    runs = [run for run in request["runs"] if not run["setup"]]
    if runs and _writes_state(result):
        # What one run writes shows only in the next.
        runs *= 2
    # An optimized model is for runtimes without Grappler, which also rewrites a few graphs wrongly.
    grappler = not request["optimize"]
    try:
        recorder = run_model(original, {**request, "runs": runs, "grappler": grappler})
        recorder.skipped += waiting
        before = {"steps": recorder.steps(), **recorder.problems()}
    except Exception as error:  # TensorFlow refuses a graph with several kinds of exception.
        return {
            "original": {"steps": [], "skipped": [], "error": error_summary(error)},
            "result": {},
        }
    before["error"] = before["error"] or ("a queue would wait forever" if waiting else "")
    try:
        if roots is not None:
            _keep_runnable(result.graph, roots)
        if request["quantized"]:
            simulate_int8(result.graph)
        results = _repeated(recorder.runs, original, result, grappler)
    except Exception as error:
        return {"original": before, "result": {"error": error_summary(error)}}
    pairs = pairs_of(before["steps"], results)
    if request["quantized"]:
        share, excess = judge(pairs, request["tolerance"])
        if excess:
            return {"original": before, "result": {"excess": excess}}
        answer = {"differences": differences(pairs), "quantization_error": share}
        return {"original": before, "result": answer}
    found = first_mismatch(recorder.graph, recorder.runs, pairs, request["tolerance"])
    if found:
        inputs = recorder.runs[found[0].run].inputs
        where = found[0].expected["name"] + (f", on {inputs}" if inputs else "")
        return {"original": before, "result": {"mismatch": f"{where}: {found[1]}"}}
    return {"original": before, "result": {"differences": differences(pairs)}}


def _repeated(runs: list[Run], original: Model, result: Model, grappler: bool) -> list[list[Any]]:
    """Repeat the original's runs in the folded model, after that model's own setup."""
    loading = [Run(feeds, [], targets) for feeds, targets in result.setup]
    shared = [Run({}, [], []) if run.setup and original.setup else run for run in runs]
    return ImportedGraph(result.graph, grappler).run_all([*loading, *shared])[len(loading) :]


def _seeded(model: Model) -> Model:
    for node in every_node(model.graph):
        if has_attrs(node, "seed", "seed2"):
            # Inlining changes the start of a name, and never its end.
            ending = node.name.rpartition("/")[2]
            node.attr["seed"].i, node.attr["seed2"].i = 1, zlib.crc32(ending.encode())
    return model


def _writes_state(model: Model) -> bool:
    nodes = [node for node in every_node(model.graph) if not node.name.startswith("restore/")]
    return any(CHANGES_STATE.match(node.op) for node in nodes)


def _keep_runnable(graph: Any, roots: set[str]) -> list[str]:
    """Prune the graph to `roots`. Drop and return the roots that would block on a queue."""
    body = Body(graph)
    blocking = {name for name, node in body.nodes.items() if has_attrs(node, "timeout_ms")}
    waiting = sorted(name for name in roots if blocking and blocking & body.ancestry([name]))
    body.retain(body.ancestry(roots.difference(waiting)))
    return waiting
