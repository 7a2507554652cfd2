"""A graph that is being optimized, and the small edits that the passes are made of."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from resolver.fold.worker.arrays import Value
from resolver.fold.worker.body import Body, Tensor, controls, fresh, op_def, producer
from resolver.fold.worker.purity import steers

FLOAT = tf.float32.as_datatype_enum
_HELD = "_held_value"


def attr(node: Any, name: str) -> Any:
    """An attribute or its default, which exporters leave out. Empty if the op has neither."""
    if name in node.attr:
        return node.attr[name]
    defaults = (each.default_value for each in op_def(node.op).attr if each.name == name)
    return next(defaults, tf.compat.v1.AttrValue())


def data_inputs(node: Any) -> list[str]:
    return [reference for reference in node.input if not reference.startswith("^")]


def reference_to(tensor: Tensor) -> str:
    return f"{tensor.node}:{tensor.position}" if tensor.position else tensor.node


def wait_for(node: Any, edges: Iterable[str]) -> None:
    """Add the control edges that a node lacks."""
    present = set(node.input)
    node.input.extend(edge for edge in dict.fromkeys(edges) if edge not in present)


def become(node: Any, op: str, inputs: Iterable[str], **types: int) -> None:
    """Make a node another op. It keeps its name and its control edges, and no attribute."""
    node.input[:] = [*inputs, *controls(node)]
    node.op = op
    node.ClearField("attr")
    node.ClearField("experimental_type")
    for name, dtype in types.items():
        node.attr[name].type = dtype


class Draft(Body):
    """Nodes that name their inputs as a graph's do. `graph` gives them functions and versions."""

    def __init__(self, graph: Any, messages: Any, roots: set[str], fed: set[str]) -> None:
        super().__init__(graph)
        self.messages = messages
        self.nodes = {node.name: node for node in messages}
        self.roots = roots | fed
        """The nodes that keep their names and values. Clients may feed them, so readers stay."""
        self.fed = fed
        self.after_effects: set[str] = set()
        """Arguments that may come only after an effect of the caller's, or of an earlier round."""
        self.has_frames = any(map(steers, messages))
        """If so, a control edge may also say in which loop or branch a node runs."""
        # Large values stay out of the messages, which are copied often and cannot exceed 2 GB.
        self._held: list[Value] = []

    def value(self, name: str) -> Value | None:
        node = self.nodes[name]
        return self._held[node.attr[_HELD].i] if self.is_held(node) else super().value(name)

    def size(self, name: str) -> int:
        node = self.nodes[name]
        if self.is_held(node):
            return int(self._held[node.attr[_HELD].i].array.nbytes)
        return super().size(name)

    def store(self, node: Any, value: Value) -> None:
        if not value.is_large or _is_uniform(value):
            super().store(node, value)
            return
        tensor = node.attr["value"].tensor
        tensor.dtype = node.attr["dtype"].type = value.dtype.as_datatype_enum
        tensor.tensor_shape.CopyFrom(tf.TensorShape(value.array.shape).as_proto())
        node.attr[_HELD].i = len(self._held)
        self._held.append(value)

    @staticmethod
    def is_held(node: Any) -> bool:
        return _HELD in node.attr

    def embed(self) -> None:
        """Put the values that are held aside into their nodes, as a file must have them."""
        for node in filter(self.is_held, self.messages):
            super().store(node, self._held[node.attr[_HELD].i])
            del node.attr[_HELD]

    def constant(self, reference: str) -> Any:
        """The array that an input is sure to have, or None."""
        name = producer(reference)
        value = None if name in self.roots else self.value(name)
        return value and value.array

    def add(self, name: str, op: str, inputs: Iterable[str] = (), **types: int) -> Any:
        """A new node, with this name or one like it."""
        node = self.messages.add(name=fresh(name, self.nodes))
        self.nodes[node.name] = node
        become(node, op, inputs, **types)
        return node

    def add_constant(self, name: str, value: Value, beside: str) -> str:
        """A new constant, in the loop and the branch of the tensor `beside`."""
        node = self.add(name, "Const")
        self.store(node, value)
        if self.has_frames:
            source = self.nodes[producer(beside)]
            if source.op == "Const":
                wait_for(node, controls(source))
            elif steers(source):
                # An edge from a `Switch` itself would not say which of its outputs is meant.
                dtype = attr(source, "T").type
                wait_for(
                    node, ["^" + self.add(f"{name}/pivot", "Identity", [beside], T=dtype).name]
                )
            else:
                wait_for(node, ["^" + source.name])
        return str(node.name)

    def users(self) -> dict[str, list[Any]]:
        """For each node, those that read it or wait for it: one entry for each edge."""
        found = defaultdict(list)
        for node in self.messages:
            for reference in node.input:
                found[producer(reference)].append(node)
        return found

    def only_reader(self, node: Any, users: dict[str, list[Any]]) -> Any:
        """The one node that sees this one, and sees only its first output. Else None."""
        if node.name in self.roots or len(users[node.name]) != 1:
            return None
        (reader,) = users[node.name]
        is_read = Tensor(node.name, 0) in self.reads(reader)
        return reader if is_read and reader.name not in self.fed else None

    def ordered(self) -> list[Any]:
        """The nodes, each after its inputs, but for the edges that close loops."""
        users = self.users()
        missing = {
            name: sum(not self.nodes[producer(x)].op.endswith("NextIteration") for x in node.input)
            for name, node in self.nodes.items()
        }
        order = [node for name, node in self.nodes.items() if not missing[name]]
        for node in order:  # The list grows as the loop goes.
            for user in () if node.op.endswith("NextIteration") else users[node.name]:
                missing[user.name] -= 1
                if not missing[user.name]:
                    order.append(user)
        if len(order) < len(self.nodes):
            raise ValueError(f"{next(x for x in missing if missing[x])!r} depends on a cycle")
        return order

    def prune(self) -> None:
        self.retain(self.ancestry(self.roots))


def _is_uniform(value: Value) -> bool:
    """Whether a message needs only one of its numbers. Most arrays fail the first test."""
    flat = value.array.flat
    return bool(flat[0] == flat[-1] and (value.array == flat[0]).all())
