"""Running the original and the result on the same inputs, with their random ops seeded alike."""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import Any

from resolver.fold.worker.body import Body, every_node, op_def
from resolver.reference.worker.comparison import difference
from resolver.reference.worker.graphs import ImportedGraph, Run
from resolver.reference.worker.loading import Model, load
from resolver.reference.worker.messages import gist
from resolver.reference.worker.recorder import report, run_loaded
from resolver.reference.worker.sensitivity import first_mismatch, pairs_of

_WRITERS = ("Assign", "ResourceApply", "ResourceScatter", "LookupTableInsert")


def record_both(request: dict[str, Any], roots: set[str] | None) -> dict[str, Any]:
    """`roots` are what counts of a GraphDef. Of a SavedModel, the request's runs count."""
    original = _seeded(load(Path(request["model"]), request["format"], request["tags"]))
    result = _seeded(load(Path(request["output"]), request["output_format"], request["tags"]))
    waiting = [] if roots is None else _keep_runnable(original.graph, roots)
    runs = [run for run in request["runs"] if not run["setup"]]
    if runs and _writes_state(result):
        # What one run writes shows only in the next.
        runs *= 2
    # An optimized model is for runtimes without Grappler, which also rewrites a few graphs wrongly.
    grappler = not request["optimize"]
    try:
        recorder, skipped = run_loaded(original, {**request, "runs": runs, "grappler": grappler})
        before = report(recorder, list(dict.fromkeys([*skipped, *waiting])))
    except Exception as error:  # TensorFlow refuses a graph with several kinds of exception.
        return {"original": _refused(error), "result": {}}
    before["error"] = before["error"] or ("a queue would wait forever" if waiting else "")
    try:
        if roots is not None:
            _keep_runnable(result.graph, roots)
        results = _repeated(recorder.runs, original, result, grappler)
    except Exception as error:
        return {"original": before, "result": {"error": gist(error)}}
    pairs = pairs_of(before["steps"], results)
    found = first_mismatch(recorder.graph, recorder.runs, pairs, request["tolerance"])
    if found:
        inputs = recorder.runs[found[0].run].inputs
        where = found[0].expected["name"] + (f", on {inputs}" if inputs else "")
        return {"original": before, "result": {"mismatch": f"{where}: {found[1]}"}}
    differences: dict[str, float] = {}
    for _, expected, actual in pairs:
        if not expected["random"]:
            name = expected["name"]
            differences[name] = max(difference(expected, actual), differences.get(name, 0.0))
    return {"original": before, "result": {"differences": differences}}


def _repeated(runs: list[Run], original: Model, result: Model, grappler: bool) -> list[list[Any]]:
    """What the result fetches in each of the original's runs. Each is loaded in its own way."""
    loading = [Run(feeds, [], targets) for feeds, targets in result.setup]
    shared = [Run({}, [], []) if run.setup and original.setup else run for run in runs]
    return ImportedGraph(result.graph, grappler).play([*loading, *shared])[len(loading) :]


def _refused(error: Exception) -> dict[str, Any]:
    return {"steps": [], "skipped": [], "error": str(error).strip().partition("\n")[0][:300]}


def _seeded(model: Model) -> Model:
    for node in every_node(model.graph):
        if _has_attrs(node, "seed", "seed2"):
            # Inlining changes the start of a name, and never its end.
            ending = node.name.rpartition("/")[2]
            node.attr["seed"].i, node.attr["seed2"].i = 1, zlib.crc32(ending.encode())
    return model


def _writes_state(model: Model) -> bool:
    nodes = [node for node in every_node(model.graph) if not node.name.startswith("restore/")]
    return any(node.op.startswith(_WRITERS) for node in nodes)


def _keep_runnable(graph: Any, roots: set[str]) -> list[str]:
    """Drop what the roots do not need, and the roots that wait for a queue. Give those."""
    body = Body(graph)
    blocking = {name for name, node in body.nodes.items() if _has_attrs(node, "timeout_ms")}
    waiting = sorted(name for name in roots if blocking and blocking & body.ancestry([name]))
    body.retain(body.ancestry(roots.difference(waiting)))
    return waiting


def _has_attrs(node: Any, *names: str) -> bool:
    definition = op_def(node.op)
    return definition is not None and set(names) <= {attr.name for attr in definition.attr}
