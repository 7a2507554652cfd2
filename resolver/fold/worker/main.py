"""Folds one model into another, and records what TensorFlow computes with each."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from resolver.fold.worker import package
from resolver.fold.worker.body import Body, every_node
from resolver.fold.worker.checking import record_both
from resolver.fold.worker.graph_file import fold_graph_file, roots_of
from resolver.fold.worker.saved_model import fold_saved_model
from resolver.reference.worker.loading import Model, load


def main(request: dict[str, Any]) -> dict[str, Any]:
    summary, roots = _fold(request)
    return {**summary, **record_both(request, roots)}


def _fold(request: dict[str, Any]) -> tuple[dict[str, Any], set[str] | None]:
    """Write the result. The model is freed on return, before two others are loaded."""
    path, roots = Path(request["model"]), None
    if request["output_format"] == "memmapped":
        model = Model(package.graph_in(path.read_bytes()), [], [])
    else:
        model = load(path, request["format"], request["tags"])
    before = len(every_node(model.graph))
    if request["output_format"] == "saved_model":
        outcome = fold_saved_model(model, request)
    else:
        roots = roots_of(Body(model.graph), request)
        outcome = fold_graph_file(model.graph, roots, request)
    nodes = [before, len(every_node(model.graph))]
    return {"nodes": nodes, "folded": outcome.folded, "left": outcome.left}, roots
