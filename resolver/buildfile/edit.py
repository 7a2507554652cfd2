"""Adding and removing the lines of deps, and touching no other byte."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Node

from resolver.bazel import labels
from resolver.bazel.syntax import operands, text_of
from resolver.buildfile.coverage import is_op_library
from resolver.buildfile.deps import DepList, Entry
from resolver.buildfile.locate import Site
from resolver.buildfile.source import BuildFile, Rule
from resolver.plan import Dep
from resolver.text.quoting import one_line, string_literal

_LINE_REST = re.compile(rb"[ \t]*,?[ \t]*(?:#[^\n]*)?\r?\n")
_KERNEL = re.compile(r"^//tensorflow/.*(?:/kernels[/:]|_kernels$)")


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
    """A list laid out one item to a line, which trailing comments need."""
    outer = build.indent(node.start_byte)
    lines, row = [b"["], node.start_point[0]
    for part in node.named_children:
        text = (part.text or b"").rstrip(b"\r")
        if part.type == "comment" and part.start_point[0] == row:
            lines[-1] += b"  " + text
        elif part.type != "line_continuation":
            lines.append(
                outer + _step(build, outer) + text + (b"" if part.type == "comment" else b",")
            )
        row = part.end_point[0]
    return Splice(node.start_byte, node.end_byte, build.newline.join([*lines, outer + b"]"]))


def add_empty_deps(build: BuildFile, rule: Rule) -> Splice:
    """A `deps = []` for a rule that has none."""
    last = max(rule.arguments.values(), key=lambda argument: argument.end_byte)
    rest = _LINE_REST.match(build.code, last.end_byte)
    if not rest:
        return Splice(last.end_byte, last.end_byte, b", deps = []")
    comma = b"" if rest[0].lstrip().startswith(b",") else b","
    line = build.indent(last.start_byte) + b"deps = []," + build.newline
    return Splice(last.end_byte, rest.end(), comma + rest[0] + line)


def removal(build: BuildFile, entry: Entry) -> Splice:
    return Splice(build.line_start(entry.node.start_byte), build.line_end(entry.node.end_byte), b"")


def home_of(site: Site, dep: Dep) -> DepList:
    """The list that has the most deps like this one."""
    return max(site.lists, key=lambda each: sum(_alike(entry, dep) for entry in each.entries))


def insertions(site: Site, deps: Sequence[Dep], removed: Sequence[Entry]) -> list[Splice]:
    """A line for each dep: in sorted place if its group is sorted, else at the group's end."""
    build = site.build
    splices: list[Splice] = []
    for dep in sorted(deps, key=lambda dep: sort_key(_written(site, dep.label))):
        home = home_of(site, dep)
        items = operands(home.node)
        position = _position(site, home, dep, removed)
        outer = build.indent(home.node.end_byte - 1)
        indent = build.indent(items[-1].start_byte) if items else outer + _step(build, outer)
        literal = string_literal(_written(site, dep.label))
        if sum(text_of(e.node).startswith("'") for e in site.entries) * 2 > len(site.entries):
            literal = "'" + literal[1:-1].replace("'", "\\'") + "'"
        line = f"{literal},  # {one_line(', '.join(dep.ops))}".encode()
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


def _position(site: Site, home: DepList, dep: Dep, removed: Sequence[Entry]) -> int:
    build = site.build
    groups = _groups(build, home.entries)
    if not groups:
        return build.line_start(home.node.end_byte - 1)

    def fit(group: list[Entry]) -> tuple[int, int]:
        tensorflow = sum(entry.label.startswith("//tensorflow") for entry in group)
        return sum(_alike(entry, dep) for entry in group), tensorflow

    group = max(groups, key=fit)
    keys = [sort_key(entry.written) for entry in group]
    if keys == sorted(keys):
        key = sort_key(_written(site, dep.label))
        later = [entry for entry, other in zip(group, keys, strict=True) if other > key]
        if later:
            return build.line_start(later[0].node.start_byte)
        return build.line_end(group[-1].node.end_byte)
    replaced = [e for e in group if e in removed and labels.name_of(dep.label) in e.label]
    alike = [entry for entry in group if _alike(entry, dep)]
    return build.line_end((replaced or alike or group)[-1].node.end_byte)


def _groups(build: BuildFile, entries: list[Entry]) -> list[list[Entry]]:
    """Runs of entries with no comment line or blank line between them."""
    groups = [entries[:1]] if entries else []
    for above, entry in pairwise(entries):
        if build.line_end(above.node.end_byte) != build.line_start(entry.node.start_byte):
            groups.append([])
        groups[-1].append(entry)
    return groups


def _alike(entry: Entry, dep: Dep) -> bool:
    if dep.role == "op-library":
        return is_op_library(entry.label)
    return bool(_KERNEL.search(entry.label)) and not is_op_library(entry.label)


def _written(site: Site, label: str) -> str:
    """A label as this file would write it: with its repository, and as short as buildifier's."""
    prefixes = Counter(
        entry.written.partition("//")[0]
        for entry in site.entries
        if entry.label.startswith("//tensorflow") and "//" in entry.written
    )
    package = labels.package_of(label)
    short = package if package.rpartition("/")[2] == labels.name_of(label) else label
    return (prefixes.most_common(1)[0][0] if prefixes else "") + short


def sort_key(label: str) -> tuple[int, list[str], str]:
    """The order in which buildifier keeps labels."""
    phase = next((n for n, start in enumerate((":", "//", "@"), 1) if label.startswith(start)), 0)
    return phase, re.split("[.:]", label), label


def _step(build: BuildFile, indent: bytes) -> bytes:
    """One more level of indentation, as this file indents."""
    uses_tabs = indent.startswith(b"\t") if indent else b"\n\t" in build.code
    return b"\t" if uses_tabs else b" " * (2 if len(indent) % 4 else 4)
