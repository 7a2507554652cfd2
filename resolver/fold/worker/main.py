"""Folds one file into another, and records what TensorFlow computes with each."""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import Any

from google.protobuf import text_format  # type: ignore[import-untyped,unused-ignore]

from resolver.fold.worker import package
from resolver.fold.worker.body import Body, called, op_def
from resolver.fold.worker.rewrite import fold_body
from resolver.reference.worker import recorder as reference
from resolver.reference.worker.loading import load


def main(request: dict[str, Any]) -> dict[str, Any]:
    model, output = Path(request["model"]), Path(request["output"])
    mapped = request["output_format"] == "memmapped"
    graph = package.graph_in(model.read_bytes()) if mapped else load(model, request["format"]).graph
    nodes_before = _count(graph)
    roots = _roots(Body(graph), request)
    folded, left = _fold(graph, roots, set(request["feed"]), request["max_growth"])
    if mapped:
        output.write_bytes(package.with_graph(model.read_bytes(), graph))
    elif request["output_format"] == "graphdef_text":
        output.write_text(text_format.MessageToString(graph))
    else:
        output.write_bytes(graph.SerializeToString(deterministic=True))
    return {
        "nodes": [nodes_before, _count(graph)],
        "folded": folded,
        "left": left,
        "original": _record(model, request["format"], roots, request),
        "result": _record(output, request["output_format"], roots, request),
    }


def _count(graph: Any) -> int:
    return len(graph.node) + sum(len(function.node_def) for function in graph.library.function)


def _roots(body: Body, request: dict[str, Any]) -> set[str]:
    """The nodes that must stay, under their names."""
    sinks = body.sinks()
    roots = {*(request["fetch"] or sinks), *request["keep"], *request["feed"]}
    # A constant that nothing reads is there for clients to read, as is DeepSpeech's metadata.
    roots.update(name for name in sinks if body.nodes[name].op == "Const")
    for name, node in body.nodes.items():
        if node.op.startswith("Placeholder") or name.startswith("metadata"):
            roots.add(name)
    return roots


def _fold(graph: Any, roots: set[str], fed: set[str], budget: int) -> tuple[int, dict[str, str]]:
    outcome = fold_body(Body(graph), roots, fed, budget)
    folded, left = outcome.folded, outcome.left
    for function in called(graph.node, graph.library):
        budget -= outcome.growth
        body = Body(graph, function)
        # What a function neither returns nor reads may still be there for its effect.
        effects = set(body.sinks()) - {tensor.node for tensor in body.returned()}
        outcome = fold_body(body, effects | set(function.control_ret.values()), set(), budget)
        folded += outcome.folded
        left.update({f"{function.signature.name}/{k}": why for k, why in outcome.left.items()})
    _drop_uncalled(graph)
    return folded, left


def _drop_uncalled(graph: Any) -> None:
    """The runtime itself calls gradients, and functions that implement an interface."""
    library = graph.library
    kept = {name for pair in library.gradient for name in (pair.function_name, pair.gradient_func)}
    kept.update(each.signature.name for each in library.function if "api_implements" in each.attr)
    callers = list(graph.node)
    callers += [
        n for each in library.function if each.signature.name in kept for n in each.node_def
    ]
    kept.update(function.signature.name for function in called(callers, library))
    for position in reversed(range(len(library.function))):
        if library.function[position].signature.name not in kept:
            del library.function[position]


def _record(path: Path, form: str, roots: set[str], request: dict[str, Any]) -> dict[str, Any]:
    """What the file's graph computes on seeded inputs, with its random ops seeded as well."""
    graph = load(path, form).graph
    body = Body(graph)
    blocking = {name for name, node in body.nodes.items() if _has_attrs(node, "timeout_ms")}
    waiting = sorted(name for name in roots if blocking and blocking & body.ancestry([name]))
    body.retain(body.ancestry(roots.difference(waiting)))
    inner = [node for function in graph.library.function for node in function.node_def]
    for node in [*graph.node, *inner]:
        if _has_attrs(node, "seed", "seed2"):
            node.attr["seed"].i, node.attr["seed2"].i = 1, zlib.crc32(node.name.encode())
    copy = Path("recorded.pb").absolute()
    copy.write_bytes(graph.SerializeToString())
    try:
        record = reference.main(
            {"model": str(copy), "format": "graphdef", "graph": None, "inputs": request["inputs"]}
        )
    except Exception as error:  # TensorFlow refuses a graph with several kinds of exception.
        return {"steps": [], "skipped": [], "error": str(error).strip().partition("\n")[0][:300]}
    record["skipped"] += waiting
    record["error"] = record["error"] or ("a queue would wait forever" if waiting else "")
    return record


def _has_attrs(node: Any, *names: str) -> bool:
    definition = op_def(node.op)
    return definition is not None and set(names) <= {attr.name for attr in definition.attr}
