"""The options that make the library small, and the files that are spared them for speed."""

import os
import platform
import posixpath
import re

_ON_X86 = platform.machine() == "x86_64"

FLAGS = ("--cxxopt=-std=c++17", *(["--copt=-msse3"] if _ON_X86 else []))

COPTS = (
    "-DEIGEN_USE_THREADS=",
    "-U_FORTIFY_SOURCE",
    # Without exceptions, nothing unwinds the stack.
    "-fno-asynchronous-unwind-tables",
    "-fno-exceptions",
    "-fno-unwind-tables",
    "-fno-stack-protector",
    "-fomit-frame-pointer",
    "-ftemplate-depth=900",
    "-fvisibility-inlines-hidden",
    "-fvisibility=hidden",
    # Messages name their source file. The last prefix that matches is the one removed.
    "-fmacro-prefix-map=resolver_runtime/=",
    "-fmacro-prefix-map=resolver_runtime/tree/=",
    "-fmacro-prefix-map=resolver_kernels/tree/=",
)
SMALL = ("-Os",)

_HOT_CORE = re.compile(r"/(threadpool|work_sharder)\.cc$")


def is_hot_core(source: str) -> bool:
    """Whether kernels' inner loops are scheduled through this file of the core."""
    return bool(_HOT_CORE.search(source))


def source_copts(source: str) -> tuple[str, ...]:
    return () if "kernels" in posixpath.dirname(source).split("/") else SMALL


def packs_relocations() -> bool:
    """Whether this system's loader reads packed relocations, which glibc does from 2.36 on."""
    try:
        version = re.fullmatch(r"glibc (\d+)\.(\d+).*", os.confstr("CS_GNU_LIBC_VERSION") or "")
    except (OSError, ValueError):
        return False
    return version is not None and (int(version[1]), int(version[2])) >= (2, 36)
