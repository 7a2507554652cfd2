"""The fused kernels that an optimized model's hints ask for. Their source is in `native/fused`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from resolver import kernel_hints
from resolver.builder.compile.core_package import PACKAGE, OptionalLibrary
from resolver.builder.compile.kernels_package import PACKAGE as KERNELS_PACKAGE
from resolver.builder.tf_2_14 import third_party, tuning, vector_kernels
from resolver.builder.tf_2_14.xnnpack import MICROKERNELS, Microkernel
from resolver.builder.toolchain.compilers import Compiler
from resolver.builder.toolchain.platforms import Platform
from resolver.host.downloads import Fetcher
from resolver.host.quoting import string_literal
from resolver.host.resources import native_files
from resolver.host.templates import render
from resolver.plan import Plan

_FOLDER = "fused"
_XNNPACK = f"third_party/{third_party.XNNPACK.name}"
_VNNI = ("-mavx512f", "-mfma", "-mavx512vnni", "-DRESOLVER_VNNI")


@dataclass(frozen=True)
class _Files:
    ops: tuple[str, ...]
    """In `ops`, without the suffix. They use TensorFlow's headers."""
    loops: tuple[str, ...]


_LAYER_OPS = ("layers", "lstm_layer", "window")
_LAYER_LOOPS = ("packed_product", "quantizing", "lstm")
_ALWAYS = _Files(("pass", "fusion", "weights", "executor"), ("packed_matrix", "best_array_loops"))
_BY_HINT = {
    kernel_hints.PACKED: _Files(("float_layers", *_LAYER_OPS), ("float_gemms", *_LAYER_LOOPS)),
    kernel_hints.INT8: _Files(("int8_layers", *_LAYER_OPS), ("int8_gemms", *_LAYER_LOOPS)),
    kernel_hints.DEPTHWISE: _Files(("depthwise_layer", "window"), ("depthwise",)),
    kernel_hints.POOLING: _Files(("pooling_layer", "window"), ("pooling",)),
    kernel_hints.ELEMENTWISE: _Files(("elementwise_chain",), ("row_program",)),
}


@dataclass(frozen=True)
class Variant:
    """One compilation of a file that is compiled for several instruction sets."""

    source: str
    macro: str
    table: str
    """The object that it defines, which it learns from the macro."""
    flags: tuple[str, ...]


def hints_in(plan: Plan) -> list[str]:
    """The hints of the nodes that run."""
    needs = (each.need for each in plan.provisions if each.kernel)
    found = {variant.get(kernel_hints.ATTRIBUTE) for need in needs for variant in need.variants}
    return [hint for hint in _BY_HINT if hint in found]


def optional_libraries(plan: Plan, compiler: Compiler, fetcher: Fetcher) -> list[OptionalLibrary]:
    if not (hints := hints_in(plan)):
        return []
    licences = {}
    if microkernels_for(hints, compiler.platform):
        fetcher.require([third_party.XNNPACK.artifact])
        licences = third_party.licences_of([third_party.XNNPACK])
    return [OptionalLibrary(f"//{PACKAGE}/{_FOLDER}", partial(_files, hints, compiler), licences)]


def microkernels_for(hints: Sequence[str], platform: Platform) -> list[Microkernel]:
    return [each for hint in hints for each in MICROKERNELS.get((hint, platform.processor), ())]


def variants_for(hints: Sequence[str], platform: Platform) -> Iterator[Variant]:
    sets = platform.instruction_sets
    for each in sets:
        yield Variant("array_loops", "RESOLVER_ARRAY_LOOPS", f"{each.name}_loops", each.flags)
    if platform.processor == "x86_64" and kernel_hints.PACKED in hints:
        for each in sets:
            yield Variant("x86_gemm", "RESOLVER_GEMM", f"{each.name}_gemm", each.flags)
    if platform.processor == "x86_64" and kernel_hints.INT8 in hints:
        yield Variant("x86_gemm", "RESOLVER_GEMM", "vnni_gemm", _VNNI)


def _files(hints: Sequence[str], compiler: Compiler) -> dict[str, str | Path]:
    wanted = [_ALWAYS, *(_BY_HINT[hint] for hint in hints)]
    microkernels = microkernels_for(hints, compiler.platform)
    build = render(
        f"{_FOLDER}/BUILD.j2",
        ops=sorted({name for files in wanted for name in files.ops}),
        loops=sorted({name for files in wanted for name in files.loops}),
        variants=list(variants_for(hints, compiler.platform)),
        libraries=[f"//{PACKAGE}/{_XNNPACK}"] if microkernels else [],
        copts=tuning.copts(compiler),
        small=tuning.small(compiler),
        runtime_package=PACKAGE,
        kernels_package=KERNELS_PACKAGE,
    )
    own = native_files(_FOLDER) | {"BUILD": build}
    return {
        **vector_kernels.files(compiler),
        **{f"{_FOLDER}/{name}": text for name, text in own.items()},
        **(_xnnpack_files(microkernels, compiler) if microkernels else {}),
    }


def _xnnpack_files(
    microkernels: Sequence[Microkernel], compiler: Compiler
) -> dict[str, str | Path]:
    files: dict[str, str | Path] = {_XNNPACK: third_party.XNNPACK.artifact.folder}
    sources = {}
    for each in microkernels:
        source = Path(each.path).name if each.architecture else each.path
        sources[source] = each.flags
        if each.architecture:
            text = f".arch {each.architecture}\n#include {string_literal(each.path)}\n"
            files[f"{_XNNPACK}/{source}"] = text
    build = render(f"{_FOLDER}/xnnpack.BUILD.j2", sources=sources, copts=tuning.copts(compiler))
    return files | {f"{_XNNPACK}/BUILD": build}
