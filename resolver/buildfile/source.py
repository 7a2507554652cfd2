"""A parsed BUILD or .bzl file, with its original bytes and encoding."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from tree_sitter import Node

from resolver.bazel import syntax
from resolver.bazel.workspace import root_of
from resolver.errors import InputError
from resolver.host.files import StrPath, encoding_of, read_bytes

MAX_BYTES = 16 << 20
MAX_TOKENS = 300_000
"""The most tokens, comments included, that a file may have."""
MAX_NESTING = 200
"""How deeply brackets and operators may nest."""

_TOKEN = re.compile(rb"""'[^'\n]{0,999}'|"[^"\n]{0,999}"|#.*|\w+|\S""")
_GENERATED = re.compile(rb"^#.*(?:generated|do not edit|written by `?resolver)", re.I | re.M)


@dataclass(frozen=True)
class Rule:
    """A top-level call that has a name."""

    name: str
    kind: str
    call: Node
    arguments: dict[str, Node]
    """Each keyword argument, from its keyword to the end of its value."""

    def value(self, keyword: str) -> Node | None:
        argument = self.arguments.get(keyword)
        return argument.child_by_field_name("value") if argument else None


class BuildFile:
    """`data` is the file as saved. The syntax tree refers to `code`, its UTF-8 form."""

    def __init__(self, path: Path, data: bytes) -> None:
        self.path = path
        self.data = data
        self._encoding = encoding_of(data)
        # Bytes that are not UTF-8, as in a Latin-1 comment, must be written back as they were.
        self._errors = "surrogateescape" if self._encoding.startswith("utf-8") else "replace"
        self.code = data.decode(self._encoding, self._errors).encode(errors="surrogateescape")
        self.newline = b"\r\n" if self.code.count(b"\r\n") * 2 > self.code.count(b"\n") else b"\n"
        if len(self.code) > MAX_TOKENS and any(
            islice(_TOKEN.finditer(self.code), MAX_TOKENS, None)
        ):
            raise InputError(
                f"{path}: larger than the limit of {MAX_TOKENS:,} tokens for a BUILD file",
                "Move the rule that links TensorFlow into a package of its own.",
            )
        self.root = syntax.parse(self.code)
        self._validate()

    @classmethod
    def read(cls, path: StrPath) -> "BuildFile":
        """Read a file, or the BUILD file of a folder."""
        path = Path(path)
        if path.is_dir():
            path /= "BUILD.bazel" if (path / "BUILD.bazel").exists() else "BUILD"
        return cls(path, read_bytes(path, MAX_BYTES))

    def with_code(self, code: bytes) -> "BuildFile":
        """A copy of the file with new text, in the original encoding."""
        text = code.decode(errors="surrogateescape")
        return BuildFile(self.path, text.encode(self._encoding, self._errors))

    def where(self, node: Node) -> str:
        """`file:line:column`."""
        before = self.code[self.line_start(node.start_byte) : node.start_byte]
        return f"{self.path}:{node.start_point[0] + 1}:{len(before.decode(errors='replace')) + 1}"

    def line_start(self, position: int) -> int:
        return self.code.rfind(b"\n", 0, position) + 1

    def line_end(self, position: int) -> int:
        """The position after the line's end."""
        return self.code.find(b"\n", position) + 1 or len(self.code)

    def indent(self, position: int) -> bytes:
        line = self.code[self.line_start(position) : position]
        return line[: len(line) - len(line.lstrip(b" \t"))]

    @cached_property
    def statements(self) -> list[Node]:
        """The top-level calls, assignments and definitions of functions."""
        return [
            statement
            for node in syntax.operands(self.root)
            for statement in (
                node.named_children if node.type == "expression_statement" else [node]
            )
        ]

    @cached_property
    def rules(self) -> dict[str, Rule]:
        found = {}
        for call in (node for node in self.statements if node.type == "call"):
            arguments = {
                syntax.text_of(argument.child_by_field_name("name")): argument
                for argument in syntax.operands(call.child_by_field_name("arguments"))
                if argument.type == "keyword_argument"
            }
            if "name" in arguments:
                value = arguments["name"].child_by_field_name("value")
                name = syntax.string_value(value) or syntax.text_of(value)
                kind = syntax.text_of(call.child_by_field_name("function"))
                found[name] = Rule(name, kind, call, arguments)
        return found

    @cached_property
    def workspace(self) -> Path:
        """The workspace root, which `//` refers to."""
        folder = Path(os.path.abspath(self.path)).parent
        return root_of(folder) or folder.parent

    @cached_property
    def package(self) -> str:
        folder = Path(os.path.abspath(self.path)).parent
        return "//" + "/".join(folder.relative_to(self.workspace).parts)

    @property
    def is_generated(self) -> bool:
        """Whether a comment near its top says that a program writes it."""
        return bool(_GENERATED.search(self.code[:1024]))

    def walk(self, start: Node | None = None) -> Iterator[tuple[Node, int]]:
        """Every node, in order, with its depth. The parts of strings are left out."""
        pending = [(start or self.root, 0)]
        while pending:
            node, depth = pending.pop()
            yield node, depth
            if node.type != "string" or node.has_error:
                pending += [(child, depth + 1) for child in reversed(node.children)]

    def _validate(self) -> None:
        hint = "Fix the file, or check that it is the BUILD file you meant."
        for node, depth in self.walk():
            if depth > MAX_NESTING:
                raise InputError(f"{self.where(node)}: nests over {MAX_NESTING} levels deep", hint)
        if self.root.has_error:
            raise InputError(f"{self._syntax_error()}: this is not valid Starlark", hint)

    def _syntax_error(self) -> str:
        """The error's position. tree-sitter is vague about it, so ask a strict parser first."""
        # That parser has no wheel for Macs with Intel's processors.
        with suppress(ImportError):
            import starlark

            try:
                starlark.parse("", self.code.decode(errors="replace").replace("\t", " "))
            except starlark.StarlarkError as error:
                if "--> :" in str(error):
                    return f"{self.path}:{str(error).partition('--> :')[2].split()[0]}"
        return self.where(next(n for n, _ in self.walk() if n.is_error or n.is_missing))
