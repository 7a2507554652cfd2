"""libtensorflow.a. It has a single member, so a program that uses any of it gets every kernel."""

import re
from collections.abc import Iterable
from pathlib import Path

from resolver.builder.forms.sealing import sealed
from resolver.builder.toolchain.compilers import Compiler, run_compiler
from resolver.host import elf
from resolver.host.folders import synchronize

NAME = "libtensorflow.a"
OBJECT = "tensorflow.o"
"""Bazel links this file beside the shared library, from the same objects."""
LINKER_SCRIPT = "object.lds"

_C_API = re.compile(r"TFE?_\w+")
_ALWAYS_LINKED = ("c", "gcc_s")


def link_options(functions: Iterable[str], package: str) -> list[str]:
    """How `OBJECT` is linked. It keeps what the C API's `functions` and the constructors use."""
    return ["-r", f"-Wl,-T,{package}/{LINKER_SCRIPT}", *(f"-Wl,-u,{name}" for name in functions)]


def make(shared_library: Path, compiler: Compiler, folder: Path) -> Path:
    synchronize(folder, compiler.placed_files)
    (folder / OBJECT).write_bytes(sealed(shared_library.with_name(OBJECT).read_bytes(), _C_API))
    run_compiler([*compiler.archiver, "rcsD", NAME, OBJECT], folder, NAME, "Check the free space.")
    return folder / NAME


def system_libraries(shared_library: Path) -> list[str]:
    """The flags that a program needs after the archive: what the shared library depends on."""
    with elf.opened(shared_library) as file:
        names = [re.match(r"lib([^.]+)", name) for name in file.needed]
    return [f"-l{name[1]}" for name in names if name and name[1] not in _ALWAYS_LINKED]
