"""One kernel for a layer, its bias and its activation, where the plain CPU kernels have one."""

from __future__ import annotations

from typing import Any

import numpy as np
from tensorflow.core.framework import node_def_pb2

from resolver.fold.worker.arrays import Value
from resolver.fold.worker.body import control_inputs, data_inputs, has_attrs
from resolver.fold.worker.int8_form import is_quantized
from resolver.fold.worker.optimizer.draft import FLOAT, Draft, add_control_inputs, replace_op
from resolver.fold.worker.optimizer.layers import channels_of, has_channels_last, is_layer
from resolver.fold.worker.optimizer.shapes import UNKNOWN, Shapes
from resolver.fold.worker.purity import overwrites_tensors
from resolver.reference.worker.graphdefs import attr, producer

ACTIVATIONS = ("Relu", "Relu6", "Elu", "LeakyRelu")
_RESHAPES = ("Reshape", "Squeeze")
_COPIED = {
    "MatMul": ("transpose_a", "transpose_b"),
    "Conv2D": ("strides", "padding", "explicit_paddings", "dilations"),
}


def fuse(draft: Draft, shapes: Shapes) -> None:
    users, is_mutable = draft.users(), overwrites_tensors(draft.graph)
    for layer in [node for node in draft.messages if _can_fuse(node, shapes)]:
        reader = draft.only_reader(layer, users)
        # Dense layers on sequences, and 1-D convolutions, change shape before they add a bias.
        reshape = reader if reader and reader.op in _RESHAPES else None
        addition = draft.only_reader(reshape, users) if reshape else reader
        bias = addition and _bias(draft, shapes, layer, reshape, addition)
        # The fused kernel reads the bias at another time than the addition did.
        if bias and not (is_mutable and draft.constant(bias) is None):
            reader = draft.only_reader(addition, users)
            activation = reader if reader and reader.op in ACTIVATIONS else None
            _fuse(draft, layer, reshape, addition, bias, activation)
    draft.prune()


def _can_fuse(node: Any, shapes: Shapes) -> bool:
    if node.op not in _COPIED or not is_layer(node) or is_quantized(node):
        return False
    images, filters = (shapes.of(reference) for reference in node.input[:2])
    # The fused kernels leave out the bias when there is nothing to multiply.
    if not filters or min(filters) < 1:
        return False
    if node.op == "MatMul":
        return len(filters) == 2
    # The fused kernel has no grouped convolutions, and which only the depths reveal.
    return bool(images and images[-1] == filters[2])


def _bias(draft: Draft, shapes: Shapes, layer: Any, reshape: Any, addition: Any) -> str | None:
    """The vector that `addition` adds to the layer's channels, if that is what it does."""
    source = (reshape or layer).name
    if addition.op not in ("BiasAdd", "Add", "AddV2"):
        return None
    first, second = data_inputs(addition)
    if addition.op == "BiasAdd":
        if producer(first) != source or not has_channels_last(addition):
            return None
        before, added = shapes.of(layer.name), shapes.of(second)
        fits = not reshape or (before and added and added == before[-1:] != [UNKNOWN])
        return second if fits else None
    other = second if producer(first) == source else first
    weights, numbers = draft.constant(layer.input[1]), draft.constant(other)
    sizes = shapes.of(source)
    if weights is None or numbers is None or not sizes:
        return None
    # The last axes may split the channels, as the heads of an attention layer do.
    if numbers.size != channels_of(layer, weights) or sizes[-numbers.ndim :] != [*numbers.shape]:
        return None
    name = draft.add_constant(f"{addition.name}/bias", Value.of(np.ravel(numbers), FLOAT), other)
    add_control_inputs(draft.nodes[name], control_inputs(draft.nodes[producer(other)]))
    return name


def _fuse(
    draft: Draft, layer: Any, reshape: Any, addition: Any, bias: str, activation: Any
) -> None:
    """Replace the nodes by one fused node. The last of them keeps its name and its value."""
    last = activation or addition
    fused = node_def_pb2.NodeDef()
    replace_op(fused, f"_Fused{layer.op}", [*layer.input[:2], bias], T=FLOAT)
    add_control_inputs(fused, control_inputs(layer))
    for name in _COPIED[layer.op]:
        if name in layer.attr:
            fused.attr[name].CopyFrom(layer.attr[name])
    fused.attr["num_args"].i = 1
    if has_attrs(fused, "TArgs"):
        fused.attr["TArgs"].list.type.append(FLOAT)
    fused.attr["fused_ops"].list.s.append(b"BiasAdd")
    if activation:
        fused.attr["fused_ops"].list.s.append(activation.op.encode())
        if activation.op == "LeakyRelu":
            fused.attr["leakyrelu_alpha"].f = attr(activation, "alpha").f
    waits = [*control_inputs(addition), *control_inputs(last)]
    if reshape:
        _replace(layer, fused)
        _replace(last, reshape)
    else:
        _replace(last, fused)
    add_control_inputs(last, waits)


def _replace(node: Any, content: Any) -> None:
    name = node.name
    node.CopyFrom(content)
    node.name = name
