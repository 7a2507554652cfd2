"""The microkernels of XNNPACK that each hint needs on each processor.

Only these files are compiled. XNNPACK's operators, with their own thread pool and their table of
every kernel, are left out: `native/fused/loops` chooses among the microkernels and calls them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from resolver import kernel_hints


@dataclass(frozen=True)
class Microkernel:
    path: str
    flags: tuple[str, ...] = ()
    architecture: str = ""
    """For assembly that needs more than the platform's instructions. A flag would be overridden."""


_AVX2 = ("-mavx2", "-mfma")
_AVX512 = ("-mavx512f", "-mfma")
_SKYLAKE = (*_AVX512, "-mavx512bw", "-mavx512cd", "-mavx512dq", "-mavx512vl")


def _files(
    family: str, *variants: str, flags: tuple[str, ...] = (), architecture: str = ""
) -> Iterator[Microkernel]:
    """Each variant is a tile size, and the rest of the file's name."""
    for size, rest in map(str.split, variants):
        suffix = "S" if rest.startswith("asm-") else "c"
        path = f"src/{family}/gen/{family}-{size}-minmax-{rest}.{suffix}"
        yield Microkernel(path, flags, architecture)


def _assembly(prefix: str, *variants: str) -> Iterator[Microkernel]:
    return _files("f32-gemm", *(each.replace(" ", f" asm-{prefix}-") for each in variants))


_INT8, _DEPTHWISE = "qd8-f32-qc8w-gemm", "f32-dwconv"

MICROKERNELS: dict[tuple[str, str], tuple[Microkernel, ...]] = {
    (kernel_hints.PACKED, "aarch64"): (
        *_assembly("aarch64-neonfma", "1x8 cortex-a53-prfm", "1x8 cortex-a75-prfm"),
        *_assembly("aarch64-neonfma", "1x8 ld128-acc4", "6x8 ld128", "6x8 cortex-a53-prfm"),
        *_assembly("aarch64-neonfma", "6x8 cortex-a55", "6x8 cortex-a73", "6x8 cortex-a75-prfm"),
    ),
    (kernel_hints.PACKED, "arm"): (
        *_assembly("aarch32-neon", "1x8 cortex-a53-prfm", "4x8 cortex-a7", "4x8 cortex-a55"),
        *_assembly("aarch32-neon", "4x8 cortex-a53-prfm", "4x8 cortex-a75-prfm"),
    ),
    (kernel_hints.INT8, "x86_64"): (
        *_files(_INT8, "1x16c8 avx512skx-prfm", "8x16c8 avx512skx-prfm", flags=_SKYLAKE),
        *_files(_INT8, "1x8c8 avx2", "4x8c8 avx2", flags=_AVX2),
        *_files(_INT8, "1x4c8 sse2-ld64", "4x4c8 sse2-ld64"),
    ),
    (kernel_hints.INT8, "aarch64"): (
        *_files(_INT8, "1x16 neon-mlal-lane", "4x16 neon-mlal-lane"),
        *_files(
            _INT8,
            "4x16c4 asm-aarch64-neondot-cortex-a55",
            "4x16c4 asm-aarch64-neondot-ld128",
            architecture="armv8.2-a+dotprod",
        ),
    ),
    (kernel_hints.INT8, "arm"): (*_files(_INT8, "1x8 neon-mlal-lane", "4x8 neon-mlal-lane"),),
    (kernel_hints.DEPTHWISE, "x86_64"): (
        *_files(_DEPTHWISE, "9p16c avx512f", "25p16c avx512f", flags=_AVX512),
        *_files(_DEPTHWISE, "9p16c fma3", "25p8c fma3", flags=_AVX2),
    ),
    (kernel_hints.DEPTHWISE, "aarch64"): (*_files(_DEPTHWISE, "9p8c neonfma", "25p8c neonfma"),),
    (kernel_hints.DEPTHWISE, "arm"): (*_files(_DEPTHWISE, "9p8c neon", "25p8c neon"),),
}
