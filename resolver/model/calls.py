"""Which function bodies run, and with which values for their placeholders."""

from collections.abc import Iterator
from typing import NamedTuple

from resolver.model.graph import Attr, Call, Function, Graph, Node
from resolver.model.wire import OverLimit

UNCALLED = "uncalled"
OTHER_DEVICE = "other-device"
MAX_INSTANCES = 200_000
"""The most function instantiations in one graph."""


class Body(NamedTuple):
    """The nodes of the graph or of one instantiated function."""

    function: str
    nodes: list[Node]
    dormant: str


def bodies(graph: Graph, device: str) -> Iterator[Body]:
    """The main graph, each function as it is called, then the functions that never run."""
    walk = _Walk(graph, device)
    yield Body("", graph.nodes, "")
    # A file that is only a library has no caller, so all of it counts.
    roots = walk.calls_in(graph.nodes) if graph.nodes else list(map(Call, graph.functions))
    yield from walk.run(roots, "")
    yield from walk.run(walk.passed_over, OTHER_DEVICE)
    uncalled = [name for name in graph.functions if name not in walk.reached]
    called = {call.name for name in uncalled for call in walk.calls_in(graph.functions[name].nodes)}
    for name in sorted(uncalled, key=called.__contains__):
        if name not in walk.reached:
            yield from walk.run([Call(name)], UNCALLED)


class _Walk:
    def __init__(self, graph: Graph, device: str) -> None:
        self.reached: set[str] = set()
        self.passed_over: list[Call] = []
        self._graph = graph
        self._device = device
        self._seen: set[Call] = set()
        self._interfaces: dict[object, list[Function]] = {}
        for function in graph.functions.values():
            if interface := function.attrs.get("api_implements"):
                self._interfaces.setdefault(interface, []).append(function)
        self._placeholders = {
            name: {key for node in function.nodes for key in _placeholders(node.attrs)}
            for name, function in graph.functions.items()
        }

    def calls_in(self, nodes: list[Node]) -> list[Call]:
        functions, calls = self._graph.functions, []
        for node in nodes if functions else ():
            if node.op in functions:
                calls.append(Call(node.op, node.attrs))
            for call in _calls(node.attrs):
                calls.append(call)
                if node.op == "SymbolicGradient" and call.name in self._graph.gradients:
                    calls.append(call._replace(name=self._graph.gradients[call.name]))
        return [call for call in calls if call.name in functions]

    def run(self, calls: list[Call], dormant: str) -> Iterator[Body]:
        pending = calls[::-1]
        while pending:
            call = pending.pop()
            for function in [self._graph.functions[call.name]] if dormant else self._choose(call):
                values = {attr.name: attr for attr in (*function.defaults, *call.attrs)}
                used = {k: values[k] for k in sorted(self._placeholders[function.name] & {*values})}
                instance = Call(function.name, tuple(used.values()))
                if instance in self._seen:
                    continue
                self._seen.add(instance)
                self.reached.add(function.name)
                if len(self._seen) > MAX_INSTANCES:
                    raise OverLimit(f"functions are instantiated over {MAX_INSTANCES:,} times")
                nodes = function.nodes
                if self._placeholders[function.name]:
                    nodes = [node._replace(attrs=_bind(node.attrs, used)) for node in nodes]
                yield Body(function.name, nodes, dormant)
                pending += self.calls_in(nodes)[::-1]

    def _choose(self, call: Call) -> list[Function]:
        """What may run for a call. Grappler swaps in the implementation that suits the device."""
        called = self._graph.functions[call.name]
        rivals = self._interfaces.get(called.attrs.get("api_implements"), [])
        preferred = [f for f in rivals if f.attrs.get("api_preferred_device") == self._device]
        # The called one also runs, where Grappler is off, unless it is for another device.
        foreign = called.attrs.get("api_preferred_device") not in (None, "", self._device)
        chosen = preferred if foreign and preferred else [called, *preferred]
        names = {function.name for function in chosen}
        self.passed_over += [call._replace(name=f.name) for f in rivals if f.name not in names]
        return chosen


def _calls(attrs: tuple[Attr, ...]) -> Iterator[Call]:
    for attr in attrs:
        for call in attr.functions:
            yield call
            yield from _calls(call.attrs)


def _placeholders(attrs: tuple[Attr, ...]) -> Iterator[str]:
    for attr in attrs:
        if attr.kind == "placeholder":
            yield str(attr.value)
        for call in attr.functions:
            yield from _placeholders(call.attrs)


def _bind(attrs: tuple[Attr, ...], values: dict[str, Attr]) -> tuple[Attr, ...]:
    return tuple(
        values.get(str(attr.value), attr)._replace(name=attr.name)
        if attr.kind == "placeholder"
        else attr._replace(
            functions=tuple(Call(call.name, _bind(call.attrs, values)) for call in attr.functions)
        )
        for attr in attrs
    )
