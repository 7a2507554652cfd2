"""How a graph of standard ops holds a quantized layer. This module needs no TensorFlow.

The layer has the hint `INT8`, and its weights are `Mul(Cast(int8 constant), scales)`. The
static runtime replaces those nodes by one kernel, which also quantizes the layer's input.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from resolver.kernel_hints import ATTRIBUTE, INT8, LAYERS


def is_quantized(node: Any) -> bool:
    return node.op in LAYERS and ATTRIBUTE in node.attr and node.attr[ATTRIBUTE].s == INT8.encode()


def dequantizing_nodes(nodes: Mapping[str, Any]) -> set[str]:
    """The `Mul`, the `Cast` and the constant of each quantized layer. No pass may change them."""
    found = set()
    for layer in filter(is_quantized, nodes.values()):
        reference = layer.input[LAYERS[layer.op][0]]
        for op in ("Mul", "Cast", "Const"):
            node = nodes.get(reference.partition(":")[0])
            if node is None or node.op != op:
                break
            found.add(node.name)
            reference = "".join(node.input[:1])
    return found
