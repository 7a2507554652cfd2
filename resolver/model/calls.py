"""Finds the function bodies that run, and fills in their attribute placeholders such as `$T`."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from resolver.model.graph import Attr, BrokenReference, Call, Function, Graph, Node
from resolver.model.wire import OverLimit

# The values of `dormant`: the reasons why a node never runs.
UNCALLED = "uncalled"
"""The node is in a function that nothing calls."""
OTHER_DEVICE = "other-device"
"""The node is in a function that is replaced by an implementation for the chosen device."""
UNREACHED = "unreached"
"""The node is at the top level, and the workload does not need it."""
UNREACHED_CALL = "unreached-call"
"""The node is in a function that only unreached nodes call."""
BEFORE_FEED = "before-feed"
"""Only in a `Flow`: the node is unreached, and computes a tensor that the client feeds instead."""

MAX_INSTANCES = 200_000
"""The most function instantiations in one graph."""


class Body(NamedTuple):
    """The nodes of the graph or of one instantiated function."""

    function: str
    nodes: Sequence[Node]
    dormant: str


def bodies(graph: Graph, device: str, idle: Collection[str] | None = None) -> Iterator[Body]:
    """The main graph, each function as it is called, then the functions that never run.

    `idle` names the top-level nodes that a workload leaves out. If it is given, functions that
    nothing calls are omitted.
    """
    walk = _Walk(graph, device)
    yield Body("", graph.nodes, "")
    # A file that is only a library has no caller, so all of it counts.
    roots = (
        walk.calls_in(graph.nodes, idle or ()) if graph.nodes else list(map(Call, graph.functions))
    )
    yield from walk.run(roots, "")
    yield from walk.run(walk.replaced, OTHER_DEVICE)
    if idle is not None:
        yield from walk.run(walk.calls_in(graph.nodes), UNREACHED_CALL)
        return
    uncalled = [name for name in graph.functions if name not in walk.reached]
    called = {call.name for name in uncalled for call in walk.calls_in(graph.functions[name].nodes)}
    for name in sorted(uncalled, key=called.__contains__):
        if name not in walk.reached:
            yield from walk.run([Call(name)], UNCALLED)


def check_calls(graph: Graph, node: Node, function: str) -> None:
    """Raise `BrokenReference` if an attribute of a node names a function that the graph lacks."""
    for call in _calls(tuple(attr for attr in node.attrs if not attr.name.startswith("_"))):
        # A gradient may be that of an op, whose name, unlike a function's, starts with a capital.
        is_op = node.op == "SymbolicGradient" and call.name[:1].isupper()
        if call.name and call.name not in graph.functions and not is_op:
            cause = f"calls the function {call.name!r}, which the graph does not hold"
            raise BrokenReference(node, function, cause)


def reachable_ops(graph: Graph, start: Node) -> set[str]:
    """A node's op, and the ops of all the functions that it may call."""
    names: set[str] = set()
    pending = [start]
    while pending:
        node = pending.pop()
        for name in {node.op, *(call.name for call in _calls(node.attrs))} - names:
            names.add(name)
            pending += graph.functions[name].nodes if name in graph.functions else ()
    return names.difference(graph.functions)


class _Walk:
    def __init__(self, graph: Graph, device: str) -> None:
        self.reached: set[str] = set()
        self.replaced: list[Call] = []
        self._graph = graph
        self._device = device
        self._seen: set[Call] = set()
        self._interfaces: dict[object, list[Function]] = {}
        for function in graph.functions.values():
            if interface := function.attrs.get("api_implements"):
                self._interfaces.setdefault(interface, []).append(function)
        self._placeholders: dict[str, set[str]] = {}

    def calls_in(self, nodes: Sequence[Node], idle: Collection[str] = ()) -> list[Call]:
        functions, calls = self._graph.functions, []
        for node in nodes if functions else ():
            if node.name in idle:
                continue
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
                placeholders = self._placeholders_of(function)
                values = {attr.name: attr for attr in (*function.defaults, *call.attrs)}
                used = {k: values[k] for k in sorted(placeholders & {*values})}
                instance = Call(function.name, tuple(used.values()))
                if instance in self._seen:
                    continue
                self._seen.add(instance)
                self.reached.add(function.name)
                if len(self._seen) > MAX_INSTANCES:
                    raise OverLimit(f"functions are instantiated over {MAX_INSTANCES:,} times")
                nodes = function.nodes
                if placeholders:
                    nodes = [node._replace(attrs=_bind(node.attrs, used)) for node in nodes]
                yield Body(function.name, nodes, dormant)
                pending += self.calls_in(nodes)[::-1]

    def _placeholders_of(self, function: Function) -> set[str]:
        if function.name not in self._placeholders:
            # The reader gives similar nodes the same tuple of attributes.
            distinct = {id(node.attrs): node.attrs for node in function.nodes}
            keys = {key for attrs in distinct.values() for key in _placeholders(attrs)}
            self._placeholders[function.name] = keys
        return self._placeholders[function.name]

    def _choose(self, call: Call) -> list[Function]:
        """The functions that a call may run. Grappler picks the implementation for the device."""
        called = self._graph.functions[call.name]
        variants = self._interfaces.get(called.attrs.get("api_implements"), [])
        alike = [function for function in variants if _role(function) == _role(called)]
        preferred = [f for f in alike if f.attrs.get("api_preferred_device") == self._device]
        # Without Grappler the called function itself runs, unless it is for another device.
        foreign = called.attrs.get("api_preferred_device") not in (None, "", self._device)
        chosen = preferred if foreign and preferred else [called, *preferred]
        names = {function.name for function in chosen}
        self.replaced += [call._replace(name=f.name) for f in variants if f.name not in names]
        return chosen


def _role(function: Function) -> tuple[bool, bool]:
    """Tells an inference function from the forward and backward functions used in training."""
    return "forward_function_name" in function.attrs, "backward_function_name" in function.attrs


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
