"""Extracts nodes from a graph, each with the inputs that it had in a real run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import numpy
import tensorflow

from resolver.reference.worker.graphdefs import functions_in
from resolver.reference.worker.graphs import ImportedGraph, Run, is_plain

_CONTROL_FLOW = ("Switch", "_SwitchN", "Merge", "Enter", "Exit", "NextIteration", "LoopCond")


def can_stand_alone(op: Any) -> bool:
    """Whether an operation computes plain values from plain values, and does nothing else."""
    return bool(
        op.inputs
        and op.outputs
        and op.type not in _CONTROL_FLOW
        and not op.op_def.is_stateful
        and all(map(is_plain, (*op.inputs, *op.outputs)))
        and not any(functions_in(op.node_def.attr))
    )


def isolated(
    graph: ImportedGraph, runs: Sequence[Run], ops: Iterable[Any]
) -> tuple[Any, list[Run]]:
    """A GraphDef in which the operations read placeholders, and runs that feed those.

    Each run has the inputs of the operations' last execution in one of the given runs.
    """
    ops = [op for op in ops if op.type not in graph.functions and can_stand_alone(op)]
    last: dict[str, Sequence[Any]] = {}

    def remember(name: str, *values: Any) -> bool:
        last[name] = [numpy.array(x, object if isinstance(x, bytes) else None) for x in values]
        return True

    # The scratch graph keeps the Python functions alive that the tapped one calls.
    scratch = tensorflow.Graph()
    tapped = deepcopy(graph.definition)
    alone = tensorflow.compat.v1.GraphDef(versions=tapped.versions)
    nodes = {node.name: node for node in tapped.node}
    for op in ops:
        with scratch.as_default():
            inputs = [tensorflow.compat.v1.placeholder(x.dtype) for x in op.inputs]
            call = tensorflow.numpy_function(partial(remember, op.name), inputs, tensorflow.bool)
        node, tap, copy = nodes[op.name], tapped.node.add(), alone.node.add()
        tap.CopyFrom(call.op.node_def)
        tap.name, tap.input[:] = f"{op.name}/tap", node.input
        copy.CopyFrom(node)
        copy.input[:] = _input_names(op)
        copy.attr.pop("_output_shapes", None)
        node.input.append(f"^{tap.name}")
        for position, name in enumerate(copy.input):
            source = alone.node.add(name=name, op="Placeholder")
            source.attr["dtype"].type = op.inputs[position].dtype.as_datatype_enum
            # Some shape functions need a rank, and others refuse a scalar whose value is unknown.
            if op.inputs[position].shape.ndims:
                source.attr["shape"].shape.CopyFrom(op.inputs[position].shape.as_proto())

    tapped_graph, samples = ImportedGraph(tapped, grappler=False), []
    with tapped_graph.session() as session:
        for run in runs:
            last.clear()
            tapped_graph.fetch(session, run)
            ran = [op for op in ops if op.name in last]
            feeds = {
                f"{x}:0": last[op.name][i] for op in ran for i, x in enumerate(_input_names(op))
            }
            fetches = [x.name for op in ran for x in op.outputs if is_read(x, run)]
            samples += [Run(feeds, fetches, [])] if fetches else []
    return alone, samples


def is_read(tensor: Any, run: Run) -> bool:
    """An output that nothing reads may be scratch space, as some of a batch norm's are."""
    return bool(tensor.consumers()) or tensor.name in run.fetches


def _input_names(op: Any) -> list[str]:
    return [f"{op.name}/sample{position}" for position in range(len(op.inputs))]
