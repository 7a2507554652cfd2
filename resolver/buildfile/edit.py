"""Text edits that add and remove dep lines and leave the rest of the file untouched."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Node

from resolver.bazel import labels
from resolver.bazel.syntax import operands, text_of
from resolver.buildfile import comments
from resolver.buildfile.conditions import DEFAULT, Choice
from resolver.buildfile.coverage import is_op_library
from resolver.buildfile.entries import DepList, Entry
from resolver.buildfile.heuristics import is_kernel_label
from resolver.buildfile.locate import Site
from resolver.buildfile.source import BuildFile, Rule
from resolver.host.quoting import one_line, string_literal
from resolver.plan import Dep

_LINE_REST = re.compile(rb"[ \t]*,?[ \t]*(?:#[^\n]*)?\r?\n")
_HELPERS_WITH_ELSE = ("if_cuda", "if_rocm", "if_mkl", "if_static")


class Splice(NamedTuple):
    start: int
    end: int
    text: bytes


def apply(build: BuildFile, splices: Iterable[Splice]) -> BuildFile:
    code, position = bytearray(), 0
    for start, end, text in sorted(splices, key=lambda splice: splice[:2]):
        code += build.code[position:start] + text
        position = max(position, end)
    return build.with_code(bytes(code + build.code[position:]))


def is_one_per_line(build: BuildFile, node: Node) -> bool:
    """Whether each item, and the closing bracket, has a line to itself."""

    def starts_line(position: int) -> bool:
        return not build.code[build.line_start(position) : position].strip()

    items = operands(node)
    return (
        starts_line(node.end_byte - 1)
        and all(
            starts_line(i.start_byte) and _LINE_REST.match(build.code, i.end_byte) for i in items
        )
        and not any(part.type == "," and starts_line(part.start_byte) for part in node.children)
    )


def spread(build: BuildFile, node: Node) -> Splice:
    """Reformat a list with one item per line, so that each can have a trailing comment."""
    outer = build.indent(node.start_byte)
    inner = outer + _step(build, outer)
    kept = comments.kept_rows(build)
    lines, row, end = [b"["], node.start_point[0], node.end_byte
    for part in node.named_children:
        text = (part.text or b"").rstrip(b"\r")
        if part.type == "comment" and part.start_point[0] == row:
            lines[-1] += b"  " + text
        elif part.type == "comment":
            lines.append(inner + text)
        elif part.type != "line_continuation":
            # A `# keep` at the end of the old line applied to every dep on it.
            needs_mark = part.end_point[0] in kept and not comments.trailing_comment(
                build, part.end_byte
            )
            lines.append(inner + text + b"," + b"  # keep" * needs_mark)
        row = part.end_point[0]
    lines.append(outer + b"]")
    # A comment after the bracket that names the last dep's ops must stay beside that dep.
    last = node.named_children[-1:]
    if last and last[0].type != "comment" and row == node.end_point[0]:
        comment = comments.trailing_comment(build, last[0].end_byte)
        if comments.listed_names(comment):
            lines[-2] += b"  " + comment.encode()
            rest = build.code[end : build.line_end(end)].rstrip(b"\r\n")
            lines[-1] += rest.partition(b"#")[0].rstrip()
            end += len(rest)
    return Splice(node.start_byte, end, build.newline.join(lines))


def add_empty_deps(build: BuildFile, rule: Rule, value: str) -> Splice:
    """A `deps` attribute for a rule that has none."""
    last = max(rule.arguments.values(), key=lambda argument: argument.end_byte)
    attribute = f"deps = {value}".encode()
    rest = _LINE_REST.match(build.code, last.end_byte)
    if not rest:
        return Splice(last.end_byte, last.end_byte, b", " + attribute)
    comma = b"" if rest[0].lstrip().startswith(b",") else b","
    line = build.indent(last.start_byte) + attribute + b"," + build.newline
    return Splice(last.end_byte, rest.end(), comma + rest[0] + line)


def empty_copies(site: Site, choice: Choice, indent: bytes) -> Iterator[str]:
    """Expressions with the same conditions as a select or helper, but with empty lists."""
    if choice.helper:
        yield choice.helper + ("([], [])" if choice.helper in _HELPERS_WITH_ELSE else "([])")
    if choice.keys:
        newline, outer = site.build.newline.decode(), indent.decode()
        inner = outer + _step(site.build, indent).decode()
        keys = [site.repository + key if choice.helper else key for key in choice.keys]
        arms = [f"{inner}{_quoted(site, key)}: []," for key in (*keys, DEFAULT)]
        yield newline.join(["select({", *arms, outer + "})"])


def removal(build: BuildFile, entry: Entry) -> Splice:
    return Splice(build.line_start(entry.node.start_byte), build.line_end(entry.node.end_byte), b"")


def similar_deps(dep_list: DepList, dep: Dep) -> int:
    return sum(_is_similar(entry, dep) for entry in dep_list.entries)


def line_for(site: Site, dep: Dep) -> str:
    """A dep as this file would write it, with its ops in a comment."""
    comment = f"  # {one_line(', '.join(dep.ops))}" if dep.ops else ""
    return f"{_quoted(site, _written(site, dep.label))},{comment}"


def insertions(
    site: Site, destinations: Sequence[tuple[Dep, DepList]], removed: Sequence[Entry]
) -> list[Splice]:
    """Insert each dep in sorted order if its group is sorted, and otherwise at the group's end."""
    build = site.build
    splices: list[Splice] = []
    for dep, dep_list in sorted(
        destinations, key=lambda pair: sort_key(_written(site, pair[0].label))
    ):
        items = operands(dep_list.node)
        position = _position(site, dep_list, dep, removed)
        outer = build.indent(dep_list.node.end_byte - 1)
        indent = build.indent(items[-1].start_byte) if items else outer + _step(build, outer)
        line = line_for(site, dep).encode()
        splices.append(Splice(position, position, indent + line + build.newline))
        last = items[-1] if items and all(entry.node != items[-1] for entry in removed) else None
        if (
            last
            and position > last.end_byte
            and not build.code[last.end_byte :].lstrip(b" \t").startswith(b",")
        ):
            comma = Splice(last.end_byte, last.end_byte, b",")
            splices += [] if comma in splices else [comma]
    return splices


def _position(site: Site, dep_list: DepList, dep: Dep, removed: Sequence[Entry]) -> int:
    build = site.build
    groups = _groups(build, dep_list.entries)
    if not groups:
        return build.line_start(dep_list.node.end_byte - 1)

    def fit(group: list[Entry]) -> tuple[int, int]:
        tensorflow = sum(entry.label.startswith("//tensorflow") for entry in group)
        return sum(_is_similar(entry, dep) for entry in group), tensorflow

    group = max(groups, key=fit)
    keys = [sort_key(entry.written) for entry in group]
    if keys == sorted(keys):
        key = sort_key(_written(site, dep.label))
        later = [entry for entry, other in zip(group, keys, strict=True) if other > key]
        if later:
            # A `# keep` on the line above belongs to the dep below it.
            start = build.line_start(later[0].node.start_byte)
            is_marked = comments.is_kept_from_above(build, later[0].node)
            return build.line_start(start - 1) if is_marked else start
        return build.line_end(group[-1].node.end_byte)
    replaced = [e for e in group if e in removed and labels.name_of(dep.label) in e.label]
    alike = [entry for entry in group if _is_similar(entry, dep)]
    return build.line_end((replaced or alike or group)[-1].node.end_byte)


def _groups(build: BuildFile, entries: list[Entry]) -> list[list[Entry]]:
    """Runs of entries with no comment line or blank line between them."""
    groups = [entries[:1]] if entries else []
    for above, entry in pairwise(entries):
        if build.line_end(above.node.end_byte) != build.line_start(entry.node.start_byte):
            groups.append([])
        groups[-1].append(entry)
    return groups


def _is_similar(entry: Entry, dep: Dep) -> bool:
    if dep.role == "op-library":
        return is_op_library(entry.label)
    return is_kernel_label(entry.label) and not is_op_library(entry.label)


def _written(site: Site, label: str) -> str:
    """A label with this file's repository prefix, shortened as buildifier would shorten it."""
    package = labels.package_of(label)
    short = package if package.rpartition("/")[2] == labels.name_of(label) else label
    return site.repository + short if short.startswith("//") else short


def _quoted(site: Site, text: str) -> str:
    literal = string_literal(text)
    own = [entry for entry in site.entries if entry.file is site.build]
    if sum(text_of(entry.node).startswith("'") for entry in own) * 2 > len(own):
        return "'" + literal[1:-1].replace("'", "\\'") + "'"
    return literal


def sort_key(label: str) -> tuple[int, list[str], str]:
    """The order in which buildifier keeps labels."""
    phase = next((n for n, start in enumerate((":", "//", "@"), 1) if label.startswith(start)), 0)
    return phase, re.split("[.:]", label), label


def _step(build: BuildFile, indent: bytes) -> bytes:
    """One more level of indentation, as this file indents."""
    uses_tabs = indent.startswith(b"\t") if indent else b"\n\t" in build.code
    return b"\t" if uses_tabs else b" " * (2 if len(indent) % 4 else 4)
