"""The real C preprocessor, run over a reduced copy of the tree.

In the copy, headers keep only their directives, includes that the tree lacks are dropped, and
the registering macros expand to markers. So no third-party header is needed, and a file takes
milliseconds.
"""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from resolver.errors import BuildError
from resolver.host.processes import run_captured
from resolver.host.templates import render
from resolver.index.indexer.cpp.sources import DIRECTIVE, INCLUDE, KERNEL_MACROS, OP_MACROS, Sources
from resolver.index.tree.checkout import HEADER_SUFFIXES

CUDA_DEFINES = (
    *("GOOGLE_CUDA=1", "TENSORFLOW_USE_NVCC=1"),
    *("CUDA_VERSION=12000", "CUDNN_VERSION=8900", "CUDNN_MAJOR=8"),
)

# The platform is stated, not taken from the host, so that every machine makes the same index.
_PLATFORM = (
    *("__linux__", "__unix__", "__x86_64__", "__SSE2__", "__SSE3__", "__GNUC__=12", "NDEBUG"),
    *("__GNUC_MINOR__=2", "__ORDER_LITTLE_ENDIAN__=1234", "__BYTE_ORDER__=1234"),
)
_OURS = (*KERNEL_MACROS, *OP_MACROS, "SHOULD_REGISTER_OP_KERNEL")
_DROPPED = re.compile(
    rf"[ \t]*#[ \t]*(?:(?:define|undef)[ \t]+(?:{'|'.join(_OURS)})\b|error|warning|pragma(?! once))"
)
_OPTION = re.compile(r"#define_option (\w+)")
_CONDITION = re.compile(r"^[ \t]*#[ \t]*(?:el)?if\b((?:.*\\\n)*.*)", re.M)
_SECONDS = 60


def find_preprocessor() -> list[str]:
    """`$CXX`, or the first compiler on PATH."""
    chosen = shlex.split(os.environ.get("CXX", ""))
    for command in (chosen, ["g++"], ["clang++"], ["c++"], ["cpp"]):
        if command and shutil.which(command[0]):
            return command
    raise BuildError(
        "indexing needs a C preprocessor, and none of g++, clang++, c++ or cpp is on PATH",
        "Install one (`apt-get install g++`), set CXX, or use a bundled index with --tf.",
    )


class Preprocessor:
    """Expands the files of a tree. `folder` is scratch space."""

    def __init__(self, sources: Sources, paths: Sequence[str], folder: Path) -> None:
        self._command = find_preprocessor()
        self._sources = sources
        self._folder = folder
        self._names = {path: f"{n}.h" for n, path in enumerate(sources.reachable(*paths))}
        called: set[str] = set()
        defined = {"defined"}
        for path, name in self._names.items():
            text = self._reduced(path, whole=path in paths)
            (folder / name).write_text(text, encoding="utf-8")
            called.update(re.findall(r"(\w+)\s*\(", ";".join(_CONDITION.findall(text))))
            defined.update(re.findall(r"define[ \t]+(\w+)", text))
        # A macro of an absent header, such as __GLIBC_PREREQ, would make an #if a syntax error.
        absent = sorted(name for name in called - defined if not name.startswith("__has_"))
        (folder / "markers.h").write_text(render("markers.h.j2", absent=absent))

    def _reduced(self, path: str, whole: bool) -> str:
        code = _OPTION.sub(r"#define TF_OPTION_\1() 0", self._sources.code(path))

        def directive(line: str) -> str:
            if include := INCLUDE.match(line):
                name = self._names.get(self._sources.resolve(include[1] or "", path))
                return f'#include "{name}"' if name else ""
            return "" if _DROPPED.match(line) else line

        if whole or not path.endswith(HEADER_SUFFIXES) or self._registers_itself(code):
            return DIRECTIVE.sub(lambda match: directive(match[0]), code) + "\n"
        return "\n".join(map(directive, DIRECTIVE.findall(code))) + "\n"

    def _registers_itself(self, code: str) -> bool:
        return "REGISTER" in code and bool(self._sources.mention.search(DIRECTIVE.sub("", code)))

    def expand(self, path: str, defines: Sequence[str]) -> tuple[str, str]:
        """The expanded text of one of the paths, and the preprocessor's first error, if any."""
        command = [
            *self._command,
            *("-E", "-P", "-w", "-undef", "-nostdinc", "-x", "c++", "-include", "markers.h"),
            *("-D" + define for define in (*_PLATFORM, *defines)),
            *("-std=c++17", self._names[path]),
        ]
        environment = {**os.environ, "LC_ALL": "C"}
        try:
            result = run_captured(command, cwd=self._folder, timeout=_SECONDS, env=environment)
        except subprocess.TimeoutExpired:
            return "", f"the preprocessor was stopped after {_SECONDS} s"
        return result.stdout, self._error(result.stderr.strip(), path) if result.returncode else ""

    def _error(self, message: str, path: str) -> str:
        if found := re.search(r"(\d+\.h):[\d:]+ (?:fatal )?error: (.*)", message):
            culprit = next(real for real, name in self._names.items() if name == found[1])
            message = found[2] + ("" if culprit == path else f" (in {culprit})")
        return f"the preprocessor failed: {message}"
