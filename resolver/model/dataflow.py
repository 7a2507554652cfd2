"""What feeds each node of one body."""

from collections.abc import Iterator

from resolver.model.graph import Node

CONSTANTS = ("Const", "HostConst")
_TRANSPARENT = ("Identity", "StopGradient", "PreventGradient")
_MAX_HOPS = 8

Ops = frozenset[str]


def trace(nodes: list[Node]) -> Iterator[tuple[Node, list[Node], Ops | None]]:
    """Each node, the nodes that feed it, and, if it is a constant, the ops that compute it."""
    by_name = {node.name: node for node in nodes}
    constant: dict[str, Ops | None] = {}
    for node in nodes:
        producers = []
        varies = not node.inputs and node.op not in CONSTANTS
        for reference in node.inputs:
            name = reference.partition(":")[0]
            if (producer := by_name.get(name)) is None:
                # A function's argument, or a control edge.
                varies = varies or name[:1] != "^"
                continue
            varies = varies or constant.get(name, ()) is None
            if producer.op in _TRANSPARENT:
                producer = _behind(producer, by_name)
            producers.append(producer)
        if varies:
            constant[node.name] = None
        elif node.name not in constant:
            _settle(node, by_name, constant)
        yield node, producers, constant[node.name]


def _behind(node: Node, by_name: dict[str, Node]) -> Node:
    """The node whose output an Identity passes on. Grappler sees through these too."""
    for _ in range(_MAX_HOPS):
        if node.op not in _TRANSPARENT or not node.inputs:
            break
        node = by_name.get(node.inputs[0].partition(":")[0], node)
    return node


def _settle(root: Node, by_name: dict[str, Node], constant: dict[str, Ops | None]) -> None:
    """Work out `constant` for a node, depth first. A node on a cycle is not constant."""
    stack = [(root, False)]
    while stack:
        node, ready = stack.pop()
        names = [reference.partition(":")[0] for reference in node.inputs if reference[:1] != "^"]
        if ready:
            found = [ops for name in names if (ops := constant.get(name)) is not None]
            if len(found) == len(names) and (names or node.op in CONSTANTS):
                constant[node.name] = _merged(node.op, found)
        elif node.name not in constant:
            constant[node.name] = None
            stack.append((node, True))
            stack += [(by_name[n], False) for n in names if n in by_name and n not in constant]


def _merged(op: str, upstream: list[Ops]) -> Ops:
    """The union, as one of its parts where possible, so that long chains share one set."""
    union = frozenset((op,)).union(*upstream)
    return next((ops for ops in upstream if len(ops) == len(union)), union)
