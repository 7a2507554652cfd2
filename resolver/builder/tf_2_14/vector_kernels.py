"""resolver's own GEMM, convolutions, softmax, broadcasts and transposes, in place of Eigen's.

Eigen's code is compiled for one instruction set, and is large and slow to compile. Our microkernels
are chosen at run time. The source is in `native/vector`.
"""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from resolver.builder.compile.core_package import PACKAGE, OptionalLibrary
from resolver.builder.tf_2_14 import tuning
from resolver.builder.toolchain.compilers import Compiler
from resolver.host.resources import native_files
from resolver.host.templates import render

_FOLDER = "vector"
_KERNELS = "tensorflow/core/kernels/"
# Each hook is included ahead of every file that sees the template which it specializes, as the
# one-definition rule demands. native/static/check_overrides.h fails the build if one is missing.
HOOKS = {
    "matmul_op_impl.h": "matmul.h",
    "matmul_op_fused.cc": "fused_matmul.h",
    "conv_ops_impl.h": "convolution.h",
    "conv_ops_fused_impl.h": "fused_convolution.h",
    "depthwise_conv_op.cc": "depthwise.h",
    "rnn/blas_gemm.h": "rnn_gemm.h",
    "rnn/lstm_ops.cc": "lstm.h",
    "cwise_ops_common.h": "binary.h",
    "softmax_op_functor.h": "softmax.h",
    "bias_op.cc": "bias.h",
    "transpose_functor_cpu.cc": "transpose.h",
}


def optional_libraries(included: Collection[str], compiler: Compiler) -> list[OptionalLibrary]:
    """The vector library with its hooks, if any of the `included` files has a hook."""
    hooks = tuple(
        f"{PACKAGE}/{_FOLDER}/hooks/{hook}"
        for path, hook in HOOKS.items()
        if _KERNELS + path in included
    )
    label = f"//{PACKAGE}/{_FOLDER}"
    return [OptionalLibrary(label, partial(files, compiler), forced_headers=hooks)] if hooks else []


def files(compiler: Compiler) -> dict[str, str | Path]:
    """The library's Bazel package, with paths relative to the core's."""
    sets, copts = compiler.platform.instruction_sets, tuning.copts(compiler)
    build = render(f"{_FOLDER}/BUILD.j2", sets=sets, copts=copts, runtime_package=PACKAGE)
    own = native_files(_FOLDER) | {"BUILD": build}
    return {f"{_FOLDER}/{name}": text for name, text in own.items()}
