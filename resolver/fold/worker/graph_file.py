"""Folding a GraphDef, or the one in a memory-mapped package."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from google.protobuf import text_format  # type: ignore[import-untyped,unused-ignore]

from resolver.fold.worker import package
from resolver.fold.worker.body import Body
from resolver.fold.worker.optimizer.draft import Draft
from resolver.fold.worker.optimizer.passes import optimize
from resolver.fold.worker.rewrite import Outcome, fold_graph


def roots_of(body: Body, request: dict[str, Any]) -> set[str]:
    """The nodes that must stay, under their names."""
    sinks = body.sinks()
    roots = {*(request["fetch"] or sinks), *request["keep"], *request["feed"]}
    # A constant that nothing reads is there for clients to read, as is DeepSpeech's metadata.
    roots.update(name for name in sinks if body.nodes[name].op == "Const")
    for name, node in body.nodes.items():
        if node.op.startswith("Placeholder") or name.startswith("metadata"):
            roots.add(name)
    return roots


def fold_graph_file(graph: Any, roots: set[str], request: dict[str, Any]) -> Outcome:
    output, fed = Path(request["output"]), set(request["feed"])
    if request["optimize"]:
        draft = Draft(graph, graph.node, roots, fed)
        outcome = optimize(draft, {}, request["max_growth"])
        draft.embed()
    else:
        outcome = fold_graph(graph, roots, fed, request["max_growth"])
    if request["output_format"] == "memmapped":
        output.write_bytes(package.with_graph(Path(request["model"]).read_bytes(), graph))
    elif request["output_format"] == "graphdef_text":
        output.write_text(text_format.MessageToString(graph))
    else:
        output.write_bytes(graph.SerializeToString(deterministic=True))
    return outcome
