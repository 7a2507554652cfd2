"""What will be run of some models, and the nodes that this takes."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from resolver.model.calls import reachable_ops
from resolver.model.graph import Graph, Node, node_name, tensor_name
from resolver.model.queries import Walk, ask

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
    asked = (*workload.feeds, *workload.fetches, *workload.keep)
    nodes = ask(graph.nodes).positions(map(node_name, asked))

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
    feeds = tuple(map(tensor_name, workload.feeds))
    # Clients fetch these by name, as DeepSpeech does its alphabet. A NoOp only holds attributes.
    metadata = [n.name for n in ask(graph.nodes).starting_with("metadata") if n.op != "NoOp"]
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
    nodes = ask(graph.nodes)
    fetches: dict[frozenset[str], list[str]] = {}
    for run in runs:
        wanted = run.fetches or (sink.name for sink in nodes.at(nodes.sinks()))
        fetches.setdefault(frozenset(run.feeds), []).extend(wanted)
    return nodes.unreached(Walk(*each) for each in fetches.items())


def _has_port(name: str) -> bool:
    return name.partition(":")[2].isdecimal() or ":" not in name


def _initializers(graph: Graph) -> list[str]:
    """What a client runs first, by convention, in a graph that does not say how it is loaded."""
    nodes = ask(graph.nodes)

    def initializes(node: Node) -> bool:
        if node.op.startswith("Assign") and node.name.endswith("/Assign"):
            return True
        is_step = node.op == "NoOp" or node.op.startswith("Assign") or node.op.endswith("Call")
        return (
            node.op == "MakeIterator"
            or (is_step and bool(re.search(_SETUP_NAME, node.name)))
            or any(op.startswith(_FILLS_TABLE) for op in reachable_ops(graph, node))
        )

    sinks = nodes.sinks()
    found = {at for at, sink in zip(sinks, nodes.at(sinks), strict=True) if initializes(sink)}
    found.update(set(nodes.where(lambda kind: kind.op.startswith(_FILLS_TABLE))).difference(sinks))
    return [node.name for node in nodes.at(sorted(found))]
