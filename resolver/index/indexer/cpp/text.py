"""Just enough C++ lexing to split a chain of builder calls."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

STRING = r'R"(?P<fence>\w*)\((?s:.*?)\)(?P=fence)"|"(?:[^"\\\n]|\\(?s:.))*"'
_CHARACTER = r"'(?:[^'\\\n]|\\.[^'\n]{0,8})'"
_LITERAL_OR_COMMENT = re.compile(rf"{STRING}|{_CHARACTER}|//(?:[^\n\\]|\\(?s:.))*|/\*(?s:.*?)\*/")
_TOKEN = re.compile(rf"{STRING}|{_CHARACTER}|[(){{}}\[\],]")
_CALL = re.compile(r"\s*\.?\s*(?:template\s+)?([\w:\s]+?)\s*(?:<([^;(]*(?:\(\))?)>\s*)?\(")
_ESCAPES = {"n": "\n", "t": "\t", "\n": ""}


class NotUnderstood(Exception):
    """A piece of C++ that the indexer cannot evaluate."""


@dataclass(frozen=True)
class Call:
    """One call in `Name("Add").TypeConstraint<float>("T")`."""

    name: str
    template: str
    arguments: list[str]


def strip_comments(source: str) -> str:
    return _LITERAL_OR_COMMENT.sub(lambda m: " " if m[0][0] == "/" else m[0], source)


def arguments(text: str, start: int) -> tuple[list[str], int]:
    """The arguments after the bracket that ends at `start`, and the end of its closing bracket."""
    found, depth = [], 0
    for token in _TOKEN.finditer(text, start):
        mark = token[0]
        if mark in "({[":
            depth += 1
        elif mark in ")}]" and depth:
            depth -= 1
        elif mark in ",)}]" and not depth:
            found.append(text[start : token.start()].strip())
            start = token.end()
            if mark != ",":
                return [argument for argument in found if argument], start
    raise NotUnderstood("a bracket is never closed")


def chain(text: str, start: int = 0) -> Iterator[Call]:
    """The calls of the builder chain that begins at `start`."""
    while call := _CALL.match(text, start):
        found, start = arguments(text, call.end())
        yield Call(call[1].rpartition("::")[2].strip(), (call[2] or "").strip(), found)
        if not text[start : start + 400].lstrip().startswith("."):
            return


def literal_value(expression: str) -> str | None:
    """The value of adjacent string literals, or None if `expression` is something else."""
    if re.sub(STRING, "", expression).strip() or not expression.strip():
        return None
    return "".join(
        literal[0][len(literal["fence"]) + 3 : -len(literal["fence"]) - 2]
        if literal[0][0] == "R"
        else re.sub(r"\\((?s:.))", lambda m: _ESCAPES.get(m[1], m[1]), literal[0][1:-1])
        for literal in re.finditer(STRING, expression)
    )
