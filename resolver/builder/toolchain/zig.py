"""The pinned Clang and lld, which come in Zig's package with glibc's headers and libc++'s source.

Zig's own driver refuses many of the linker's flags, and keeps a second cache of every object. So
it is run once for each platform, to build the C and C++ libraries and to show the flags that it
gives Clang. From then on Clang is run directly.
"""

import json
import os
import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import arpy

from resolver.builder.toolchain import musl
from resolver.builder.toolchain.compilers import (
    PACKAGE,
    Compiler,
    instruction_flags,
    tolerant_flags,
)
from resolver.builder.toolchain.platforms import OLDEST_GLIBC, Platform
from resolver.errors import BuildError
from resolver.host import elf
from resolver.host.downloads import Artifact, Fetcher
from resolver.host.downloads.artifacts import ZIG, ZIG_VERSION, zig_program
from resolver.host.processes import run_captured

_ZIG = f"{PACKAGE}/zig/zig"
_LINKER = '#!/bin/sh\nexec "${0%/*}/zig/zig" ld.lld "$@"\n'
_LINKER_FILES = {"ld.lld": _LINKER}
_CXX_LIBRARIES = ("-lc++", "-lc++abi", "-lunwind")
# Before glibc 2.34, threads, clocks and dlopen were libraries of their own.
_C_LIBRARIES = ("-lm", "-lpthread", "-ldl", "-lrt", "-lc", "-lc_nonshared", "-lld")
_LICENCES = {
    "compiler-rt/LICENSE": "LICENSE",
    **{
        f"{name}/LICENSE.TXT": f"lib/{name}/LICENSE.TXT"
        for name in ("libcxx", "libcxxabi", "libunwind")
    },
}
_GLIBC_LICENCES = {"glibc-nonshared/LICENSES": "lib/libc/glibc/LICENSES"}
_FOR_CLIENTS = "client_headers"
_SORT_HEADER = "__algorithm/sort.h"
_ZIGS_PROCESSORS = {"armv7-a": "generic+v7a+neon"}


def has_own_lld() -> bool:
    return shutil.which("ld.lld") is not None


def with_lld(compiler: Compiler, fetcher: Fetcher) -> Compiler:
    """The same compiler, linking with lld: the machine's own, or else the pinned one."""
    if "-fuse-ld=lld" in compiler.link_flags:
        return compiler
    flags = (*compiler.link_flags, "-fuse-ld=lld")
    if own := shutil.which("ld.lld"):
        files: dict[str, str | Path] = {"ld.lld": Path(own).absolute()}
    else:
        fetcher.get(ZIG)
        files = {"zig": zig_program().parent, **_LINKER_FILES}
    return replace(compiler, link_flags=(*flags, f"-B{PACKAGE}"), files={**compiler.files, **files})


def system_libraries(platform: Platform) -> Artifact:
    """libc++, and musl or stubs of the oldest glibc. They are built here, from other artifacts."""
    return Artifact(
        f"the C and C++ libraries for {platform.name}",
        f"provisioned/zig-{ZIG_VERSION}-system-{platform.name}",
        lambda folder, transferred: _build_libraries(platform, folder),
        made_from=(ZIG, musl.SOURCE) if platform.is_musl else (ZIG,),
    )


def pinned_compiler(platform: Platform, march: str, fetcher: Fetcher) -> Compiler:
    libraries = fetcher.get(system_libraries(platform))
    target, cxx_flags, flags = json.loads((libraries / "flags.json").read_text())
    machine = (f"--target={target}", *instruction_flags(platform, march))
    place = f"{PACKAGE}/{platform.name}"
    c_libraries = ("-lc",) if platform.is_musl else _C_LIBRARIES
    licences = _LICENCES | ({} if platform.is_musl else _GLIBC_LICENCES)
    compiler = Compiler(
        platform,
        command=(_ZIG, "clang", "--no-default-config"),
        archiver=(_ZIG, "ar"),
        version=f"clang of Zig {ZIG_VERSION}",
        march=march or platform.march,
        flags=(*machine, "-nostdinc", *flags),
        # TensorFlow 2.14 specializes std::is_signed, which today's libc++ calls an error.
        cxx_flags=(*cxx_flags, "-Wno-invalid-specialization"),
        client_flags=(*tolerant_flags("clang"), f"-I{PACKAGE}/{_FOR_CLIENTS}"),
        warning_flags=("-Wall", "-Wextra", "-Werror"),
        link_flags=(
            *machine,
            "-nostdlib",
            "-fuse-ld=lld",
            f"--ld-path={PACKAGE}/ld.lld",
            f"-L{place}",
            "-Wl,--as-needed",
            # Exported, this `operator new` would replace that of the program that loads us.
            "-Wl,--exclude-libs=libc++.a:libc++abi.a:libunwind.a",
        ),
        libraries=(*_CXX_LIBRARIES, "-Wl,--as-needed", *c_libraries, "-lcompiler_rt"),
        program_flags=("-pie", f"{place}/Scrt1.o", f"-Wl,--dynamic-linker={platform.loader}"),
        files={
            "zig": zig_program().parent,
            platform.name: libraries,
            f"{_FOR_CLIENTS}/{_SORT_HEADER}": _tolerant_sort(),
            **_LINKER_FILES,
        },
        is_pinned=True,
        unversioned_libraries=(libraries / "libc.so",) if platform.is_musl else (),
        licences={name: zig_program().parent / path for name, path in licences.items()},
    )
    return musl.adapted(compiler)


def _tolerant_sort() -> str:
    """libc++'s `std::sort` writes through a const iterator, which libstdc++'s never does.

    Proxy iterators such as KenLM's do not allow that, so clients get a copy without the `const`.
    """
    text = (zig_program().parent / "lib/libcxx/include" / _SORT_HEADER).read_text()
    return text.replace("const _RandomAccessIterator __begin", "_RandomAccessIterator __begin")


def _build_libraries(platform: Platform, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        (Path(scratch) / "zig").symlink_to(zig_program().parent)
        (Path(scratch) / "main.cc").write_text("int main() { throw 0; }\n")
        glibc = ".".join(map(str, OLDEST_GLIBC))
        target = (
            [platform.triple, "-dynamic"] if platform.is_musl else [f"{platform.triple}.{glibc}"]
        )
        command = [str(zig_program()), "c++", "-target", *target]
        command += [f"-mcpu={_ZIGS_PROCESSORS.get(platform.march, 'baseline')}"]
        command += ["-Os", "-s", "-fPIC", "-pie", "-ffunction-sections", "-fdata-sections"]
        caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), f"{scratch}/cache")
        shown = {"ZIG_VERBOSE_CC": "1", "ZIG_VERBOSE_LINK": "1"}
        environment = {**os.environ, **caches, **shown}
        result = run_captured([*command, "main.cc", "-o", "main"], cwd=scratch, env=environment)
        if result.returncode:
            raise BuildError(
                f"cannot build the C++ library for {platform.name}: {result.stderr[-600:]}",
                "If space or memory ran out, free some. Or name your own compiler with --cc.",
            )
        lines = result.stderr.splitlines()
        link = next(line for line in lines if " -o main " in line)
        for name in re.findall(r"cache/o/\w+/(?:lib\S+|Scrt1\.o)", link):
            # `-lc` looks for libc.so, whatever version the name ends in.
            shutil.copy(Path(scratch, name), folder / re.sub(r"\.\d+$", "", Path(name).name))
        flags = _flags_of(next(line for line in lines if " main.cc " in line))
    _remove_duplicates(folder)
    if platform.is_musl:
        musl.build(platform, folder)
    (folder / "flags.json").write_text(json.dumps(flags))


def _remove_duplicates(folder: Path) -> None:
    """Remove `memcpy`, `exp` and so on from Zig's compiler-rt: glibc's are many times faster.

    Its `__stack_chk_guard` goes too. That is a constant, where the one in ARM's loader is random.

    compiler-rt is one object, so a link that needs any of its functions would get them all.
    """
    names: set[str] = set()
    for stub in filter(Path.exists, (folder / f"lib{name}.so" for name in ("c", "m", "ld"))):
        with elf.opened(stub) as library:
            names |= library.exported
    path = folder / "libcompiler_rt.a"
    content = path.read_bytes()
    with arpy.Archive(str(path)) as archive:
        for member in [member.read() for member in archive]:
            content = content.replace(member, elf.without_definitions(member, names))
    path.write_bytes(content)


def _flags_of(command: str) -> tuple[str, list[str], list[str]]:
    """The target, the flags for C++ alone, and those for C too, in a command line of Clang."""
    folders = re.findall(r" -isystem .*?ziglang/(lib/\S+)", command)
    flags = [f"-isystem{PACKAGE}/zig/{folder}" for folder in folders]
    flags += re.findall(r"(?<= )-D_\S+", command)
    for_cxx = [flag for flag in flags if re.search("libcxx|_LIBC(PP|XX)", flag)]
    target = command.partition(" -target ")[2].split()[0]
    return target, for_cxx, [flag for flag in flags if flag not in for_cxx]
