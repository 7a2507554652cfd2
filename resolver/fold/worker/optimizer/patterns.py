"""Recognises a tree of ops among a draft's nodes."""

from __future__ import annotations

from typing import Any

from resolver.fold.worker.body import Tensor, data_inputs
from resolver.fold.worker.optimizer.draft import Draft
from resolver.reference.worker.graphdefs import attr, producer


class Op:
    """An output of an op. Each input is another `Op`, a scalar constant, None for anything, or a
    name, which stands for the same tensor wherever it appears. Attributes are flags or integers.
    """

    def __init__(self, op: str, *inputs: Op | int | str | None, output: int = 0, **attrs: int):
        self.op, self.inputs, self.output, self.attrs = op, inputs, output, attrs


def match(draft: Draft, pattern: Op | int | str | None, reference: str, names: Any) -> bool:
    """Whether a tensor is computed as the pattern says. The dict `names` gets their tensors."""
    tensor: Tensor = draft.tensor(reference)
    if pattern is None:
        return True
    if isinstance(pattern, str):
        return bool(names.setdefault(pattern, tensor) == tensor)
    if isinstance(pattern, int):
        value = draft.constant(reference)
        return value is not None and value.size == 1 and bool(value == pattern)
    node = source(draft, reference, pattern.op)
    return (
        node is not None
        and tensor.position == pattern.output
        and all((attr(node, x).i or attr(node, x).b) == pattern.attrs[x] for x in pattern.attrs)
        and len(data_inputs(node)) == len(pattern.inputs)
        and all(match(draft, each, node.input[i], names) for i, each in enumerate(pattern.inputs))
    )


def source(draft: Draft, reference: str, op: str) -> Any:
    """The node that computes a tensor, if it has this op and no client can feed it. Or None."""
    node = draft.nodes[producer(reference)]
    return node if node.op == op and node.name not in draft.roots else None
