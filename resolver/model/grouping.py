"""Groups the nodes of some graphs into needs, and builds their flow."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import reduce

from resolver.dtypes import Value
from resolver.model import dataflow
from resolver.model.calls import UNCALLED, UNREACHED, Body, check_calls
from resolver.model.duplicates import mark_repeated_inputs
from resolver.model.flow import CALL, Flow, Operation
from resolver.model.graph import Attr, Graph, Node, NodeRef
from resolver.model.linking import Junctions, link
from resolver.model.needs import Need

_EXAMPLES = 3
_PIN = r"(?i)(?:^|[/:])(CPU|GPU)(?::|$)"
_Types = tuple[tuple[str, str | tuple[str, ...]], ...]
_Key = tuple[str, _Types, str, str, str]
"""What tells needs apart: op, types, device pin, kernel label, and why the nodes never run."""


class _Group:
    """The nodes of one need."""

    def __init__(self) -> None:
        self.examples: list[NodeRef] = []
        self.count = 0
        self.operations: dict[tuple[Attr, ...], Operation] = {}
        self.in_function = False


_Known = dict[tuple[str, str, int, str, bool], tuple[_Group, Operation, tuple[Attr, ...]]]
"""A cache of the kinds of node seen so far. Similar nodes share one tuple of attributes, which is
slow to hash, so the key holds its `id`. The value keeps the tuple alive, so the `id` is not reused.
"""


class NeedCounter:
    """Accumulates the nodes of any number of graphs."""

    def __init__(self) -> None:
        self.flow = Flow()
        self._groups: dict[_Key, _Group] = defaultdict(_Group)

    def add(
        self,
        path: str,
        graph: Graph,
        bodies: Iterable[Body],
        idle: Collection[str],
        fed: Collection[str],
        *,
        whole: bool,
    ) -> set[str]:
        """Count the nodes in a graph's bodies, and return the ops that run.

        `idle` and `fed` name top-level nodes. If the graph is `whole`, it must hold every function
        that it calls.
        """
        junctions = Junctions(self.flow, graph)
        known: _Known = {}
        running: set[str] = set()

        def count(body: Body, node: Node) -> Operation:
            name, op, _, device, attrs = node
            dormant = UNREACHED if name in idle and not body.function else body.dormant
            key = (op, device, id(attrs), dormant, not body.function)
            if (found := known.get(key)) is None:
                if whole and not dormant:
                    check_calls(graph, node, body.function)
                example = NodeRef(path, name, body.function)
                is_call = op in graph.functions
                group, operation = (
                    (_Group(), CALL) if is_call else self._classify(node, example, dormant)
                )
                found = known[key] = group, operation, attrs
                if not operation.dormant:
                    running.add(operation.op)
            group, operation, _ = found
            group.count += 1
            if len(group.examples) < _EXAMPLES:
                group.examples.append(NodeRef(path, name, body.function))
            return operation

        for body in bodies:
            operations = [count(body, node) for node in body.nodes]
            # Shape inference enters every function that is called, even if the call never runs.
            if body.dormant != UNCALLED:
                link(body, operations, junctions, () if body.function else fed)
        return running

    def _classify(self, node: Node, example: NodeRef, dormant: str) -> tuple[_Group, Operation]:
        types, label, literal = [], "", None
        settings: dict[str, Value] = {}
        for name, kind, value, _, tensor in node.attrs:
            if name == "_kernel":
                label = str(value or "")
            elif kind == "type" and isinstance(value, str | tuple):
                types += [] if name.startswith("_") else [(name, value)]
            elif kind in ("placeholder", "tensor"):
                settings[name], literal = None, tensor or literal
            elif value is not None or not name.startswith("_"):
                settings[name] = value
        pinned = node.device and re.search(_PIN, node.device)
        pin = pinned[1].upper() if pinned else ""
        group = self._groups[node.op, tuple(types), pin, label, dormant]
        group.in_function = group.in_function or bool(example.function)
        # Attributes with an underscore, such as inferred shapes, do not keep duplicates apart.
        attrs = tuple(a for a in node.attrs if a.name in settings or not a.name.startswith("_"))
        if (operation := group.operations.get(attrs)) is None:
            operation = Operation(node.op, dict(types), settings, example, pin, dormant, literal)
            group.operations[attrs] = operation
        return group, operation

    def needs(self) -> tuple[Need, ...]:
        """The needs, sorted. Call it once, when every graph has been added."""
        constants = dataflow.constant_operations(self.flow)
        mark_repeated_inputs(self.flow)
        dataflow.mark_sources_of_feeds(self.flow)
        keys = sorted(self._groups, key=lambda key: (key[0], repr(key)))
        return tuple(_need(key, self._groups[key], constants) for key in keys)


def _need(key: _Key, group: _Group, constants: Mapping[Operation, dataflow.Ops]) -> Need:
    op, types, pin, label, dormant = key
    variants = {tuple(each.settings.items()): each.settings for each in group.operations.values()}
    through = map(constants.get, group.operations.values())
    return Need(
        op=op,
        types=dict(types),
        device=pin,
        label=label,
        examples=tuple(group.examples),
        count=group.count,
        variants=tuple(variants.values()),
        constant_through=None if group.in_function else reduce(dataflow.merged, through),
        dormant=dormant,
    )
