"""Compiler options: most files are optimized for size, and those with hot loops for speed."""

import re
from collections.abc import Callable

from resolver.builder.compile.core_package import HARDENING
from resolver.builder.compile.units import types_of
from resolver.builder.toolchain.compilers import Compiler
from resolver.plan import Origin, Plan
from resolver.plan.folding import is_foldable

COPTS = (
    *HARDENING,
    "-DEIGEN_USE_THREADS=",
    # std::function then keeps no name of its callable's type. With -fno-rtti, classes would lose
    # theirs too, and a client could not derive from them.
    "-U__cpp_rtti",
    # Without exceptions, nothing unwinds the stack.
    "-fno-asynchronous-unwind-tables",
    "-fno-exceptions",
    "-fno-unwind-tables",
    "-fomit-frame-pointer",
    "-ftemplate-depth=900",
    "-fvisibility-inlines-hidden",
    "-fvisibility=hidden",
    # Shortens the paths in error messages. Of the prefixes that match, the last one is removed.
    "-fmacro-prefix-map=resolver_runtime/=",
    "-fmacro-prefix-map=resolver_runtime/tree/=",
    "-fmacro-prefix-map=resolver_kernels/tree/=",
)
_CLANG = (
    # Without destructors to register, a static object that nothing uses is dropped with its code.
    "-fno-c++-static-destructors",
    # Kernels pass the null data of empty tensors to memcpy. Clang would conclude that the pointer
    # is never null, and remove the check that guards the read of it.
    "-fno-delete-null-pointer-checks",
)
SMALL = ("-Os",)
# Turns off the parts of -O2 that duplicate or pad code. Eigen vectorizes its inner loops itself.
_LEAN = (
    "-fno-inline-functions",
    "-fno-tree-vectorize",
    "-falign-functions=1",
    "--param=max-inline-insns-single=20",
    "-falign-jumps=1",
    "-falign-labels=1",
    "-fno-ipa-cp",
    "-fno-partial-inlining",
    "-fno-reorder-blocks-and-partition",
    "-fno-thread-jumps",
    "-freorder-blocks-algorithm=simple",
)

_LEAN_CLANG = ("-Os",)

_HOT_CORE = re.compile(r"/(threadpool|work_sharder)\.cc$")


def copts(compiler: Compiler) -> tuple[str, ...]:
    return (*COPTS, *(_CLANG if compiler.is_clang else ()))


def small(compiler: Compiler) -> tuple[str, ...]:
    return ("-Oz",) if compiler.is_clang else SMALL


def is_hot_core(source: str) -> bool:
    """Whether kernels' inner loops are scheduled through this file of the core."""
    return bool(_HOT_CORE.search(source))


def source_copts(plan: Plan, compiler: Compiler) -> Callable[[str], tuple[str, ...]]:
    """The options for each file of kernels or op definitions.

    Eigen's loops take about 50% longer under -Os, so GCC gets it only for kernels that compute
    nothing but constants, or only int32 values, which are mostly shapes.
    """
    is_hot: dict[str, bool] = {}
    for provision in plan.provisions:
        if provision.kernel and provision.origin is not Origin.GRAPPLER:
            is_cold = is_foldable(provision, plan) or types_of(provision) - {"DT_BOOL"} == {
                "DT_INT32"
            }
            for key in (provision.kernel.source, provision.kernel.target):
                is_hot[key] = is_hot.get(key, False) or not is_cold
    # A helper, such as one of a kernel's instantiations, goes with the kernels of its target.
    for target in filter(None, map(plan.index.target, list(is_hot))):
        for source in target.srcs:
            is_hot.setdefault(source, is_hot[target.label])
    fast, slow = (_LEAN_CLANG, small(compiler)) if compiler.is_clang else (_LEAN, SMALL)
    return lambda source: fast if is_hot.get(source, "/kernels/" in source) else slow
