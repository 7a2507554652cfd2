"""Finds the inputs and outputs of a graph, with the dtypes and shapes that TensorFlow infers."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from resolver.reference.worker.graphs import OPAQUE, RUN_ERRORS, ImportedGraph
from resolver.reference.worker.loading import load

# These ops write files or call Python, so nothing runs them unless it is asked to.
_SIDE_EFFECTS = re.compile(
    r"Save|Write(?!r)|Merge.*Checkpoints|.*SummaryFileWriter|.*PyFunc|.*ToTFRec"
)


def main(request: dict[str, Any]) -> list[dict[str, Any] | None]:
    """One answer for each of the `models`. It is None if TensorFlow cannot import the graph."""
    return [_describe(model) for model in request["models"]]


def _describe(request: Mapping[str, Any]) -> dict[str, Any] | None:
    try:
        graph = ImportedGraph(load(request).graph, grappler=True)
        signatures = {
            name: _signature(graph, **parts) for name, parts in request["signatures"].items()
        }
    except (*RUN_ERRORS, KeyError):
        return None
    return {"signatures": signatures, "setup": _working(graph, request["setup"])}


def _signature(
    graph: ImportedGraph, inputs: dict[str, str], outputs: dict[str, str], feeds: list[str]
) -> dict[str, Any]:
    """`inputs` and `outputs` map keys to names. Without outputs, those of the graph are taken."""
    keys = {_with_port(name): name for name in feeds}
    fed = [*keys, *map(_with_port, inputs.values())]
    fetched, targets = {}, []
    for key, name in (outputs or _sinks(graph, fed)).items():
        element = graph.graph.as_graph_element(name.lstrip("^"))
        tensors = [element] if ":" in name else element.outputs
        plain = [tensor for tensor in tensors if tensor.dtype.base_dtype not in OPAQUE]
        fetched.update({each.name if at else key: each for at, each in enumerate(plain)})
        if not plain and outputs:
            targets.append(getattr(element, "op", element).name)
    ops, reached = graph.ancestors([*(each.name for each in fetched.values()), *targets], fed)
    reached += [op.outputs[0] for op in ops if op.type.startswith("Placeholder")]
    given = {key: graph.graph.get_tensor_by_name(_with_port(name)) for key, name in inputs.items()}
    named = {tensor.name for tensor in given.values()}
    given.update({keys.get(t.name, t.op.name): t for t in reached if t.name not in named})
    return {
        "inputs": {key: _record(tensor) for key, tensor in given.items()},
        "outputs": {key: _record(tensor) for key, tensor in fetched.items()},
        "targets": targets,
    }


def _sinks(graph: ImportedGraph, fed: list[str]) -> dict[str, str]:
    return {
        op.name: op.name
        for op in graph.sinks()
        if op.type != "Placeholder" and not graph.may_run(op.name, _SIDE_EFFECTS, fed)
    }


def _working(graph: ImportedGraph, setup: list[str]) -> list[str]:
    """The setup nodes that can run. One that restores a checkpoint usually cannot."""
    working = []
    with graph.session() as session:
        for name in setup:
            try:
                if not graph.may_run(name, _SIDE_EFFECTS):
                    session.run(graph.graph.get_operation_by_name(name))
                    working.append(name)
            except RUN_ERRORS:
                continue
    return working


def _with_port(name: str) -> str:
    return name if ":" in name else name + ":0"


def _record(tensor: Any) -> dict[str, Any]:
    sizes = None if tensor.shape.rank is None else tensor.shape.as_list()
    return {
        "name": tensor.name,
        "dtype": tensor.dtype.base_dtype.as_datatype_enum,
        "shape": sizes and [-1 if size is None else size for size in sizes],
        "has_default": tensor.op.type == "PlaceholderWithDefault",
    }
