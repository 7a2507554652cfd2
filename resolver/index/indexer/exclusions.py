"""The parts of TensorFlow's own tree whose registrations no CPU or CUDA library should link."""

import re
from collections.abc import Sequence

# Each has a pattern of paths, the reason, and the define that includes those paths anyway.
_EXCLUSIONS = (
    (
        r"^tensorflow/(?:examples|tools|python/kernel_tests)/"
        r"|^tensorflow/.*/(?:tests?|testdata|testing|test_op|(?:\w+_)?examples)/"
        r"|^tensorflow/.*(?:/test_(?:ops?|kernels?)\w*|_testutil|_benchmark)\.\w+$",
        "tests and samples",
        "",
    ),
    (r"^tensorflow/core/kernels/mkl[/_]", "oneDNN kernels", "INTEL_MKL"),
    (
        r"^tensorflow/core/kernels/mlir_generated/",
        "MLIR-generated twins of the cwise kernels",
        "MLIR_GENERATED_GPU_KERNELS_ENABLED",
    ),
    (r"^tensorflow/core/kernels/risc/", "RISC kernels, whose bodies are empty", ""),
    (
        r"^tensorflow/(?:core/tpu/kernels|compiler/xrt/kernels)/",
        "TPU host kernels",
        "LIBTPU_ON_GCE",
    ),
    (
        r"^tensorflow/(?:lite/toco|core/tfrt|core/runtime_fallback|compiler/mlir/lite)/",
        "parts of the TFLite converter and of TFRT",
        "",
    ),
)


def exclusion(path: str, defines: Sequence[str]) -> str:
    """Why a file is left out of the index, or an empty string if it is not."""
    names = {define.partition("=")[0] for define in defines}
    for pattern, reason, define in _EXCLUSIONS:
        if define not in names and re.search(pattern, path):
            return reason + (f" (-D {define} includes them)" if define else "")
    return ""
