"""Checking which glibc version and which shared libraries a finished library needs."""

import re
from pathlib import Path

from resolver.builder.toolchain.compilers import Compiler
from resolver.builder.toolchain.platforms import OLDEST_GLIBC
from resolver.errors import FindingError
from resolver.host import elf

_OF_GLIBC = re.compile(r"lib(c|m|dl|pthread|rt)\.so\.\d+|ld-linux.*")
_OF_GCC = re.compile(r"lib(stdc\+\+|gcc_s)\.so\.\d+")


def glibc_needed(library: Path) -> tuple[int, ...]:
    """The oldest glibc that has all the symbol versions which a library asks for."""
    with elf.opened(library) as file:
        versions = file.needed_versions
    named = (version for version in versions if re.match(r"GLIBC_\d", version))
    return max((tuple(map(int, re.findall(r"\d+", name))) for name in named), default=())


def review(library: Path, compiler: Compiler, shared_libstdcxx: bool) -> list[str]:
    """Return notes on anything that the library needs beyond the oldest supported glibc.

    With the pinned compiler such a need is an error. A user's own compiler links to the C library
    of its sysroot, which is what that user wants.
    """
    with elf.opened(library) as file:
        machine, needed = file.machine, file.needed
    if machine != compiler.platform.elf_machine:
        raise FindingError(
            f"{library.name}: it is for {machine}, and not for {compiler.platform.name}",
            "Give --platform the machine that --cc compiles for.",
        )
    others = [
        name
        for name in needed
        if not _OF_GLIBC.fullmatch(name) and not (shared_libstdcxx and _OF_GCC.fullmatch(name))
    ]
    if (glibc := glibc_needed(library)) > OLDEST_GLIBC:
        others.append(f"glibc {'.'.join(map(str, glibc))}")
    if others and compiler.glibc == OLDEST_GLIBC:
        raise FindingError(
            f"{library.name}: it needs {', '.join(others)}, which old systems may lack",
            "Take that library out of the linkopts, or build with your own --cc and --sysroot.",
        )
    if not others:
        return []
    return [
        f"With this compiler, {library.name} needs {', '.join(others)}. For older systems, use "
        f"`--platform {compiler.platform.name}` with resolver's own compiler."
    ]
