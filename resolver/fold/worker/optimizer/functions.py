"""Converts a function to an editable graph ("opens" it), and back."""

from __future__ import annotations

from typing import Any, NamedTuple

from tensorflow.core.framework import graph_pb2

from resolver.fold.worker.body import Body, control_inputs, output_names, signature_of
from resolver.fold.worker.optimizer.draft import Draft, reference_to
from resolver.fold.worker.purity import has_effect, is_control_flow
from resolver.reference.worker.graphdefs import called_functions


class Opened(NamedTuple):
    draft: Draft
    arguments: list[str]
    """A `Placeholder` for each."""
    results: list[str]
    """An `Identity` for each."""
    effects: list[str]
    """The nodes that run whether or not a result needs them."""


def can_open(function: Any, library: Any) -> bool:
    """False if it is generic or recursive, or has v1 control flow, list inputs or unknown ops."""
    signature, nodes = function.signature, function.node_def
    arguments = [*signature.input_arg, *signature.output_arg]
    references = [*function.ret.values(), *(each for node in nodes for each in node.input)]
    return (
        not signature.attr
        and all(argument.type and not argument.is_ref for argument in arguments)
        and all(reference.count(":") != 1 for reference in references)
        and all(signature_of(node.op, library) and not is_control_flow(node) for node in nodes)
        and all(each.signature.name != signature.name for each in called_functions(nodes, library))
    )


def open_function(graph: Any, function: Any) -> Opened:
    body, library = Body(graph, function), graph.library

    def flat(reference: str) -> str:
        return reference_to(body.tensor(reference))

    draft = Draft(graph, graph_pb2.GraphDef(node=function.node_def).node, set(), set())
    for node in draft.messages:
        node.input[:] = [flat(reference) for reference in node.input]
    effects = [node.name for node in draft.messages if has_effect(node, library)]
    effects = sorted({*effects, *function.control_ret.values()})
    arguments = [
        draft.add(each.name, "Placeholder", dtype=each.type).name
        for each in function.signature.input_arg
    ]
    results = [
        draft.add(f"{each.name}/result", "Identity", [flat(function.ret[each.name])], T=each.type)
        for each in function.signature.output_arg
    ]
    names = [node.name for node in results]
    draft.roots.update(arguments, names, effects)
    return Opened(draft, arguments, names, effects)


def close_function(opened: Opened, function: Any) -> None:
    """Give the function the nodes that the draft now has."""
    draft = opened.draft
    draft.embed()

    def qualified(reference: str) -> str:
        if reference.startswith("^"):
            return reference
        name, position = draft.tensor(reference)
        if name in opened.arguments:
            return name
        return f"{name}:{output_names(draft.nodes[name], draft.graph.library)[position]}"

    outside = set(opened.arguments)
    for position, argument in enumerate(function.signature.output_arg):
        node = draft.nodes[opened.results[position]]
        is_bare = node.op == "Identity" and not control_inputs(node)
        function.ret[argument.name] = qualified(node.input[0] if is_bare else node.name)
        outside.update([node.name] if is_bare else [])
    del function.node_def[:]
    for node in draft.messages:
        if node.name not in outside:
            copy = function.node_def.add()
            copy.CopyFrom(node)
            copy.input[:] = [qualified(reference) for reference in node.input]
