"""A C and C++ compiler for one platform: the machine's own, a user's, or the pinned Clang."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from resolver.builder.toolchain.platforms import Platform, host_platform
from resolver.errors import BuildError
from resolver.host.files import StrPath
from resolver.host.processes import run_captured

PACKAGE = "resolver_toolchain"
"""The folder in which a build finds a compiler's `files`. Commands name no path of this machine,
so that other machines can share their results."""

_INSTALL = "Install a C++ compiler, for example with `apt-get install g++`, or set CC to one."


@dataclass(frozen=True)
class Compiler:
    platform: Platform
    command: tuple[str, ...]
    """Compiles C and C++, and links."""
    archiver: tuple[str, ...]
    version: str
    """The first line of `--version`. Objects from another version are not reused."""
    march: str = ""
    flags: tuple[str, ...] = ()
    cxx_flags: tuple[str, ...] = ()
    """They come before `flags`, as C++'s headers must be searched before C's."""
    client_flags: tuple[str, ...] = ()
    """For a client's own C++, which was written for older compilers."""
    warning_flags: tuple[str, ...] = ("-Wall", "-Wextra", "-Wno-error")
    """For resolver's own C and C++. Only the pinned compiler's warnings are errors."""
    link_flags: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ("-lstdc++", "-lm")
    """The last arguments of every link command."""
    program_flags: tuple[str, ...] = ()
    """Extra flags for linking an executable."""
    files: Mapping[str, str | Path] = field(default_factory=dict)
    is_pinned: bool = False
    """Whether it is resolver's own, whose libraries must run on every system of the platform."""
    unversioned_libraries: tuple[Path, ...] = ()
    """The system's libraries whose symbols have no version, and so look undefined after a link."""
    licences: Mapping[str, Path] = field(default_factory=dict)
    """The licences of the runtime libraries that it links statically."""

    @property
    def placed_files(self) -> dict[str, str | Path]:
        """`files`, by their paths in the folder in which a command runs."""
        return {f"{PACKAGE}/{name}": content for name, content in self.files.items()}

    @property
    def is_clang(self) -> bool:
        return "clang" in self.version


def has_system_compiler() -> bool:
    return bool(_hosts_cc()) or bool(shutil.which("gcc") and shutil.which("g++"))


def system_compiler() -> Compiler:
    """`$CC`, or else GCC, with this machine's own C and C++ libraries."""
    if not has_system_compiler():
        raise BuildError("g++ is not on PATH", _INSTALL)
    host = host_platform()
    command = _hosts_cc() or _program("gcc", "CC is", _INSTALL)
    return replace(
        _identified(host, command),
        march=host.march + "".join(flag.replace("-m", "+") for flag in host.native_flags),
        flags=host.native_flags,
    )


def _hosts_cc() -> tuple[str, ...]:
    """`$CC`, unless it compiles for another system, as it does in a Yocto SDK."""
    if not os.environ.get("CC"):
        return ()
    command = _program(os.environ["CC"], "CC is", _INSTALL)
    target = _ask(command, "-dumpmachine")
    is_for_host = re.match(rf"{host_platform().processor}.*-linux(?!-(musl|android))", target)
    # An SDK for an x86-64 board differs from this machine's compiler only in its C library.
    is_of_sdk = "OECORE_TARGET_SYSROOT" in os.environ and "--sysroot" in os.environ["CC"]
    return command if is_for_host and not is_of_sdk else ()


def users_compiler(
    platform: Platform, cc: str, sysroot: StrPath | None, march: str, shared_libstdcxx: bool
) -> Compiler:
    """`cc` may hold flags, as `$CC` does in a Yocto SDK. A `-march` there is respected."""
    command = _program(cc, "--cc is", "Give --cc a C++ compiler, such as aarch64-linux-gnu-g++.")
    root = (f"--sysroot={os.path.abspath(sysroot)}",) if sysroot else ()
    tuned = any(word.startswith(("-march=", "-mcpu=")) for word in command)
    flags = (*root, *(() if tuned and not march else instruction_flags(platform, march)))
    runtime = ("-lstdc++",) if shared_libstdcxx else ("-l:libstdc++.a", "-static-libgcc")
    libc = [_ask([*command, *root], "-print-file-name=libc.so")] if platform.is_musl else []
    return replace(
        _identified(platform, command),
        unversioned_libraries=tuple(filter(Path.is_file, map(Path, libc))),
        march=march or ("" if tuned else platform.march),
        flags=flags,
        # A C++ driver would otherwise add the shared C++ library by itself.
        link_flags=(*flags, *(() if shared_libstdcxx else ("-static-libstdc++",))),
        libraries=(*runtime, "-lm"),
    )


def tolerant_flags(version: str) -> tuple[str, ...]:
    """The flags with which today's compilers accept what GCC accepted when a client was written.

    Clang 19 and GCC 15 began to reject mistakes in templates that are never instantiated, as
    OpenFst has. Older GCCs ignore the flag.
    """
    if "clang" not in version:
        return ("-Wno-template-body",)
    return (
        "-fdelayed-template-parsing",
        "-Wno-c++11-narrowing",
        "-Wno-register",
        "-Wno-dynamic-exception-spec",
        "-Wno-missing-template-arg-list-after-template-kw",
        # libstdc++ keeps what C++17 removed, and libc++ does so only on request.
        *(
            f"-D_LIBCPP_ENABLE_CXX17_REMOVED_{name}"
            for name in ("AUTO_PTR", "BINDERS", "RANDOM_SHUFFLE", "UNARY_BINARY_FUNCTION")
        ),
    )


def gcc_for(platform: Platform) -> str:
    name = "g++" if platform == host_platform() else f"{platform.triple}-g++"
    if shutil.which(name) is None:
        package = "g++-" + platform.triple.replace("_", "-")
        example = "" if platform.is_musl else f"for example with `apt-get install {package}`, "
        raise BuildError(
            f"--shared-libstdc++ needs a compiler that has that library, and {name} is not on PATH",
            f"Install it, {example}or name one with --cc.",
        )
    return name


def instruction_flags(platform: Platform, march: str) -> tuple[str, ...]:
    return (f"-march={march or platform.march}", *platform.flags)


def run_compiler(
    command: Sequence[str], folder: Path, subject: str, hint: str
) -> "subprocess.CompletedProcess[str]":
    """Run one step of building `subject`, outside Bazel."""
    result = run_captured(command, cwd=folder)
    if result.returncode:
        raise BuildError(f"cannot build {subject}: {result.stderr.strip()[-600:]}", hint)
    return result


def _program(text: str, subject: str, hint: str) -> tuple[str, ...]:
    words = [text] if shutil.which(text) else shlex.split(text)
    found = shutil.which(words[0]) if words else None
    if found is None:
        raise BuildError(f"{subject} {text}, which is not a program", hint)
    return (os.path.abspath(found), *words[1:])


def _identified(platform: Platform, command: tuple[str, ...]) -> Compiler:
    """An installed compiler, with the archiver and the version that it reports."""
    archiver = _ask(command, "-print-prog-name=ar")
    version = _ask(command, "--version").partition("\n")[0]
    archiver = shutil.which(archiver) or archiver
    return Compiler(platform, command, (archiver,), version, client_flags=tolerant_flags(version))


def _ask(command: Sequence[str], flag: str) -> str:
    answer = run_captured([*command, flag])
    if answer.returncode:
        raise BuildError(f"{command[0]} {flag} failed: {answer.stderr.strip()[:300]}", _INSTALL)
    return answer.stdout.strip()
