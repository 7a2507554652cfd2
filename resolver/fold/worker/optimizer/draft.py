"""A graph that is being optimized, and the small edits that the passes are made of."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from resolver.fold.worker.arrays import Value
from resolver.fold.worker.body import Body, Tensor, control_inputs, unique_name
from resolver.fold.worker.purity import is_control_flow
from resolver.reference.worker.graphdefs import attr, producer

FLOAT = tf.float32.as_datatype_enum
_HELD = "_held_value"


def reference_to(tensor: Tensor) -> str:
    return f"{tensor.node}:{tensor.position}" if tensor.position else tensor.node


def add_control_inputs(node: Any, edges: Iterable[str]) -> None:
    """Add the control edges that a node lacks."""
    present = set(node.input)
    node.input.extend(edge for edge in dict.fromkeys(edges) if edge not in present)


def replace_op(node: Any, op: str, inputs: Iterable[str], **types: int) -> None:
    """Make a node another op. It keeps its name and its control edges, and no attribute."""
    node.input[:] = [*inputs, *control_inputs(node)]
    node.op = op
    node.ClearField("attr")
    node.ClearField("experimental_type")
    for name, dtype in types.items():
        node.attr[name].type = dtype


class Draft(Body):
    """A graph or an opened function being optimized. `graph` supplies functions and versions."""

    def __init__(self, graph: Any, messages: Any, roots: set[str], fed: set[str]) -> None:
        super().__init__(graph)
        self.messages = messages
        self.nodes = {node.name: node for node in messages}
        self.roots = roots | fed
        """The nodes that keep their names and values. Clients may feed them, so readers stay."""
        self.fed = fed
        self.after_effects: set[str] = set()
        """Arguments that may follow a side effect in the caller or in an earlier iteration."""
        self.has_frames = any(map(is_control_flow, messages))
        """With TensorFlow 1 control flow, control edges also place nodes in loops and branches."""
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
        """The value of an input, if it is a constant that no client can feed. Otherwise None."""
        name = producer(reference)
        value = None if name in self.roots else self.value(name)
        return value and value.array

    def add(self, name: str, op: str, inputs: Iterable[str] = (), **types: int) -> Any:
        """A new node, with this name or one like it."""
        node = self.messages.add(name=unique_name(name, self.nodes))
        self.nodes[node.name] = node
        replace_op(node, op, inputs, **types)
        return node

    def add_constant(self, name: str, value: Value, beside: str) -> str:
        """A new constant, in the loop and the branch of the tensor `beside`."""
        node = self.add(name, "Const")
        self.store(node, value)
        if self.has_frames:
            source = self.nodes[producer(beside)]
            if source.op == "Const":
                add_control_inputs(node, control_inputs(source))
            elif is_control_flow(source):
                # An edge from a `Switch` itself would not say which of its outputs is meant.
                dtype = attr(source, "T").type
                add_control_inputs(
                    node, ["^" + self.add(f"{name}/pivot", "Identity", [beside], T=dtype).name]
                )
            else:
                add_control_inputs(node, ["^" + source.name])
        return str(node.name)

    def users(self) -> dict[str, list[Any]]:
        """For each node, those that read it or wait for it: one entry for each edge."""
        found = defaultdict(list)
        for node in self.messages:
            for reference in node.input:
                found[producer(reference)].append(node)
        return found

    def only_reader(self, node: Any, users: dict[str, list[Any]]) -> Any:
        """The only user of a node, if there is just one and it reads output 0. Otherwise None."""
        if node.name in self.roots or len(users[node.name]) != 1:
            return None
        (reader,) = users[node.name]
        is_read = Tensor(node.name, 0) in self.reads(reader)
        return reader if is_read and reader.name not in self.fed else None

    def ordered(self) -> list[Any]:
        """The nodes in topological order, ignoring the back edges of loops."""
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
    """Whether all elements are equal. Comparing the two ends first rejects most arrays quickly."""
    flat = value.array.flat
    return bool(flat[0] == flat[-1] and (value.array == flat[0]).all())
