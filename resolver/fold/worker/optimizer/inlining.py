"""Inlines function calls."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from resolver.fold.worker.body import Body, control_inputs, data_inputs
from resolver.fold.worker.optimizer.draft import Draft, add_control_inputs, replace_op
from resolver.fold.worker.optimizer.functions import can_open, open_function
from resolver.fold.worker.purity import LOWERING, writes_or_checks
from resolver.reference.worker.graphdefs import CALLS, attr, called_functions, producer


def inline_calls(draft: Draft) -> bool:
    """Inline every call, and every `If` and `Case` whose choice is constant. True if any was."""
    library = draft.graph.library
    functions = {function.signature.name: function for function in library.function}
    before = len(draft.nodes)
    pending = list(draft.messages)
    while pending:
        node = pending.pop()
        name, inputs = _callee(draft, node)
        if (
            name not in functions
            or node.name in draft.fed
            or not can_open(functions[name], library)
        ):
            continue
        if not _may_skip_effects(draft, node, functions[name], inputs):
            pending += _inline(draft, node, functions[name], inputs)
    return len(draft.nodes) > before


def _callee(draft: Draft, node: Any) -> tuple[str, list[str]]:
    """The function that a node always calls, or else the node's op, and the arguments."""
    inputs = data_inputs(node)
    if node.op in CALLS:
        return node.attr["f"].func.name, inputs
    kind = node.op.replace("Stateless", "")
    choice = draft.constant(inputs[0]) if kind in ("If", "Case") else None
    if choice is None or choice.ndim:
        return node.op, inputs
    if kind == "If":
        return node.attr["then_branch" if choice else "else_branch"].func.name, inputs[1:]
    branches = node.attr["branches"].list.func
    return branches[int(choice) if 0 <= choice < len(branches) else -1].name, inputs[1:]


def _may_skip_effects(draft: Draft, call: Any, function: Any, inputs: list[str]) -> bool:
    """Whether TensorFlow runs an effect only for some readers of a call. Inlined, it runs for all.

    A lowered branch is pruned like the rest of the graph, to what the fetches need.
    """
    if LOWERING not in call.attr or not call.attr[LOWERING].b:
        return False
    results = [[producer(reference)] for reference in function.ret.values()]
    if _misses_effects(draft.graph, function, [*results, function.control_ret.values()]):
        return True
    before = draft.ancestry(map(producer, inputs)) if results[1:] else ()
    return any(writes_or_checks(draft.nodes[name], draft.graph.library) for name in before)


def _misses_effects(graph: Any, function: Any, ends: Iterable[Iterable[str]]) -> bool:
    """Whether one of these sets of a function's nodes can run without a write or check in it."""
    body = Body(graph, function)
    effects = {name for name, node in body.nodes.items() if writes_or_checks(node, graph.library)}
    return bool(effects) and any(effects - body.ancestry(names) for names in ends)


def _inline(draft: Draft, call: Any, function: Any, inputs: list[str]) -> list[Any]:
    """The call keeps its name and its outputs, as an identity. Return the new nodes."""
    opened = open_function(draft.graph, function)
    inner = opened.draft
    inner.prune()
    names: dict[str, str] = {}
    for name in inner.nodes:
        # The end of each name is kept, because `checking` seeds random ops by it.
        scope = call.name
        while f"{scope}/{name}" in draft.nodes:
            scope += "_"
        names[name] = draft.add(f"{scope}/{name}", "NoOp").name

    def outer(reference: str) -> str:
        name = producer(reference)
        return reference.replace(name, names[name], 1)

    # A function starts once all its inputs are ready. That matters only to effects and loops.
    choice = data_inputs(call)[: len(data_inputs(call)) - len(inputs)]
    waits = [*control_inputs(call), *("^" + producer(reference) for reference in choice)]
    start = draft.add(f"{call.name}/start", "NoOp")
    add_control_inputs(start, [*waits, *("^" + names[name] for name in opened.arguments)])
    given = {name: inputs[position] for position, name in enumerate(opened.arguments)}
    effects = set(opened.effects)
    for name, original in inner.nodes.items():
        node = draft.nodes[names[name]]
        if name in given:
            replace_op(node, "Identity", [given[name]], T=original.attr["dtype"].type)
            add_control_inputs(node, waits)
            continue
        node.CopyFrom(original)
        node.name = names[name]
        node.input[:] = [outer(reference) for reference in original.input]
        if "use_node_name_sharing" in node.attr and node.attr["use_node_name_sharing"].b:
            node.attr["shared_name"].s = attr(node, "shared_name").s or name.encode()
        # In a function every effect runs. Once lowered outside it, only control outputs would.
        if LOWERING in node.attr and any(
            _misses_effects(draft.graph, each, [each.control_ret.values()])
            for each in called_functions([node], draft.graph.library)
        ):
            del node.attr[LOWERING]
        if name in effects or (draft.has_frames and not original.input):
            add_control_inputs(node, ["^" + start.name])

    results = [names[name] for name in opened.results]
    types = [argument.type for argument in function.signature.output_arg]
    if len(results) == 1:
        replace_op(call, "Identity", results, T=types[0])
    elif results:
        replace_op(call, "IdentityN", results)
        call.attr["T"].list.type.extend(types)
    else:
        replace_op(call, "NoOp", [])
    add_control_inputs(call, ["^" + start.name, *("^" + names[name] for name in opened.effects)])
    return [draft.nodes[name] for name in names.values()]
