"""The C++ files of a checkout: which ones register something, and what each includes."""

import posixpath
import re
from collections.abc import Iterator

from resolver.index import Problem
from resolver.index.indexer.cpp.text import strip_comments
from resolver.index.tree.checkout import HEADER_SUFFIXES, INCLUDE_ROOTS, SOURCE_SUFFIXES, Checkout
from resolver.traversal import reachable

KERNEL_MACROS = ("REGISTER_KERNEL_BUILDER", "REGISTER_SYSTEM_KERNEL_BUILDER")
OP_MACROS = ("REGISTER_OP", "REGISTER_SYSTEM_OP")
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include\b[ \t]*(?:["<]([^">\n]+)[">])?.*', re.M)
DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\n)*.*", re.M)

_ENTRY_POINTS = (*KERNEL_MACROS, *OP_MACROS, "TF_NewKernelBuilder", "TF_NewOpDefinitionBuilder")
_DEFINE = re.compile(r"#[ \t]*define[ \t]+(\w+)((?:.*\\\n)*.*)")
_TESTS = re.compile(r"_test\.\w+$|^third_party/xla/")
_FRAMEWORK = ("tensorflow/core/framework/op_kernel.h",)


class Sources:
    """Comment-free text of a checkout's files, read on first use."""

    def __init__(self, checkout: Checkout) -> None:
        self.problems: list[Problem] = []
        self._checkout = checkout
        self._files = set(checkout.files)
        self._code: dict[str, str] = {}
        self._includes: dict[str, list[str]] = {}
        self.mention = re.compile("|".join(_ENTRY_POINTS))
        """Finds the name of a macro that leads to a registration."""

    def registering(self) -> list[str]:
        """The files that use a registering macro, or include a file that does. Not the tests."""
        shipped = [path for path in self._checkout.files if not _TESTS.search(path)]
        headers = {path: self._raw(path) for path in shipped if path.endswith(HEADER_SUFFIXES)}
        macros = [found for text in headers.values() for found in _DEFINE.findall(text)]
        names: set[str] = set()
        more = set(_ENTRY_POINTS)
        while more:
            names |= more
            self.mention = re.compile(rf"(?:{'|'.join(sorted(names))})\b")
            more = {name for name, body in macros if self.mention.search(body)} - names
        # Substring tests are many times faster than a pattern, and rule out most files.
        stems = {"REGISTER_" if "REGISTER_" in name else name for name in names}

        def registers(path: str, text: str) -> bool:
            if not any(stem in text for stem in stems) or not self.mention.search(text):
                return False
            code = self.code(path)
            is_header = path.endswith(HEADER_SUFFIXES)
            return bool(self.mention.search(DIRECTIVE.sub("", code) if is_header else code))

        texts = {path: self._raw(path) for path in shipped if path.endswith(SOURCE_SUFFIXES)}
        direct = {path for path, text in (headers | texts).items() if registers(path, text)}
        direct.discard("tensorflow/c/kernels.h")
        direct.discard("tensorflow/c/ops.h")
        included = re.compile(r'#include "([^"\n]+)"')
        return [
            path
            for path, text in texts.items()
            if path in direct or not direct.isdisjoint(included.findall(text))
        ]

    def depends_on_cuda(self, path: str) -> bool:
        """Whether a build with CUDA may register other things in this file."""
        return path.endswith(".cu.cc") or any(
            "CUDA" in code and (each == path or ("REGISTER" in code and each not in _FRAMEWORK))
            for each in self.reachable(path)
            for code in [self.code(each)]
        )

    def _raw(self, path: str) -> str:
        try:
            return self._checkout.text(path)
        except OSError as error:
            self.problems.append(Problem(path, f"cannot be read: {error.strerror}"))
            return ""

    def exists(self, path: str) -> bool:
        return path in self._files

    def code(self, path: str) -> str:
        if path not in self._code:
            self._code[path] = strip_comments(self._raw(path))
        return self._code[path]

    def resolve(self, written: str, includer: str) -> str:
        """The file that an `#include` means, or empty if the tree lacks it."""
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(includer), written))
        options = (*(root + written for root in INCLUDE_ROOTS), beside, written + ".tpl")
        return next((path for path in options if path in self._files), "")

    def includes(self, path: str) -> list[str]:
        if path not in self._includes:
            found = (self.resolve(name, path) for name in INCLUDE.findall(self.code(path)))
            self._includes[path] = [header for header in found if header]
        return self._includes[path]

    def reachable(self, *paths: str) -> Iterator[str]:
        """`paths` and all that they include, nearest first."""
        return reachable(paths, self.includes)
