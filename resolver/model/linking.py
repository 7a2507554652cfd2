"""Joining the bodies of a graph into a flow: names become steps, and calls are seen through."""

from collections.abc import Collection, Hashable, Sequence
from functools import cache
from itertools import count
from operator import attrgetter

from resolver.model.calls import Body
from resolver.model.flow import EITHER, UNKNOWN_STEP, Flow, Operation
from resolver.model.graph import BrokenReference, Graph, Node, node_name

# The ops whose functions Grappler inlines, and how many inputs precede the functions' arguments.
_INLINED = {
    **dict.fromkeys(("PartitionedCall", "StatefulPartitionedCall"), 0),
    **dict.fromkeys(("If", "StatelessIf", "Case", "StatelessCase"), 1),
}


class Junctions:
    """The steps of one graph at which tensors meet: arguments and results of functions."""

    def __init__(self, flow: Flow, graph: Graph) -> None:
        self.flow = flow
        self.graph = graph
        self._steps: dict[Hashable, tuple[int, list[int]]] = {}

    def step(self, key: Hashable, *sources: int) -> int:
        """The step for a key, which may give any of these sources as well as the earlier ones."""
        if key not in self._steps:
            operands: list[int] = []
            self._steps[key] = self.flow.add(EITHER, operands), operands
        step, operands = self._steps[key]
        operands += sources
        return step

    def argument(self, function: str, position: int, *sources: int) -> int:
        return self.step((self._interface(function), "argument", position), *sources)

    def result(self, function: str, position: int, *sources: int) -> int:
        return self.step((self._interface(function), "result", position), *sources)

    def _interface(self, function: str) -> object:
        # Any implementation of an interface may answer a call to another.
        return self.graph.functions[function].attrs.get("api_implements") or function


def link(
    body: Body, operations: Sequence[Operation], junctions: Junctions, fed: Collection[str] = ()
) -> None:
    """Add a step for each node of a body. `fed` are the nodes whose outputs a client may give."""
    _Linker(body, junctions, fed).link(operations)


class _Linker:
    def __init__(self, body: Body, junctions: Junctions, fed: Collection[str]) -> None:
        self._body, self._junctions, self._fed = body, junctions, fed
        self._flow, self._functions = junctions.flow, junctions.graph.functions
        self._start = len(self._flow.operations)
        self._plain = dict(zip(map(attrgetter("name"), body.nodes), count(self._start)))
        """The step of each node whose bare name, as most references are, needs no closer look."""
        forwarding_ops = {"IdentityN", *_INLINED, *self._functions}
        self._forwarders = [node for node in body.nodes if node.op in forwarding_ops]
        special = {*fed, *(node.name for node in self._forwarders)}
        self._special = {name: self._plain.pop(name) for name in special if name in self._plain}
        self._resolved: dict[str, int] = {}

    def link(self, operations: Sequence[Operation]) -> None:
        self._flow.operations += operations
        self._flow.operands += [()] * len(operations)
        function = self._functions.get(self._body.function)
        for position, name in enumerate(function.arguments if function else ()):
            # A function is not always inlined, and then nothing is known of its arguments.
            step = self._junctions.argument(self._body.function, position, UNKNOWN_STEP)
            self._resolved[name] = step
        operands, plain = self._flow.operands, self._plain.__getitem__
        for step, node in enumerate(self._body.nodes, self._start):
            try:
                operands[step] = tuple(map(plain, node.inputs))
            except KeyError:
                operands[step] = self._operands(node)
        for node in self._forwarders:
            self._forward(node, self._special[node.name])
        for position, reference in enumerate(function.results.values() if function else ()):
            self._junctions.result(self._body.function, position, self._source(reference))

    def _step_of(self, name: str) -> int | None:
        return self._plain.get(name) or self._special.get(name)

    def _operands(self, node: Node) -> tuple[int, ...]:
        for reference in node.inputs:
            if not self._step_of(node_name(reference)) and self._must_name_a_node(reference):
                cause = f"reads {reference!r}, which names no node"
                raise BrokenReference(node, self._body.function, cause)
        return tuple(self._source(each) for each in node.inputs if not each.startswith("^"))

    def _must_name_a_node(self, reference: str) -> bool:
        # TensorFlow looks into a function only when it is called. There, only `node:output:0`
        # cannot be an argument.
        return not self._body.dormant and (not self._body.function or reference.count(":") == 2)

    def _source(self, reference: str) -> int:
        """The step that gives `node`, `node:1` or, in a function, `node:output:1`."""
        if reference not in self._resolved:
            name, *suffix = reference.split(":")
            node_step = self._step_of(name)
            step = self._output(node_step, suffix) if node_step else UNKNOWN_STEP
            if name in self._fed:
                step = self._flow.add(EITHER, (UNKNOWN_STEP, step))
            self._resolved[reference] = step
        return self._resolved[reference]

    def _output(self, step: int, suffix: Sequence[str]) -> int:
        node = self._body.nodes[step - self._start]
        port = int(suffix[-1][:9]) if suffix and suffix[-1].isdecimal() else 0
        if node.op in self._functions and suffix[1:]:
            outputs = list(self._functions[node.op].results)
            port = outputs.index(suffix[0]) if suffix[0] in outputs else port
        if callees := self._callees(node):
            results = [self._junctions.result(callee, port) for callee in callees]
            return self._flow.add(EITHER, (UNKNOWN_STEP, *results))
        if node.op == "IdentityN":
            return self._junctions.step((step, port))
        return self._flow.add(_port(port), (step,)) if port else step

    def _forward(self, node: Node, step: int) -> None:
        operands = self._flow.operands[step][_INLINED.get(node.op, 0) :]
        callees = self._callees(node)
        for position, operand in enumerate(operands):
            if node.op == "IdentityN":
                self._junctions.step((step, position), operand)
            for callee in callees:
                self._junctions.argument(callee, position, operand)

    def _callees(self, node: Node) -> list[str]:
        """The functions whose bodies may take the place of a node."""
        called = [call.name for attr in node.attrs for call in attr.functions]
        names = called if node.op in _INLINED else [node.op]
        return [name for name in names if name in self._functions]


@cache
def _port(number: int) -> Operation:
    """A later output of a node: like the node's first in all but that it is another tensor."""
    return Operation(EITHER.op, {}, {"port": number})
