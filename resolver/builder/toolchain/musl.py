"""musl, the C library of Alpine: a build of it, and what libraries need in order to run well on it.

Zig's package has musl's headers, but no loader, and much of its static C library is Zig's own.
So the authors' release is compiled. Libraries are linked to that, and verified with it.
"""

import os
import re
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from resolver.builder.toolchain.compilers import PACKAGE, Compiler, run_compiler
from resolver.builder.toolchain.platforms import Platform
from resolver.host.cache import cache_dir, created, digest
from resolver.host.downloads import Artifact, pins
from resolver.host.downloads.artifacts import unpack_source, zig_program
from resolver.host.folders import synchronize
from resolver.host.resources import native_files

VERSION = "1.2.3"
SOURCE = Artifact(
    f"the source of musl {VERSION}",
    f"provisioned/musl-{VERSION}",
    partial(unpack_source, "musl"),
    pins.archive("musl"),
)
COMPILE_FLAGS = (
    # Abseil names `off64_t`.
    "-D_LARGEFILE64_SOURCE",
    # Eigen would put buffers of 128 kB on the stack, which is all that a caller's thread may have.
    "-DEIGEN_STACK_ALLOCATION_LIMIT=16384",
)

_WRAPPED = ("pthread_create", "malloc", "free")
_HINT = "If space or memory ran out, free some."


def library_name(platform: Platform) -> str:
    """Alpine's name for the C library, which its packaging tools and auditwheel look for.

    musl's loader takes any name that starts with `libc.` to mean itself.
    """
    return f"libc.musl-{platform.processor}.so.1"


def adapted(compiler: Compiler) -> Compiler:
    """For musl, a compiler that also links native/musl/ into all that it makes."""
    if not compiler.platform.is_musl:
        return compiler
    sources = native_files("musl")
    command = [*compiler.command, *compiler.flags, *compiler.warning_flags]
    command += ["-O2", "-fPIC", "-fvisibility=hidden", "-ffunction-sections", "-xc", "-c", *sources]
    # Bazel does not read a compiler's files, so their names must change with their content.
    name = f"musl-support-{digest(sources, command, compiler.version)}"

    def fill(folder: Path) -> None:
        synchronize(folder, {**sources, **compiler.placed_files})
        objects = [Path(source).with_suffix(".o").name for source in sources]
        for step in (command, [*compiler.archiver, "rcsD", "support.a", *objects]):
            run_compiler(step, folder, "the support for musl", "Check that --cc compiles C.")

    archive = created(cache_dir() / "static" / name, fill) / "support.a"
    wraps = "-Wl" + "".join(f",--wrap={function}" for function in _WRAPPED)
    return replace(
        compiler,
        flags=(*compiler.flags, *COMPILE_FLAGS),
        libraries=(wraps, f"-L{PACKAGE}", f"-l:{name}.a", *compiler.libraries),
        files={**compiler.files, f"{name}.a": archive},
    )


def build(platform: Platform, folder: Path) -> None:
    """Put libc.so, the loader, libc.a and crt1.o in `folder`, which must have compiler-rt.

    These are the steps of musl's Makefile, since a machine without a compiler has no `make`.
    """
    root, processor = SOURCE.folder, platform.processor
    zig = str(zig_program())
    includes = (f"arch/{processor}", "arch/generic", "src/include", "src/internal", "include")
    with tempfile.TemporaryDirectory(dir=folder) as name:
        scratch = Path(name)
        run = partial(run_compiler, folder=scratch, subject=f"musl for {processor}", hint=_HINT)
        synchronize(scratch, _generated_headers(processor))
        clang = [zig, "clang", "--no-default-config", f"--target={platform.triple}", "-c", "-w"]
        clang += ["-std=c99", "-ffreestanding", "-nostdinc", "-D_XOPEN_SOURCE=700", "-I."]
        clang += [f"-I{root / include}" for include in includes]
        clang += ["-O2", "-fPIC", "-frounding-math", "-fno-strict-aliasing", "-Wa,--noexecstack"]
        clang += ["-fno-stack-protector", "-fno-asynchronous-unwind-tables", "-ffunction-sections"]

        def compiled(source: Path) -> str:
            output = "-".join(source.relative_to(root).with_suffix(".o").parts)
            run([*clang, str(source), "-o", output])
            return output

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            objects = list(
                pool.map(compiled, _sources(("src/*", "src/malloc/mallocng"), processor))
            )
            loader = list(pool.map(compiled, _sources(("ldso",), processor)))
        run([*clang, "-DCRT", str(root / "crt/crt1.c"), "-o", str(folder / "crt1.o")])
        run([zig, "ar", "rcsD", str(folder / "libc.a"), *objects])
        link = [zig, "ld.lld", "-shared", "--entry=_dlstart", f"-soname={library_name(platform)}"]
        link += [f"--dynamic-list={root / 'dynamic.list'}", "--exclude-libs=ALL", "--gc-sections"]
        link += ["--no-undefined", "-o", str(folder / "libc.so")]
        run([*link, *objects, *loader, str(folder / "libcompiler_rt.a")])
    # These are part of musl's libc, but link commands name them.
    for name in ("dl", "m", "pthread", "resolv", "rt", "util"):
        (folder / f"lib{name}.a").write_text("!<arch>\n")
    (folder / "lib").mkdir()
    (folder / platform.loader.lstrip("/")).symlink_to("../libc.so")


def _sources(folders: Sequence[str], processor: str) -> list[Path]:
    """A file in a folder that is named after the processor replaces the portable one."""
    found: dict[Path, Path] = {}
    for folder in folders:
        found |= {path.with_suffix(""): path for path in SOURCE.folder.glob(f"{folder}/*.c")}
        for path in SOURCE.folder.glob(f"{folder}/{processor}/*.[csS]"):
            found[path.parents[1] / path.stem] = path
    return sorted(found.values())


def _generated_headers(processor: str) -> dict[str, str]:
    root = SOURCE.folder
    calls = (root / f"arch/{processor}/bits/syscall.h.in").read_text()
    renamed = "".join(re.findall(r".*__NR_.*\n", calls)).replace("__NR_", "SYS_")
    script = ["sed", "-f", "tools/mkalltypes.sed"]
    script += [f"arch/{processor}/bits/alltypes.h.in", "include/alltypes.h.in"]
    return {
        "bits/alltypes.h": run_compiler(script, root, "musl's headers", "Install sed.").stdout,
        "bits/syscall.h": calls + renamed,
        "version.h": f'#define VERSION "{VERSION}"\n',
    }
