"""The attribute by which an optimized model asks for the static runtime's fused kernels.

These names are stored in models, and `native/fused/ops` reads them.
"""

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
