"""Choosing which computed nodes become constants, and putting the constants in."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from tensorflow.core.framework import node_def_pb2

from resolver.fold.worker.body import Body, Tensor, control_inputs, drop_uncalled, unique_name
from resolver.fold.worker.constants import Constants
from resolver.reference.worker.graphdefs import called_functions, producer


@dataclass
class Outcome:
    """What folding did to one body."""

    folded: int = 0
    growth: int = 0
    """Bytes of constants added, less those of the constants that they replace."""
    left: dict[str, str] = field(default_factory=dict)
    """The constant nodes that were not folded, each with the reason."""
    folded_inputs: set[str] = field(default_factory=set)
    """The nodes whose values went into new constants, which a feed of them would not change."""
    quantized: int = 0
    """How many layers and lookups got int8 weights."""

    def add(self, other: Outcome, prefix: str = "") -> None:
        self.folded += other.folded
        self.growth += other.growth
        self.left.update({prefix + name: reason for name, reason in other.left.items()})


def roots_of(body: Body, request: dict[str, Any]) -> set[str]:
    """The nodes that must stay, under their names."""
    sinks = body.sinks()
    roots = {*(request["fetch"] or sinks), *request["keep"], *request["feed"]}
    # A constant that nothing reads is there for clients to read, as is DeepSpeech's metadata.
    roots.update(name for name in sinks if body.nodes[name].op == "Const")
    for name, node in body.nodes.items():
        if node.op.startswith("Placeholder") or name.startswith("metadata"):
            roots.add(name)
    return roots


def fold_graph(graph: Any, roots: set[str], fed: set[str], max_growth: int) -> Outcome:
    """Fold the top level, and then each function that it still calls."""
    top = Body(graph)
    original_names = set(top.nodes)
    total = fold_body(top, roots, fed, max_growth)
    top.rename_inner(total.folded_inputs, original_names)
    for function in called_functions(graph.node, graph.library):
        body = Body(graph, function)
        # What a function neither returns nor reads may still be there for its effect.
        effects = set(body.sinks()) - {tensor.node for tensor in body.returned()}
        effects.update(function.control_ret.values())
        outcome = fold_body(body, effects, set(), max_growth - total.growth)
        total.add(outcome, f"{function.signature.name}/")
    drop_uncalled(graph)
    return total


def fold_body(body: Body, roots: set[str], fed: set[str], max_growth: int) -> Outcome:
    """Fold what fits in `max_growth` bytes, and keep only what `roots` then need."""
    body.retain(body.ancestry(roots | {name for name, _ in body.returned()}))
    constants = Constants(body, roots, fed)
    outcome = Outcome(left=dict(constants.failures))
    named = roots | {producer(edge) for node in body.messages for edge in control_inputs(node)}
    foldable = set(constants.order)
    for name in named & foldable:
        if body.nodes[name].op != "Const" and len(constants.outputs(name)) > 1:
            foldable.remove(name)
            outcome.left[name] = "it must keep its name, and has several outputs"

    sizes: dict[Tensor, int] = {}
    while True:
        wanted = _frontier(body, foldable, named)
        sizes.update({tensor: _size(constants, *tensor) for tensor in wanted - sizes.keys()})
        growths = _growths(constants, foldable, wanted, sizes)
        outcome.growth = round(sum(growths.values()))
        if not growths or outcome.growth <= max_growth:
            break
        worst = max(sorted(growths), key=growths.__getitem__)
        foldable.remove(worst)
        outcome.left[worst] = f"its value would add {round(growths[worst]):,} bytes to the file"

    outcome.folded = sum(body.nodes[name].op != "Const" for name in foldable)
    computed = {name for name, _ in wanted}
    for name in reversed(constants.order):
        if name in computed or name in outcome.folded_inputs:
            outcome.folded_inputs.update(source for source, _ in body.reads(body.nodes[name]))
    _replace(constants, foldable, wanted)
    body.retain(body.ancestry(roots | {name for name, _ in body.returned()}))
    return outcome


def _frontier(body: Body, foldable: set[str], named: set[str]) -> set[Tensor]:
    """The foldable tensors that a client or a remaining node reads. They become constants."""
    seen = {*body.returned(), *(Tensor(name, 0) for name in named)}
    for name, node in body.nodes.items():
        if name not in foldable:
            seen.update(body.reads(node))
    return {tensor for tensor in seen if tensor.node in foldable}


def _size(constants: Constants, name: str, position: int) -> int:
    if constants.body.nodes[name].op == "Const":
        return constants.body.size(name)
    return int(constants.outputs(name)[position].proto().ByteSize())


def _growths(
    constants: Constants, foldable: set[str], wanted: set[Tensor], sizes: dict[Tensor, int]
) -> dict[str, float]:
    """What each new constant adds to the file.

    An old constant that nothing needs any more is credited, in equal shares, to what read it.
    """
    body = constants.body
    order = [name for name in constants.order if name in foldable]
    sources = {name: {source for source, _ in body.reads(body.nodes[name])} for name in order}
    growths = {name: 0.0 for name, _ in wanted}
    shares = Counter(growths.keys())
    for name in reversed(order):
        if shares[name]:
            shares.update(sources[name])
    credit: dict[str, float] = {}
    for name in order:
        if body.nodes[name].op == "Const":
            total = 0.0 if name in growths else _size(constants, name, 0)
        else:
            total = sum(credit.get(source, 0.0) for source in sources[name])
        credit[name] = total / (shares[name] or 1)
    for tensor in wanted:
        growths[tensor.node] += sizes[tensor]
    return {
        name: size - credit[name]
        for name, size in growths.items()
        if body.nodes[name].op != "Const"
    }


def _replace(constants: Constants, foldable: set[str], wanted: set[Tensor]) -> None:
    body = constants.body
    # A constant inherits the control inputs of the nodes it replaces. That keeps it in its loop
    # or its branch, which graphs express by control edges.
    waits: dict[str, set[str]] = {}
    for name in constants.order:
        if name in foldable:
            node = body.nodes[name]
            waits[name] = set(control_inputs(node))
            for source, _ in body.reads(node):
                waits[name] |= waits[source] if source in foldable else {"^" + source}

    taken = set(body.nodes)
    if body.function is not None:
        taken.update(argument.name for argument in body.function.signature.input_arg)
    new: dict[Tensor, Any] = {}
    for name, position in sorted(wanted):
        if body.nodes[name].op != "Const":
            value = constants.outputs(name)[position]
            node = new[Tensor(name, position)] = node_def_pb2.NodeDef(
                name=unique_name(f"{name}/output_{position}", taken) if position else name,
                op="Const",
                input=sorted(waits[name]),
                device=body.nodes[name].device,
            )
            taken.add(node.name)
            body.store(node, value)

    def renamed(reference: str) -> str:
        node = None if reference.startswith("^") else new.get(body.tensor(reference))
        suffix = "" if body.function is None else ":output:0"
        return reference if node is None else node.name + suffix

    for node in body.messages:
        node.input[:] = [renamed(reference) for reference in node.input]
    if body.function is not None:
        for key in list(body.function.ret):
            body.function.ret[key] = renamed(body.function.ret[key])
    for node in new.values():
        if node.name not in body.nodes:
            body.nodes[node.name] = body.messages.add()
        body.nodes[node.name].CopyFrom(node)
