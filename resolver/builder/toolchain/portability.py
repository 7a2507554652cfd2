"""Checking which C library and which shared libraries a finished library needs."""

import re
from pathlib import Path

from resolver.builder.toolchain.compilers import Compiler
from resolver.builder.toolchain.platforms import OLDEST_GLIBC, PLATFORMS, Platform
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


def is_system(name: str) -> bool:
    """Whether a library of this name is a part of the C library."""
    return bool(_OF_GLIBC.fullmatch(name) or elf.MUSL.fullmatch(name))


def platform_of(library: Path) -> Platform | None:
    """The platform that a shared library is for, if it is a known one."""
    with elf.opened(library) as file:
        machine, is_musl = file.machine, file.needs_musl
    return next((p for p in PLATFORMS if (p.elf_machine, p.is_musl) == (machine, is_musl)), None)


def review(library: Path, compiler: Compiler, shared_libstdcxx: bool) -> list[str]:
    """Return notes on anything that the library needs beyond musl or the oldest glibc.

    With the pinned compiler such a need is an error. A user's own compiler links to the C library
    of its sysroot, which is what that user wants.
    """
    is_musl = compiler.platform.is_musl
    with elf.opened(library) as file:
        machine, needed = file.machine, file.needed
    if machine != compiler.platform.elf_machine:
        raise FindingError(
            f"{library.name}: it is for {machine}, and not for {compiler.platform.name}",
            "Give --platform the machine that --cc compiles for.",
        )
    if any(map(_OF_GLIBC.fullmatch if is_musl else elf.MUSL.fullmatch, needed)):
        raise FindingError(
            f"{library.name}: it needs {', '.join(needed)}, so it is not for "
            + compiler.platform.name,
            "Give --platform the system that --cc compiles for: with musl, its name ends in -musl.",
        )
    own = elf.MUSL if is_musl else _OF_GLIBC
    others = [
        name
        for name in needed
        if not own.fullmatch(name) and not (shared_libstdcxx and _OF_GCC.fullmatch(name))
    ]
    if (glibc := glibc_needed(library)) > OLDEST_GLIBC:
        others.append(f"glibc {'.'.join(map(str, glibc))}")
    if others and compiler.is_pinned:
        raise FindingError(
            f"{library.name}: it needs {', '.join(others)}, which other systems may lack",
            "Take that library out of the linkopts, or build with your own --cc and --sysroot.",
        )
    if not others:
        return []
    return [
        f"With this compiler, {library.name} needs {', '.join(others)}. For older systems, use "
        f"`--platform {compiler.platform.name}` with resolver's own compiler."
    ]
