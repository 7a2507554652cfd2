"""Putting the bodies of functions in the place of their calls."""

from __future__ import annotations

from typing import Any

from resolver.fold.worker.body import controls, producer
from resolver.fold.worker.optimizer.draft import Draft, attr, become, data_inputs, wait_for
from resolver.fold.worker.optimizer.functions import can_open, open_function

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")


def inline_calls(draft: Draft) -> bool:
    """Inline every call, and every `If` and `Case` whose choice is constant. Say if any was."""
    library = draft.graph.library
    functions = {function.signature.name: function for function in library.function}
    before = len(draft.nodes)
    pending = list(draft.messages)
    while pending:
        node = pending.pop()
        name, inputs = _callee(draft, node)
        if name in functions and node.name not in draft.fed and can_open(functions[name], library):
            pending += _inline(draft, node, functions[name], inputs)
    return len(draft.nodes) > before


def _callee(draft: Draft, node: Any) -> tuple[str, list[str]]:
    """What may be the name of the function that a node is sure to call, and the arguments."""
    inputs = data_inputs(node)
    if node.op in _CALLS:
        return node.attr["f"].func.name, inputs
    kind = node.op.replace("Stateless", "")
    choice = draft.constant(inputs[0]) if kind in ("If", "Case") else None
    if choice is None or choice.ndim:
        return node.op, inputs
    if kind == "If":
        return node.attr["then_branch" if choice else "else_branch"].func.name, inputs[1:]
    branches = node.attr["branches"].list.func
    return branches[int(choice) if 0 <= choice < len(branches) else -1].name, inputs[1:]


def _inline(draft: Draft, call: Any, function: Any, inputs: list[str]) -> list[Any]:
    """The call keeps its name and its outputs, as an identity. Give the new nodes."""
    opened = open_function(draft.graph, function)
    inner = opened.draft
    inner.prune()
    names: dict[str, str] = {}
    for name in inner.nodes:
        # Only the middle of a name changes, so that a random op is known by its end.
        scope = call.name
        while f"{scope}/{name}" in draft.nodes:
            scope += "_"
        names[name] = draft.add(f"{scope}/{name}", "NoOp").name

    def outer(reference: str) -> str:
        name = producer(reference)
        return reference.replace(name, names[name], 1)

    # A function starts when all its inputs are there. Only effects and frames can tell.
    choice = data_inputs(call)[: len(data_inputs(call)) - len(inputs)]
    waits = [*controls(call), *("^" + producer(reference) for reference in choice)]
    start = draft.add(f"{call.name}/start", "NoOp")
    wait_for(start, [*waits, *("^" + names[name] for name in opened.arguments)])
    given = {name: inputs[position] for position, name in enumerate(opened.arguments)}
    effects = set(opened.effects)
    for name, original in inner.nodes.items():
        node = draft.nodes[names[name]]
        if name in given:
            become(node, "Identity", [given[name]], T=original.attr["dtype"].type)
            wait_for(node, waits)
            continue
        node.CopyFrom(original)
        node.name = names[name]
        node.input[:] = [outer(reference) for reference in original.input]
        if "use_node_name_sharing" in node.attr and node.attr["use_node_name_sharing"].b:
            node.attr["shared_name"].s = attr(node, "shared_name").s or name.encode()
        if name in effects or (draft.has_frames and not original.input):
            wait_for(node, ["^" + start.name])

    results = [names[name] for name in opened.results]
    types = [argument.type for argument in function.signature.output_arg]
    if len(results) == 1:
        become(call, "Identity", results, T=types[0])
    elif results:
        become(call, "IdentityN", results)
        call.attr["T"].list.type.extend(types)
    else:
        become(call, "NoOp", [])
    wait_for(call, ["^" + start.name, *("^" + names[name] for name in opened.effects)])
    return [draft.nodes[name] for name in names.values()]
