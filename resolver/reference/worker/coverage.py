"""Which kernels some runs executed, and small graphs that instantiate the others."""

from __future__ import annotations

import base64
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import tensorflow
from tensorflow.core.framework import types_pb2
from tensorflow.core.protobuf import config_pb2

from resolver.reference.worker.graphdefs import attr, functions_in, op_def, tensor_count
from resolver.reference.worker.graphs import RUN_ERRORS, ImportedGraph, Run

_LABEL = re.compile(r" = ([\w>]+)\(")
_UNFED = "must feed a value"


class Coverage:
    def __init__(self, graph: ImportedGraph) -> None:
        self._graph = graph
        self.executed: set[tuple[str, str, frozenset[int]]] = set()
        """The name, the op and the output dtypes of each node that ran."""

    def fetch(self, session: Any, run: Run) -> list[dict[str, Any]]:
        """Do a run, and remember what it executed."""
        options = config_pb2.RunOptions(trace_level=config_pb2.RunOptions.SOFTWARE_TRACE)
        metadata = config_pb2.RunMetadata()
        outputs = self._graph.fetch(session, run, options=options, run_metadata=metadata)
        for device in metadata.step_stats.dev_stats:
            for node in device.node_stats:
                label = _LABEL.search(node.timeline_label)
                dtypes = frozenset(output.tensor_description.dtype for output in node.output)
                self.executed.add((node.node_name, label[1] if label else "", dtypes))
        return outputs

    def kernels(self, runs: Sequence[Run]) -> dict[str, list[dict[str, Any]]]:
        """The kernels that `ran`, and the `idle` ones that did not, as an `op` and its `types`.

        An idle kernel has a `graph`. Running its `node` instantiates the kernel, and then fails
        because a placeholder is not fed.
        """
        reachable = {}
        for names, fed in {((*r.fetches, *r.targets), tuple(r.feeds)): 0 for r in runs}:
            reachable.update({id(node): node for node in self._graph.reachable_nodes(names, fed)})
        ran = {(op, _types(node)) for op, node in self._executed_nodes(reachable.values())}
        top_level = set(map(id, self._graph.nodes.values()))
        # A session instantiates the top level of a graph whole, but a function only when called.
        idle = {
            (node.op, _types(node)): node
            for node in reachable.values()
            if id(node) not in top_level and (node.op, _types(node)) not in ran
        }
        graphs = {
            key: _standalone_graph(idle[key], f"idle{i}")
            for i, key in enumerate(sorted(idle, key=str))
        }
        return {
            "ran": [{"op": op, "types": dict(types)} for op, types in sorted(ran, key=str)],
            "idle": [
                {"op": op, "types": dict(types), "node": graph.node[-1].name, "graph": _text(graph)}
                for (op, types), graph in graphs.items()
                if graph and _instantiates(graph)
            ],
        }

    def _executed_nodes(self, nodes: Iterable[Any]) -> Iterator[tuple[str, Any]]:
        """Each op that ran, with its NodeDef, or with None if the runtime inserted the node."""
        by_ending = defaultdict(list)
        for node in nodes:
            by_ending[node.op, node.name.rpartition("/")[2]].append(node)
        for name, op, dtypes in self.executed:
            # Inlining puts the name of a call before the names of its function's nodes.
            named = [
                node
                for node in by_ending[op, name.rpartition("/")[2]]
                if name == node.name
                or (name.endswith(f"/{node.name}") and self._graph.nodes.get(node.name) is not node)
            ]
            longest = max((len(node.name) for node in named), default=0)
            named = [node for node in named if len(node.name) == longest]
            if len(set(map(_types, named))) > 1:
                named = [n for n in named if dtypes <= {each.type for each in n.attr.values()}]
            if len(set(map(_types, named))) < 2:
                yield op, named[0] if named else None


def _types(node: Any) -> tuple[tuple[str, Any], ...]:
    """Each type attribute, with its dtype or its list of dtypes."""
    spell = types_pb2.DataType.Name
    return tuple(
        (name, spell(value.type) if value.type else tuple(map(spell, value.list.type)))
        for name, value in (sorted(node.attr.items()) if node else [])
        if value.type or value.list.type
    )


def _standalone_graph(node: Any, name: str) -> Any:
    """A graph of the node and of placeholders for its inputs, or None if it cannot stand alone."""
    definition = op_def(node.op)
    if definition is None or any(functions_in(node.attr)) or node.op == "Const":
        return None
    graph, inputs = tensorflow.compat.v1.GraphDef(), []
    graph.versions.producer = tensorflow.version.GRAPH_DEF_VERSION
    for arg in definition.input_arg:
        if arg.type_list_attr:
            inputs += attr(node, arg.type_list_attr).list.type
        else:
            inputs += [arg.type or attr(node, arg.type_attr).type] * tensor_count(arg, node)
    names = [f"{name}/input{position}" for position in range(len(inputs) + 1)]
    for position, dtype in enumerate([*inputs, types_pb2.DT_BOOL]):
        graph.node.add(name=names[position], op="Placeholder").attr["dtype"].type = dtype
    copy = graph.node.add(name=name, op=node.op, input=[*names[:-1], "^" + names[-1]])
    for each in definition.attr:
        copy.attr[each.name].CopyFrom(attr(node, each.name))
    return graph


def _instantiates(definition: Any) -> bool:
    """Whether TensorFlow itself can instantiate the kernel. A GPU-only layout, say, fails."""
    try:
        ImportedGraph(definition, grappler=False).run_all([Run({}, [], [definition.node[-1].name])])
    except RUN_ERRORS as error:
        return _UNFED in str(error)
    return False


def _text(definition: Any) -> str:
    return base64.b64encode(definition.SerializeToString()).decode()
