"""From nodes to their distinct needs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from resolver.dtypes import Value
from resolver.errors import InputError
from resolver.model import calls, dataflow
from resolver.model.graph import Graph, Node
from resolver.model.needs import ModelInfo, Need, Needs, NodeRef
from resolver.model.reader import read_model
from resolver.model.wire import OverLimit
from resolver.system.files import StrPath

_EXAMPLES = 3
_PIN = re.compile(r"(?:^|[/:])(CPU|GPU)(?::|$)", re.I)
_Types = tuple[tuple[str, str | tuple[str, ...]], ...]


@dataclass
class _Tally:
    examples: list[NodeRef] = field(default_factory=list)
    count: int = 0
    variants: dict[tuple[tuple[str, Value], ...], None] = field(default_factory=dict)
    fed_by: set[str] = field(default_factory=set)
    fills: set[Value] = field(default_factory=set)
    repeats_input: bool = False
    constant_through: set[str] | None = field(default_factory=set)


def read_needs(paths: Iterable[StrPath] | StrPath, device: str = "cpu") -> Needs:
    """What some models need on a device, `cpu` or `gpu`. Weights are never loaded."""
    if device.upper() not in ("CPU", "GPU"):
        raise InputError(f"unknown device {device!r}", "Use cpu or gpu.")
    collector = _Collector(device.upper())
    models, notes = [], []
    listed = paths if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    for path in dict.fromkeys(map(str, listed)):
        kind, graphs = read_model(path)
        try:
            for graph in graphs:
                collector.add(path, graph)
                notes += [f"{path}: {note}" for note in graph.notes]
        except (OverLimit, RecursionError) as error:
            raise InputError(
                f"{path}: over a limit: its functions call each other without end ({error})",
                "Check that this is the model you meant.",
            ) from error
        producer = max(graph.producer for graph in graphs)
        models.append(ModelInfo(path, kind, producer, graphs[0].tensorflow_version))
    return Needs(tuple(models), collector.needs(), device.upper(), tuple(notes))


class _Collector:
    def __init__(self, device: str) -> None:
        self._device = device
        self._tallies: dict[tuple[str, _Types, str, str, str], _Tally] = {}

    def add(self, path: str, graph: Graph) -> None:
        for function, nodes, dormant in calls.bodies(graph, self._device):
            # The reader gives like nodes one tuple of attributes, which is slow to hash.
            tallies: dict[tuple[str, str, int], _Tally] = {}
            for node, producers, constant in dataflow.trace(nodes):
                if node.op in graph.functions:
                    continue
                key = (node.op, node.device, id(node.attrs))
                if (tally := tallies.get(key)) is None:
                    tally = tallies[key] = self._tally(node, dormant)
                tally.count += 1
                if tally.count <= _EXAMPLES:
                    tally.examples.append(NodeRef(path, node.name, function))
                for producer in producers:
                    tally.fed_by.add(producer.op)
                    if producer.op in dataflow.CONSTANTS:
                        tally.fills.update(a.value for a in producer.attrs if a.kind == "tensor")
                if len(node.inputs) == 2 and not tally.repeats_input:
                    first, second = node.inputs
                    tally.repeats_input = first.removesuffix(":0") == second.removesuffix(":0")
                if constant is None or function:
                    tally.constant_through = None
                elif tally.constant_through is not None:
                    tally.constant_through |= constant

    def _tally(self, node: Node, dormant: str) -> _Tally:
        types, label = [], ""
        settings: list[tuple[str, Value]] = []
        for name, kind, value, _ in node.attrs:
            if name == "_kernel":
                label = str(value or "")
            elif kind == "type" and isinstance(value, str | tuple):
                types += [] if name.startswith("_") else [(name, value)]
            elif kind in ("placeholder", "tensor"):
                settings.append((name, None))
            elif value is not None or not name.startswith("_"):
                settings.append((name, value))
        pin = _PIN.search(node.device)
        key = (node.op, tuple(types), pin[1].upper() if pin else "", label, dormant)
        tally = self._tallies.setdefault(key, _Tally())
        tally.variants[tuple(settings)] = None
        return tally

    def needs(self) -> tuple[Need, ...]:
        return tuple(
            Need(
                op=op,
                types=dict(types),
                device=pin,
                label=label,
                examples=tuple(tally.examples),
                count=tally.count,
                variants=tuple(map(dict, tally.variants)),
                fed_by=frozenset(tally.fed_by),
                fills=frozenset(value for value in (0, 1) if value in tally.fills),
                repeats_input=tally.repeats_input,
                constant_through=None
                if tally.constant_through is None
                else frozenset(tally.constant_through),
                dormant=dormant,
            )
            for (op, types, pin, label, dormant), tally in sorted(
                self._tallies.items(), key=lambda item: (item[0][0], repr(item[0]))
            )
        )
