"""Compiling custom ops into a library that Python TensorFlow can load."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from resolver.bazel.invocation import first_error
from resolver.builder.compile.symbols import undefined_symbols
from resolver.builder.ops.sources import OpSources
from resolver.builder.toolchain.compilers import has_system_compiler, system_compiler
from resolver.errors import BuildError
from resolver.host.cache import cache_dir, created, digest
from resolver.host.folders import synchronize
from resolver.host.processes import run_captured
from resolver.reference.wheel import Wheel

_LIBRARY = "custom_ops.so"
_FLAGS = (
    *("-O1", "-w", "-fPIC", "-iquote.", "-DNDEBUG"),
    *("-DEIGEN_USE_THREADS=", "-DEIGEN_MAX_ALIGN_BYTES=64"),
)
_OR_LIBRARY = "give --op-library a build of the ops for this TensorFlow."


def build_for_wheel(sources: OpSources, wheel: Wheel) -> Path:
    """The library, which is compiled only if the cache does not have it."""
    # The wheel is linked to libstdc++, which the pinned Clang does not have.
    if not has_system_compiler():
        raise BuildError(
            "building custom ops for Python TensorFlow needs g++, which is not on PATH",
            f"Install it, for example with `apt-get install g++`, or {_OR_LIBRARY}",
        )
    compiler = system_compiler()
    folders = (".", *wheel.third_party_folders, "external/icu/icu4c/source/common")
    flags = [
        *_FLAGS,
        f"-D_GLIBCXX_USE_CXX11_ABI={int(wheel.has_new_abi)}",
        *(f"-isystem{wheel.include / folder}" for folder in folders),
    ]

    def fill(folder: Path) -> None:
        def run(*arguments: str | Path) -> None:
            done = run_captured([*compiler.command, *arguments], cwd=folder / "sources")
            if done.returncode:
                raise _failure(done.stderr, wheel)

        def compile_source(source: str) -> str:
            standard = [] if source.endswith(".c") else [f"-std=c++{wheel.cxx_standard}"]
            run(*standard, *flags, "-c", source, "-o", source + ".o")
            return source + ".o"

        synchronize(folder / "sources", sources.files)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(compile_source, sources.compiled))
        run("-shared", "-o", folder / _LIBRARY, *objects, *_link_flags(wheel), *compiler.libraries)

    key = digest(sources, flags, wheel.version, compiler.version)
    return created(cache_dir() / "ops" / key, fill) / _LIBRARY


def _link_flags(wheel: Wheel) -> Sequence[str | Path]:
    return ("-Wl,-z,defs,--as-needed", *sorted(wheel.folder.glob("libtensorflow_*.so*")))


def _failure(output: str, wheel: Wheel) -> BuildError:
    subject = f"the custom ops do not build for Python TensorFlow {wheel.version}"
    if symbols := undefined_symbols(output):
        return BuildError(
            f"{subject}: nothing defines {symbols[0].text}",
            "Give --op-source the file that defines it too. If it is in another library, such as "
            f"ICU, {_OR_LIBRARY}",
        )
    return BuildError(
        f"{subject}: {first_error(output)}",
        "If one of your headers was not found, give it to --op-source too.",
    )
