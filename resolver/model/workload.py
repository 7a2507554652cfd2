"""Describes what a client will run, and finds the nodes that those runs need."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from resolver.model.calls import reachable_ops
from resolver.model.graph import Graph, Node, node_name, tensor_name

SERVE = ("serve",)
"""The tags of the MetaGraph that a server loads."""
DEFAULT_SIGNATURE = "serving_default"

_FILLS_TABLE = ("InitializeTable", "LookupTableImport")
_SETUP_NAME = r"(^|[/_])init|/restore_all$"


class Workload(NamedTuple):
    """What a client will run. If it is empty, the whole model is needed."""

    signatures: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    """All the tags of one MetaGraph."""
    feeds: tuple[str, ...] = ()
    """Tensors, as `node:1` or `node`, that the client supplies, so that nothing computes them."""
    fetches: tuple[str, ...] = ()
    """The outputs. Without these or a signature, every node that nothing reads is one."""
    keep: tuple[str, ...] = ()
    """More nodes that the client fetches or runs."""
    ops: tuple[str, ...] = ()
    """Ops that the client runs by itself, each as `Fill` or `Shape:T=float,out_type=int64`."""

    @property
    def is_partial(self) -> bool:
        """Whether it may leave out nodes of a graph. Tags only choose the graph."""
        return bool(self.signatures or self.feeds or self.fetches or self.keep)


WHOLE_MODEL = Workload()


class Run(NamedTuple):
    """One call of `Session::Run`."""

    feeds: tuple[str, ...] = ()
    """Tensors, each with its port."""
    fetches: tuple[str, ...] = ()
    """Tensors and nodes. An empty tuple means every node that nothing reads."""
    setup: bool = False
    """The run only restores or initializes variables, or fills tables."""


def choose_graphs(graphs: Sequence[Graph], tags: Iterable[str]) -> list[Graph]:
    """The MetaGraph with these tags, else the one for serving, else all of them."""
    for wanted in filter(None, (set(tags), set(SERVE))):
        if matching := [graph for graph in graphs if set(graph.tags) == wanted]:
            return matching[:1]
    return list(graphs)


def part_for(graph: Graph, workload: Workload) -> Workload:
    """A workload, limited to the names that a graph has. Its ops belong to no graph, and stay."""
    asked = (*workload.feeds, *workload.fetches, *workload.keep)
    nodes = {node.name for node in graph.nodes} if asked else set()

    def present(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(n for n in names if node_name(n) in nodes and _has_port(n)))

    return Workload(
        tuple(name for name in dict.fromkeys(workload.signatures) if name in graph.signatures),
        graph.tags if set(graph.tags) == set(workload.tags) else (),
        present(workload.feeds),
        present(workload.fetches),
        present(workload.keep),
        workload.ops,
    )


def runs_of(graph: Graph, workload: Workload) -> tuple[Run, ...]:
    """The runs that load a graph and then do its part of a workload."""
    runs = [Run((), (name,), setup=True) for name in graph.setup or _initializers(graph)]
    feeds = tuple(map(tensor_name, workload.feeds))
    # Clients fetch these by name, as DeepSpeech does its alphabet. A NoOp only holds attributes.
    metadata = [n.name for n in graph.nodes if n.name.startswith("metadata") and n.op != "NoOp"]
    if kept := tuple(dict.fromkeys([*workload.keep, *metadata])):
        runs.append(Run(feeds, kept))
    for name in workload.signatures:
        signature = graph.signatures[name]
        inputs = [tensor_name(tensor) for _, tensor in signature.inputs]
        if outputs := tuple(dict.fromkeys(tensor for _, tensor in signature.outputs)):
            runs.append(Run(tuple(dict.fromkeys([*inputs, *feeds])), outputs))
    if workload.fetches or not workload.signatures:
        runs.append(Run(feeds, workload.fetches))
    return tuple(runs)


def idle_nodes(graph: Graph, runs: Iterable[Run]) -> Collection[str]:
    """The names of the top-level nodes that none of the runs executes."""
    nodes = {node.name: node for node in graph.nodes}
    # Runs that feed the same tensors share one search.
    fetches: dict[frozenset[str], list[str]] = {}
    for run in runs:
        fetches.setdefault(frozenset(run.feeds), []).extend(run.fetches or _sinks(graph))
    idle = set(nodes)
    for fed, pending in fetches.items():
        reached: set[str] = set()
        while pending:
            reference = pending.pop()
            node = nodes.get(node_name(reference))
            if node and node.name not in reached and not _is_fed(reference, node, fed):
                reached.add(node.name)
                pending += node.inputs
        idle -= reached
    return idle


def _is_fed(reference: str, source: Node, fed: Collection[str]) -> bool:
    # A control edge makes a node run even though its output is fed, unless it is a placeholder.
    if reference.startswith("^") and not source.op.startswith("Placeholder"):
        return False
    return tensor_name(reference) in fed


def _sinks(graph: Graph) -> set[str]:
    """The names of the top-level nodes that no other node reads."""
    read = {node_name(reference) for node in graph.nodes for reference in node.inputs}
    return {node.name for node in graph.nodes} - read


def _has_port(name: str) -> bool:
    return name.partition(":")[2].isdecimal() or ":" not in name


def _initializers(graph: Graph) -> list[str]:
    """The nodes that a client conventionally runs first, if a graph names no setup nodes."""
    sinks = _sinks(graph)

    def initializes(node: Node) -> bool:
        if node.name not in sinks:
            return node.op.startswith(_FILLS_TABLE)
        if node.op.startswith("Assign") and node.name.endswith("/Assign"):
            return True
        is_step = node.op == "NoOp" or node.op.startswith("Assign") or node.op.endswith("Call")
        return (
            node.op == "MakeIterator"
            or (is_step and bool(re.search(_SETUP_NAME, node.name)))
            or any(op.startswith(_FILLS_TABLE) for op in reachable_ops(graph, node))
        )

    return [node.name for node in graph.nodes if initializes(node)]
