"""Folds one model into another, and records what TensorFlow computes with each."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from google.protobuf import text_format  # type: ignore[import-untyped,unused-ignore]

from resolver.fold.worker.body import Body
from resolver.fold.worker.checking import record_both
from resolver.fold.worker.optimizer.draft import Draft
from resolver.fold.worker.optimizer.passes import optimize
from resolver.fold.worker.rewrite import Outcome, fold_graph, roots_of
from resolver.fold.worker.saved_model import fold_saved_model
from resolver.reference.worker.graphdefs import every_node
from resolver.reference.worker.loading import Model, load
from resolver.reference.worker.memmapped import graph_in, with_graph


def main(request: dict[str, Any]) -> dict[str, Any]:
    summary, roots = _fold(request)
    return {**summary, **record_both({**request, "quantized": bool(summary["quantized"])}, roots)}


def _fold(request: dict[str, Any]) -> tuple[dict[str, Any], set[str] | None]:
    """Write the result. The model is freed on return, before two others are loaded."""
    path, roots = Path(request["model"]), None
    # Mapped weights are not constants, so quantizing takes them into the graph.
    if request["output_format"] == "memmapped" and not request["quantize"]:
        model = Model(graph_in(path.read_bytes()), [], [])
    else:
        model = load(request)
    before = len(every_node(model.graph))
    if request["output_format"] == "saved_model":
        outcome = fold_saved_model(model, request)
    else:
        roots = roots_of(Body(model.graph), request)
        outcome = fold_graph_file(model.graph, roots, request)
    nodes = [before, len(every_node(model.graph))]
    counts = {"nodes": nodes, "folded": outcome.folded, "quantized": outcome.quantized}
    return {**counts, "left": outcome.left}, roots


def fold_graph_file(graph: Any, roots: set[str], request: dict[str, Any]) -> Outcome:
    output, fed = Path(request["output"]), set(request["feed"])
    if request["optimize"]:
        draft = Draft(graph, graph.node, roots, fed)
        outcome = optimize(draft, {}, request["max_growth"], request["quantize"])
        draft.embed()
    else:
        outcome = fold_graph(graph, roots, fed, request["max_growth"])
    if request["output_format"] == "memmapped":
        output.write_bytes(with_graph(Path(request["model"]).read_bytes(), graph))
    elif request["output_format"] == "graphdef_text":
        output.write_text(text_format.MessageToString(graph))
    else:
        output.write_bytes(graph.SerializeToString(deterministic=True))
    return outcome
