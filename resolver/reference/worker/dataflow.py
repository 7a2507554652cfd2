"""Following a tensor of a GraphDef to its readers and back to its source, through functions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow

from resolver.reference.worker.graphdefs import CALLS, attr

# For each op that calls functions: the attributes that name them, and how many of its inputs come
# before their arguments.
_CALLS = {
    **dict.fromkeys((*CALLS, "BatchFunction"), (("f",), 0)),
    **dict.fromkeys(("If", "StatelessIf"), (("then_branch", "else_branch"), 1)),
    **dict.fromkeys(("Case", "StatelessCase"), (("branches",), 1)),
    **dict.fromkeys(("While", "StatelessWhile"), (("body",), 0)),
}
_FORWARDING = (
    "Identity",
    "ReadVariableOp",
    "Enter",
    "Switch",
    "StopGradient",
    "Cast",
    "Dequantize",
)
_MAX_CALL_DEPTH = 30


class Body:
    """The top level of a graph, or a function as one node calls it."""

    def __init__(
        self,
        nodes: Sequence[Any],
        functions: Mapping[str, Any],
        function: Any = None,
        call: Use | None = None,
    ) -> None:
        """`call` is the calling node, at the position of the function's first argument."""
        self.call, self._functions = call, functions
        self.depth: int = call.body.depth + 1 if call else 0
        self.nodes = {node.name: node for node in nodes}
        self.arguments = [each.name for each in function.signature.input_arg] if function else []
        outputs = function.signature.output_arg if function else ()
        self.results = [self.tensor(function.ret[each.name]) for each in outputs]
        self.uses: dict[Tensor, list[Use]] = defaultdict(list)
        for node in nodes:
            for position, reference in enumerate(node.input):
                if not reference.startswith("^"):
                    self.uses[self.tensor(reference)].append(Use(self, node.name, position))
        self._callees: dict[str, list[Body]] = {}

    @classmethod
    def of(cls, graph: Any) -> Body:
        return cls(graph.node, {each.signature.name: each for each in graph.library.function})

    def tensor(self, reference: str) -> Tensor:
        """The tensor for `node`, `node:1` or, in a function, `node:output:1`."""
        name, *suffix = reference.split(":")
        return Tensor(self, name, int(suffix[-1]) if suffix and suffix[-1].isdecimal() else 0)

    def callees(self, name: str) -> list[Body]:
        """The bodies of the functions that a node calls."""
        if name not in self._callees:
            node = self.nodes[name]
            keys, first = _CALLS.get(node.op, ((), 0))
            attrs = [node.attr[key] for key in keys if key in node.attr]
            names = [node.op, *(f.name for each in attrs for f in (each.func, *each.list.func))]
            self._callees[name] = [
                Body(function.node_def, self._functions, function, Use(self, name, first))
                for function in map(self._functions.get, names)
                if function and self.depth < _MAX_CALL_DEPTH
            ]
        return self._callees[name]


class Use(NamedTuple):
    """One input of a node."""

    body: Body
    name: str
    position: int

    @property
    def node(self) -> Any:
        return self.body.nodes[self.name]

    def operand(self, position: int) -> Tensor:
        inputs = self.node.input
        return self.body.tensor(inputs[position] if position < len(inputs) else "")

    def output(self, port: int = 0) -> Tensor:
        return Tensor(self.body, self.name, port)

    def attr(self, name: str) -> Any:
        return attr(self.node, name)


class Tensor(NamedTuple):
    body: Body
    name: str
    """A node, or an argument of the function."""
    port: int

    def uses(self) -> Iterator[Use]:
        """The nodes that read this tensor, following it into and out of function calls."""
        seen, pending = {self}, [self]
        for tensor in pending:
            body, same = tensor.body, []
            for use in body.uses.get(tensor, ()):
                callees = body.callees(use.name)
                for callee in callees:
                    position = use.position - (callee.call.position if callee.call else 0)
                    if 0 <= position < len(callee.arguments):
                        same.append(callee.tensor(callee.arguments[position]))
                    else:
                        yield use
                if use.node.op == "IdentityN":
                    same.append(use.output(use.position))
                elif not callees:
                    yield use
            call = body.call
            if call:
                same += [call.output(at) for at, each in enumerate(body.results) if each == tensor]
            pending += [each for each in same if each not in seen]
            seen.update(same)

    def source(self) -> Use | None:
        """The node that holds the tensor's value, such as a constant or a variable."""
        tensor, seen = self, set()
        while tensor not in seen:
            seen.add(tensor)
            body, call = tensor.body, tensor.body.call
            if call and tensor.name in body.arguments:
                tensor = call.operand(call.position + body.arguments.index(tensor.name))
            elif tensor.name in body.nodes:
                source = Use(body, tensor.name, 0)
                op = source.node.op
                if op not in _FORWARDING and not op.startswith("FakeQuant"):
                    return source
                tensor = source.operand(0)
        return None

    def sizes(self) -> list[int] | None:
        """The shape of a constant or a variable."""
        source = self.source()
        if source and source.node.op == "Const":
            return [dim.size for dim in source.attr("value").tensor.tensor_shape.dim]
        if source and source.node.op in ("VarHandleOp", "Variable", "VariableV2"):
            return [dim.size for dim in source.attr("shape").shape.dim] or None
        return None

    def values(self) -> list[Any] | None:
        """The elements of a constant."""
        source = self.source()
        if source and source.node.op == "Const":
            return list(tensorflow.make_ndarray(source.attr("value").tensor).flat)
        return None
