"""resolver's own products, convolutions, softmax, broadcasts and transposes, in place of Eigen's.

Eigen's are compiled for one instruction set, and are large and slow to compile. Our products choose
their instruction set when they run. The source is in `templates/vector`.
"""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from resolver.rebuild.runtimes.linked_core import PACKAGE, Extra
from resolver.rebuild.runtimes.static import tuning
from resolver.system.resources import resource
from resolver.text.rendering import render
from resolver.toolchain.compilers import Compiler
from resolver.toolchain.platforms import InstructionSet

_FOLDER = "vector"
_KERNELS = "tensorflow/core/kernels/"
# A hook goes into every file that sees the template which it specializes, so that all agree.
_HOOKS = {
    "matmul_op_impl.h": "matmul.h",
    "matmul_op_fused.cc": "fused_matmul.h",
    "conv_ops_impl.h": "convolution.h",
    "conv_ops_fused_impl.h": "fused_convolution.h",
    "depthwise_conv_op.cc": "depthwise.h",
    "rnn/blas_gemm.h": "recurrent.h",
    "rnn/lstm_ops.cc": "lstm.h",
    "cwise_ops_common.h": "binary.h",
    "softmax_op_functor.h": "softmax.h",
    "bias_op.cc": "bias.h",
    "transpose_functor_cpu.cc": "transpose.h",
}


def extras(included: Collection[str], compiler: Compiler) -> list[Extra]:
    """The library, if any of these files of the tree can use it."""
    hooks = tuple(
        f"{PACKAGE}/{_FOLDER}/hooks/{hook}"
        for path, hook in _HOOKS.items()
        if _KERNELS + path in included
    )
    label = f"//{PACKAGE}/{_FOLDER}"
    return [Extra(label, partial(_files, compiler), forced_headers=hooks)] if hooks else []


def _files(compiler: Compiler) -> dict[str, str | Path]:
    source = resource(f"templates/{_FOLDER}")
    sets = (*compiler.platform.wider_sets, InstructionSet("baseline"))
    values = {"sets": sets, "copts": tuning.copts(compiler), "runtime_package": PACKAGE}
    files: dict[str, str | Path] = {}
    for path in sorted(filter(Path.is_file, source.rglob("*"))):
        name = f"{_FOLDER}/{path.relative_to(source)}"
        is_template = name.endswith(".j2")
        files[name.removesuffix(".j2")] = (
            render(name, **values) if is_template else path.read_text()
        )
    return files
