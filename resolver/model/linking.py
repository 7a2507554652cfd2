"""Adds a graph's bodies to a flow: resolves input names to steps, and connects function calls."""

from collections.abc import Collection, Hashable, Sequence
from functools import cache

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
        self._steps: dict[Hashable, int] = {}

    def step(self, key: Hashable, *sources: int) -> int:
        """The `EITHER` step for a key, created if need be, with `sources` added to its operands."""
        if key not in self._steps:
            self._steps[key] = self.flow.add(EITHER, ())
        self.flow.operands[self._steps[key]] += sources
        return self._steps[key]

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
    """Add a step for each node of a body. `fed` are the nodes whose outputs a client may feed."""
    _Linker(body, junctions, fed).link(operations)


class _Linker:
    def __init__(self, body: Body, junctions: Junctions, fed: Collection[str]) -> None:
        self._body, self._junctions, self._fed = body, junctions, fed
        self._flow, self._functions = junctions.flow, junctions.graph.functions
        self._start = len(self._flow.operations)
        self._positions = {node.name: position for position, node in enumerate(body.nodes)}
        self._resolved: dict[str, int] = {}

    def link(self, operations: Sequence[Operation]) -> None:
        nodes, function = self._body.nodes, self._functions.get(self._body.function)
        for operation in operations:
            self._flow.add(operation, ())
        for position, name in enumerate(function.arguments if function else ()):
            # A function is not always inlined, and then nothing is known of its arguments.
            step = self._junctions.argument(self._body.function, position, UNKNOWN_STEP)
            self._resolved[name] = step
        for step, node in enumerate(nodes, self._start):
            for reference in node.inputs:
                if reference not in self._resolved:
                    self._check_input(node, reference)
                if not reference.startswith("^"):
                    self._flow.operands[step].append(self._source(reference))
            if node.op == "IdentityN" or node.op in _INLINED or node.op in self._functions:
                self._forward(node, step)
        for position, reference in enumerate(function.results.values() if function else ()):
            self._junctions.result(self._body.function, position, self._source(reference))

    def _check_input(self, node: Node, reference: str) -> None:
        if node_name(reference) not in self._positions and self._must_name_a_node(reference):
            cause = f"reads {reference!r}, which names no node"
            raise BrokenReference(node, self._body.function, cause)

    def _must_name_a_node(self, reference: str) -> bool:
        # TensorFlow looks into a function only when it is called. There, only `node:output:0`
        # cannot be an argument.
        return not self._body.dormant and (not self._body.function or reference.count(":") == 2)

    def _source(self, reference: str) -> int:
        """The step that gives `node`, `node:1` or, in a function, `node:output:1`."""
        if reference not in self._resolved:
            name, *suffix = reference.split(":")
            position = self._positions.get(name)
            step = UNKNOWN_STEP if position is None else self._output(position, suffix)
            if name in self._fed:
                self._flow.fed.append(step)
                step = self._flow.add(EITHER, (UNKNOWN_STEP, step))
            self._resolved[reference] = step
        return self._resolved[reference]

    def _output(self, position: int, suffix: Sequence[str]) -> int:
        node, step = self._body.nodes[position], self._start + position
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
        if node.op not in _INLINED:
            return [node.op] if node.op in self._functions else []
        called = (call.name for attr in node.attrs for call in attr.functions)
        return [name for name in called if name in self._functions]


@cache
def _port(number: int) -> Operation:
    """An output other than a node's first: it has the same producer, but is a distinct tensor."""
    return Operation(EITHER.op, {}, {"port": number})
