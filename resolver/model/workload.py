"""What will be run of some models, and the nodes that this takes."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from resolver.model.calls import reachable_ops
from resolver.model.graph import Graph, Node, node_name

SERVE = ("serve",)
"""The tags of the MetaGraph that a server loads."""
DEFAULT_SIGNATURE = "serving_default"

_FILLS_TABLE = ("InitializeTable", "LookupTableImport")
_SETUP_NAME = r"(^|[/_])init|/restore_all$"


class Workload(NamedTuple):
    """What a client will run. Where it says nothing, the whole model counts."""

    signatures: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    """All the tags of one MetaGraph."""
    feeds: tuple[str, ...] = ()
    """Tensors, as `node:1` or `node`, that the client gives, so that nothing computes them."""
    fetches: tuple[str, ...] = ()
    """The outputs. Without these or a signature, every node that nothing reads is one."""
    keep: tuple[str, ...] = ()
    """More nodes that the client fetches or runs."""

    @property
    def is_partial(self) -> bool:
        """Whether it may leave out nodes of a graph. Tags only choose the graph."""
        return bool(self.signatures or self.feeds or self.fetches or self.keep)


WHOLE_MODEL = Workload()


class Run(NamedTuple):
    """One call of a session."""

    feeds: tuple[str, ...] = ()
    """Tensors, each with its port."""
    fetches: tuple[str, ...] = ()
    """Tensors and nodes. None at all stands for every node that nothing reads."""
    setup: bool = False
    """It only restores or initializes variables, or fills tables."""


def choose_graphs(graphs: Sequence[Graph], tags: Iterable[str]) -> list[Graph]:
    """The MetaGraph with these tags, else the one for serving, else all of them."""
    for wanted in filter(None, (set(tags), set(SERVE))):
        if matching := [graph for graph in graphs if set(graph.tags) == wanted]:
            return matching[:1]
    return list(graphs)


def part_for(graph: Graph, workload: Workload) -> Workload:
    """The names of a workload that a graph has."""
    nodes = {node.name for node in graph.nodes} if workload.is_partial else set()

    def present(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(n for n in names if node_name(n) in nodes and _has_port(n)))

    return Workload(
        tuple(name for name in dict.fromkeys(workload.signatures) if name in graph.signatures),
        graph.tags if set(graph.tags) == set(workload.tags) else (),
        present(workload.feeds),
        present(workload.fetches),
        present(workload.keep),
    )


def runs_of(graph: Graph, workload: Workload) -> tuple[Run, ...]:
    """The runs that load a graph and then do its part of a workload."""
    runs = [Run((), (name,), setup=True) for name in graph.setup or _initializers(graph)]
    feeds = tuple(map(_tensor, workload.feeds))
    # Clients fetch these by name, as DeepSpeech does its alphabet. A NoOp only holds attributes.
    metadata = [n.name for n in graph.nodes if n.name.startswith("metadata") and n.op != "NoOp"]
    if kept := tuple(dict.fromkeys([*workload.keep, *metadata])):
        runs.append(Run(feeds, kept))
    for name in workload.signatures:
        signature = graph.signatures[name]
        inputs = [_tensor(tensor) for _, tensor in signature.inputs]
        if outputs := tuple(dict.fromkeys(tensor for _, tensor in signature.outputs)):
            runs.append(Run(tuple(dict.fromkeys([*inputs, *feeds])), outputs))
    if workload.fetches or not workload.signatures:
        runs.append(Run(feeds, workload.fetches))
    return tuple(runs)


def idle_nodes(graph: Graph, runs: Iterable[Run]) -> set[str]:
    """The names of the top-level nodes that none of the runs executes."""
    nodes = {node.name: node for node in graph.nodes}
    idle = set(nodes)
    for run in runs:
        fed = set(run.feeds)
        reached: set[str] = set()
        pending = list(run.fetches or (sink.name for sink in _sinks(graph)))
        while pending:
            reference = pending.pop()
            node = nodes.get(node_name(reference))
            if node and node.name not in reached and not (fed and _is_fed(reference, node, fed)):
                reached.add(node.name)
                pending += node.inputs
        idle -= reached
    return idle


def _is_fed(reference: str, node: Node, fed: set[str]) -> bool:
    # A control edge makes a node run even though its output is fed, unless it is a placeholder.
    if reference.startswith("^") and not node.op.startswith("Placeholder"):
        return False
    return _tensor(reference) in fed


def _has_port(name: str) -> bool:
    return name.partition(":")[2].isdecimal() or ":" not in name


def _tensor(name: str) -> str:
    node, _, port = name.removeprefix("^").partition(":")
    return f"{node}:{port or 0}"


def _sinks(graph: Graph) -> list[Node]:
    read = {node_name(reference) for node in graph.nodes for reference in node.inputs}
    return [node for node in graph.nodes if node.name not in read]


def _initializers(graph: Graph) -> list[str]:
    """What a client runs first, by convention, in a graph that does not say how it is loaded."""
    sinks = {node.name for node in _sinks(graph)}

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
