"""The attribute by which an optimized model asks for the static runtime's fused kernels.

These names are stored in models, and `native/fused/ops` reads them.
"""

from __future__ import annotations

ATTRIBUTE = "_resolver_kernel"

PACKED = "packed"
"""A dense layer, a convolution or an LSTM with float weights."""
INT8 = "int8"
"""Such a layer with quantized weights. Only this hint allows results to change beyond rounding."""
DEPTHWISE = "depthwise"
POOLING = "pooling"
ELEMENTWISE = "elementwise"
"""The last node of a chain."""
ABSORBED = "absorbed"
"""Any other node of a chain."""

RAW_INPUT = "_resolver_raw_input"
"""A flag of an `INT8` layer whose input no other layer has made. Such features can differ in size
by more than 256 levels resolve, so the kernel multiplies their rounding errors too."""

LAYERS: dict[str, tuple[int, int | None]] = {
    "MatMul": (1, None),
    "Conv2D": (1, None),
    "_FusedMatMul": (1, 2),
    "_FusedConv2D": (1, 2),
    "BlockLSTM": (4, 8),
    "BlockLSTMV2": (4, 8),
}
"""The ops that can be `PACKED` or `INT8`, each with the positions of its weights and its bias."""
