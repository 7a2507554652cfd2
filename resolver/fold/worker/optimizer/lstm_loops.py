"""Recognises the `While` loop of Keras's LSTM by what it computes."""

from __future__ import annotations

from typing import Any, NamedTuple

from resolver.fold.worker.body import Tensor
from resolver.fold.worker.optimizer.cleanup import clean_up
from resolver.fold.worker.optimizer.draft import Draft
from resolver.fold.worker.optimizer.functions import Opened, can_open, open_function
from resolver.fold.worker.optimizer.patterns import Op, match
from resolver.fold.worker.purity import has_effect


class Loop(NamedTuple):
    """The position of each value among the loop's inputs, and so among its outputs."""

    time: int
    steps: int
    inputs: int
    outputs: int
    h: int
    c: int
    kernel: int
    recurrent: int
    bias: int
    keeps_every_step: bool
    """If not, each step overwrites the first item of `outputs`."""


def _product(left: Op | str, right: str) -> Op:
    return Op("MatMul", left, right, transpose_a=False, transpose_b=False)


_X = Op("TensorListGetItem", "inputs", "time", None)
_SUMS = Op("BiasAdd", Op("AddV2", _product(_X, "kernel"), _product("h", "recurrent")), "bias")
_I, _F, _G, _O = (
    Op(activation, Op("Split", 1, _SUMS, output=gate, num_split=4))
    for gate, activation in enumerate(("Sigmoid", "Sigmoid", "Tanh", "Sigmoid"))
)
_C = Op("AddV2", Op("Mul", _F, "c"), Op("Mul", _I, _G))
_H = Op("Mul", _O, Op("Tanh", _C))
_NEXT: dict[str, Op | str] = {
    "c": _C,
    "time": Op("AddV2", "time", 1),
    **{name: name for name in ("steps", "inputs", "kernel", "recurrent", "bias")},
}


def recognised(draft: Draft, node: Any) -> Loop | None:
    """The roles of a node's inputs, if it is a loop that does the steps of an LSTM."""
    if node.op not in ("While", "StatelessWhile"):
        return None
    body = _opened(draft, node.attr["body"].func.name)
    condition = body and _opened(draft, node.attr["cond"].func.name)
    if not body or not condition:
        return None
    results = [body.draft.nodes[name].input[0] for name in body.results]
    arguments = [Tensor(name, 0) for name in body.arguments]
    bounds: dict[str, Tensor] = {}
    test = condition.draft.nodes[condition.results[0]].input[0]
    if not match(condition.draft, Op("Less", "time", "steps"), test, bounds):
        return None
    if any(tensor.node not in condition.arguments for tensor in bounds.values()):
        return None
    known = {x: arguments[condition.arguments.index(tensor.node)] for x, tensor in bounds.items()}

    def find(name: str, pattern: Op) -> bool:
        """Look for the variable `name`, whose next value is `pattern`."""
        for position, result in enumerate(results):
            names = {**known, name: arguments[position]}
            if match(body.draft, pattern, result, names):
                known.update(names)
                return True
        return False

    if not find("h", _H):
        return None
    keeps_every_step = find("outputs", Op("TensorListSetItem", "outputs", "time", _H))
    if not keeps_every_step and not find("outputs", Op("TensorListSetItem", "outputs", 0, _H)):
        return None
    if not set(known.values()) <= set(arguments):
        return None
    places = {name: arguments.index(tensor) for name, tensor in known.items()}
    if not all(match(body.draft, _NEXT[x], results[places[x]], known) for x in _NEXT):
        return None
    return Loop(keeps_every_step=keeps_every_step, **places)


def _opened(draft: Draft, name: str) -> Opened | None:
    """A function without its identities. None if it has an effect."""
    library = draft.graph.library
    function = next((each for each in library.function if each.signature.name == name), None)
    if function is None or not can_open(function, library):
        return None
    if any(has_effect(node, library) for node in function.node_def):
        return None
    opened = open_function(draft.graph, function)
    clean_up(opened.draft)
    return opened
