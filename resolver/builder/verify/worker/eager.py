"""Executes a model's ops through `TFE_Execute`, which must give what the library's session does."""

from __future__ import annotations

from typing import Any

from resolver.builder.verify.worker import protocol
from resolver.builder.verify.worker.flattening import flat_model, in_order
from resolver.builder.verify.worker.library import Library
from resolver.builder.verify.worker.sampling import can_stand_alone, isolated
from resolver.reference.worker.comparison import mismatch
from resolver.reference.worker.graphs import ImportedGraph, Run


def main(request: dict[str, Any]) -> dict[str, Any]:
    """The `ops` that were executed, and the first `fault`, which is empty if there is none."""
    graph, runs = flat_model(request)
    library = Library(request)
    ops = {
        (op.type, *(x.dtype for x in (*op.inputs, *op.outputs))): op
        for run in runs
        for op in ([] if run.setup else in_order(graph, run))
        if op.type in request["ops"] and can_stand_alone(op)
    }
    definition, samples = isolated(graph, runs, ops.values())
    alone = ImportedGraph(definition, grappler=False)
    calls, steps = [], []
    expected = {}
    for number, results in enumerate(library.run_all(alone, samples) if samples else []):
        for tensor in results:
            op = alone.graph.get_tensor_by_name(tensor["name"]).op
            if tensor["name"] not in expected:
                expected[tensor["name"]] = (op.type, tensor)
                feeds = {x.name: samples[number].feeds[x.name] for x in op.inputs}
                steps.append(alone.step(Run(feeds, [], []), [{"name": x.name} for x in op.outputs]))
                attrs = {
                    k: v.SerializeToString() for k, v in op.node_def.attr.items() if k[0] != "_"
                }
                calls.append((op.type, attrs, steps[-1]))
    executed = protocol.by_step(steps, library.call(protocol.eager_task(calls)))
    found = {tensor["name"]: tensor for each in executed for tensor in each}
    for name, (kind, tensor) in expected.items():
        message = mismatch(tensor, found[name], request["tolerance"])
        if message:
            return {"ops": [], "fault": f"{kind} gives another result than in a session: {message}"}
    return {"ops": sorted({kind for kind, _ in expected.values()}), "fault": ""}
