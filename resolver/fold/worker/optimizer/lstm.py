"""Replaces the loop of an LSTM by one `BlockLSTMV2`, whose gates have the same order."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from resolver.fold.worker.arrays import Value
from resolver.fold.worker.body import Tensor, control_inputs
from resolver.fold.worker.optimizer.draft import (
    FLOAT,
    Draft,
    add_control_inputs,
    reference_to,
    replace_op,
)
from resolver.fold.worker.optimizer.lstm_loops import Loop, recognised
from resolver.fold.worker.optimizer.patterns import Op, match, source
from resolver.fold.worker.optimizer.shapes import UNKNOWN, Shapes
from resolver.reference.worker.graphdefs import op_def

_INT32, _INT64 = tf.int32.as_datatype_enum, tf.int64.as_datatype_enum
_C_OUTPUT, _H_OUTPUT = 1, 6
_ONE_ITEM = {"shrink_axis_mask": 1, "new_axis_mask": 0, "ellipsis_mask": 0}
_LENGTH = Op("StridedSlice", Op("Shape", "sequence"), 0, 1, 1, **_ONE_ITEM)


def replace_lstms(draft: Draft, shapes: Shapes) -> bool:
    """True if a loop was replaced."""
    if draft.has_frames or op_def("BlockLSTMV2") is None:
        return False
    found = False
    for node in draft.ordered():
        loop = None if node.name in draft.roots else recognised(draft, node)
        if loop and _is_replaceable(draft, shapes, node, loop):
            _Block(draft, shapes, node, loop).replace()
            # The next layer's sizes follow from this one's.
            shapes, found = Shapes(draft), True
    return found


def _is_replaceable(draft: Draft, shapes: Shapes, node: Any, loop: Loop) -> bool:
    """Whether the loop has constant weights, and goes once through all of a sequence."""
    given = source(draft, node.input[loop.inputs], "TensorListFromTensor")
    reserved = source(draft, node.input[loop.outputs], "TensorListReserve")
    weights = [draft.constant(node.input[i]) for i in (loop.kernel, loop.recurrent, loop.bias)]
    if given is None or reserved is None or any(each is None for each in weights):
        return False
    kernel, recurrent, bias = weights
    if kernel.dtype != np.float32 or kernel.ndim != 2 or not kernel.size:
        return False
    units, sequence, size = kernel.shape[1] // 4, given.input[0], reserved.input[1]
    sizes = [shapes.of(x) or [] for x in (sequence, node.input[loop.h], node.input[loop.c])]
    return (
        # For an odd size, TensorFlow's kernel logs a warning in every run.
        units % 2 == 0
        and (recurrent.shape, bias.shape) == ((units, 4 * units), (4 * units,))
        and len(sizes[0]) == 3
        and sizes[1][1:] == sizes[2][1:] == [units]
        and match(draft, 0, node.input[loop.time], {})
        and _is_length(draft, shapes, node.input[loop.steps], sequence)
        and (
            _is_length(draft, shapes, size, sequence)
            if loop.keeps_every_step
            else match(draft, 1, size, {})
        )
        and all(
            position in (loop.h, loop.c)
            or (position == loop.outputs and reader.op == "TensorListStack")
            for reader in draft.users()[node.name]
            for name, position in draft.reads(reader)
            if name == node.name
        )
    )


def _is_length(draft: Draft, shapes: Shapes, number: str, sequence: str) -> bool:
    length = (shapes.of(sequence) or [UNKNOWN])[0]
    if length != UNKNOWN and match(draft, length, number, {}):
        return True
    names: dict[str, Tensor] = {}
    return match(draft, _LENGTH, number, names) and any(
        match(draft, each, sequence, names)
        for each in ("sequence", Op("ReverseV2", "sequence", None))
    )


class _Block:
    """The nodes that take a loop's place. Those that compute known sizes are folded later."""

    def __init__(self, draft: Draft, shapes: Shapes, node: Any, loop: Loop) -> None:
        self._draft, self._shapes, self._node, self._loop = draft, shapes, node, loop

    def replace(self) -> None:
        draft, node, loop = self._draft, self._node, self._loop
        readers = draft.users()[node.name]
        lists = [draft.nodes[draft.reads(node)[i].node] for i in (loop.inputs, loop.outputs)]
        given = [lists[0].input[0], node.input[loop.c], node.input[loop.h]]
        kernel, recurrent, bias = (
            draft.constant(node.input[i]) for i in (loop.kernel, loop.recurrent, loop.bias)
        )
        x, c, h = self._with_one_batch_size(given)
        if len(kernel) % 2:
            # A column of zeros avoids the kernel's warning about odd sizes.
            x = self._add("Pad", x, self._constant([[0, 0], [0, 0], [0, 1]]), T=FLOAT)
            kernel = np.pad(kernel, [(0, 1), (0, 0)])
        steps = self._add("Cast", node.input[loop.steps], SrcT=_INT32, DstT=_INT64)
        weights = self._constant(np.concatenate([kernel, recurrent]), FLOAT)
        peepholes = [self._constant(np.zeros(len(recurrent)), FLOAT)] * 3
        inputs = [steps, x, c, h, weights, *peepholes, self._constant(bias, FLOAT)]
        replace_op(node, "BlockLSTMV2", inputs, T=FLOAT)
        add_control_inputs(node, (edge for each in lists for edge in control_inputs(each)))

        may_be_empty = (self._shapes.of(given[0]) or [UNKNOWN])[0] < 1
        every_c, every_h = f"{node.name}:{_C_OUTPUT}", f"{node.name}:{_H_OUTPUT}"
        outputs = every_h
        if not loop.keeps_every_step:
            zeros = self._add("ZerosLike", h, T=FLOAT) if may_be_empty else None
            outputs = self._as_sequence(self._last(every_h, zeros))
        new = {
            Tensor(node.name, loop.c): self._last(every_c, c if may_be_empty else None),
            Tensor(node.name, loop.h): self._last(every_h, h if may_be_empty else None),
        }
        for reader in {each.name: each for each in readers}.values():
            tensors = draft.reads(reader)
            if Tensor(node.name, loop.outputs) in tensors:
                replace_op(reader, "Identity", [outputs], T=FLOAT)
            else:
                reader.input[: len(tensors)] = [new.get(t, reference_to(t)) for t in tensors]

    def _with_one_batch_size(self, tensors: list[str]) -> list[str]:
        """The loop broadcasts a batch of 1, such as a learned first state. The block does not."""
        batches = {(self._shapes.of(each) or [])[-2] for each in tensors}
        if len(batches) == 1 and UNKNOWN not in batches:
            return tensors
        zeros = self._constant(0, FLOAT)
        for each in tensors:
            shape = self._add("Shape", each, T=FLOAT)
            column = self._add("Pack", self._item(shape, -2, _INT32), self._constant(1), T=_INT32)
            self._draft.nodes[column].attr["N"].i = 2
            filled = self._add("Fill", column, self._constant(0, FLOAT), T=FLOAT)
            zeros = self._add("AddV2", zeros, filled, T=FLOAT)
        return [self._add("AddV2", each, zeros, T=FLOAT) for each in tensors]

    def _last(self, sequence: str, if_empty: str | None) -> str:
        if if_empty:
            parts = (self._as_sequence(if_empty), sequence, self._constant(0))
            sequence = self._add("ConcatV2", *parts, T=FLOAT)
            self._draft.nodes[sequence].attr["N"].i = 2
        return self._item(sequence, -1, FLOAT)

    def _as_sequence(self, state: str) -> str:
        return self._add("ExpandDims", state, self._constant(0), T=FLOAT)

    def _item(self, tensor: str, index: int, dtype: int) -> str:
        bounds = [self._constant([each]) for each in (index, index + 1, 1)]
        name = self._add("StridedSlice", tensor, *bounds, T=dtype, Index=_INT32)
        self._draft.nodes[name].attr["shrink_axis_mask"].i = 1
        return name

    def _add(self, op: str, *inputs: str, **types: int) -> str:
        return str(self._draft.add(f"{self._node.name}/{op}", op, inputs, **types).name)

    def _constant(self, numbers: Any, dtype: int = _INT32) -> str:
        name = self._node.name
        return self._draft.add_constant(f"{name}/constant", Value.of(numbers, dtype), name)
