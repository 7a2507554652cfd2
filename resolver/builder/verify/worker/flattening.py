"""A model with its function calls inlined, so that the tensors inside them can be fetched."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import tensorflow
from tensorflow.core.protobuf import meta_graph_pb2
from tensorflow.python.grappler import tf_optimizer

from resolver import kernel_hints
from resolver.reference.worker.graphdefs import attr, producer, subgraph
from resolver.reference.worker.graphs import ImportedGraph, Run
from resolver.reference.worker.loading import load


def flat_model(request: Mapping[str, Any]) -> tuple[ImportedGraph, list[Run]]:
    """The part of a request's model that its steps need, and those steps."""
    model = load(request)
    steps = request["steps"]
    roots = {producer(x["name"]) for step in steps for x in (*step["feeds"], *step["fetches"])}
    roots.update(name for step in steps for name in step["targets"])
    definition = subgraph(model.graph, roots)
    if definition.library.function:
        definition = subgraph(_inlined(definition, roots), roots)
    graph = ImportedGraph(definition, grappler=False)
    runs = [
        Run(
            {feed["name"]: graph.decode(feed) for feed in step["feeds"]},
            [fetch["name"] for fetch in step["fetches"]],
            step["targets"],
            step["setup"],
        )
        for step in steps
    ]
    return graph, runs


def in_order(graph: ImportedGraph, run: Run) -> list[Any]:
    """The operations that a run may execute, each after those that it reads."""
    needed = {op.name for op in graph.ancestors([*run.fetches, *run.targets], list(run.feeds))[0]}
    # An import adds the nodes in that order.
    return [op for op in graph.graph.get_operations() if op.name in needed]


def inside_control_flow(graph: ImportedGraph) -> set[str]:
    """The tensors inside loops and branches. A session gives no value for those."""
    scopes: dict[str, frozenset[Any]] = {}
    for op in graph.graph.get_operations():
        # The edge that closes a loop comes from a later node, which has no scope yet.
        outer = [scopes[x.name] for x in (*op.inputs, *op.control_inputs) if x.name in scopes]
        scope = frozenset().union(*outer)
        depth = sum(isinstance(mark, int) for mark in scope)
        if op.type in ("Merge", "RefMerge") and outer:
            scope = scope.intersection(*outer)
        elif op.type in ("Enter", "RefEnter"):
            scope |= {depth + 1}
        elif op.type in ("Exit", "RefExit"):
            scope -= {depth}
        scopes[op.name] = scope
        forks = (
            op.type in ("Switch", "RefSwitch", "_SwitchN") and op.inputs[1].op.type != "LoopCond"
        )
        for tensor in op.outputs:
            branch = {(op.inputs[1].name, tensor.value_index)} if forks else set()
            scopes[tensor.name] = scope | branch
    return {name for name, scope in scopes.items() if scope and ":" in name}


def inside_fusions(graph: ImportedGraph) -> set[str]:
    """The tensors that fused kernels never make. Fetching one would have other kernels run."""
    inside = set()
    for op in graph.graph.get_operations():
        hint = attr(graph.nodes[op.name], kernel_hints.ATTRIBUTE).s
        if hint == kernel_hints.ABSORBED.encode():
            inside.update(op.outputs)
        elif hint == kernel_hints.PACKED.encode():
            inside.update(x for x in op.inputs[1:] if x.op.type == "ReadVariableOp")
        elif hint == kernel_hints.POOLING.encode() and op.inputs[0].op.type == "Pad":
            inside.add(op.inputs[0])
        while hint == kernel_hints.DEPTHWISE.encode() and op.type in ("Relu", "Relu6", "BiasAdd"):
            inside.add(op.inputs[0])
            op = op.inputs[0].op
    return {tensor.name for tensor in inside}


def _inlined(definition: Any, roots: set[str]) -> Any:
    """Of Grappler's passes only the one for functions runs. It changes no arithmetic."""
    meta = meta_graph_pb2.MetaGraphDef(graph_def=definition)
    meta.collection_def["train_op"].node_list.value.extend(sorted(roots))
    config = tensorflow.compat.v1.ConfigProto(allow_soft_placement=True)
    options = config.graph_options.rewrite_options
    options.optimizers.append("function")
    options.min_graph_nodes = -1
    return tf_optimizer.OptimizeGraph(config, meta)
