"""Read the comments beside a dep: `# keep` marks, and lists of the ops that it provides."""

import re

from tree_sitter import Node

from resolver.buildfile.source import BuildFile

KEEP = re.compile(r"#\s*keep\b(?![ -]sorted)", re.I)

_TRAILING = re.compile(rb"[ \t,\])}]*(#[^\r\n]*)")
_OP_NAME = re.compile(r"_*[A-Z][\w>]*")


def trailing_comment(file: BuildFile, position: int) -> str:
    """The comment that follows a position on its line, with only punctuation in between."""
    match = _TRAILING.match(file.code, position)
    return match[1].decode(errors="replace").strip() if match else ""


def is_kept(file: BuildFile, node: Node) -> bool:
    """Whether `# keep` stands above an expression, after it, or after its opening bracket."""
    ends = [node.end_byte, *([node.start_byte + 1] if node.type == "list" else [])]
    # A comment after `a + b` applies only to `b`.
    if node.type != "binary_operator" and any(KEEP.search(trailing_comment(file, e)) for e in ends):
        return True
    return is_kept_from_above(file, node)


def is_kept_from_above(file: BuildFile, node: Node) -> bool:
    start = node.start_byte - node.start_point[1]
    if not start or node.start_point[1] > 200 or file.code[start : node.start_byte].strip():
        return False
    above = file.code[file.line_start(start - 1) : start]
    return bool(KEEP.match(above.decode(errors="replace").strip()))


def kept_rows(file: BuildFile) -> set[int]:
    """The numbers of the lines with `# keep`. The mark applies to every dep on its line."""
    rows = enumerate(file.code.decode(errors="replace").split("\n"))
    return {row for row, line in rows if KEEP.search(line)}


def listed_names(comment: str) -> list[list[str]]:
    """A comment's words, grouped by commas. Empty unless every word looks like an op name."""
    text = re.sub(KEEP.pattern + ":?", ",", comment, flags=re.I).replace("#", ",")
    groups = [words for item in text.split(",") if (words := item.split())]
    return groups if all(_OP_NAME.fullmatch(word) for words in groups for word in words) else []
