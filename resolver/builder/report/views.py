"""Showing a size report as an HTML page, or as lines for the terminal."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from typing import Any

from resolver.builder.report.items import Item, Report
from resolver.host.files import StrPath, write_atomically
from resolver.host.quoting import one_line
from resolver.host.sizes import format_size
from resolver.host.templates import render

_LEVELS: Sequence[Callable[[Item], str]] = (lambda i: i.group.value, lambda i: i.target)
_LARGEST = 10


def write_page(report: Report, path: StrPath) -> None:
    """Write the report as one self-contained HTML file."""
    tree = _branch(report.library.name, report.items, _LEVELS)
    page = render(
        "report/page.html.j2", report=report, tree=tree, change=_change(report), size=format_size
    )
    write_atomically(path, page.encode(errors="backslashreplace"))


def summary(report: Report) -> list[str]:
    """The size of each group, then the largest files, with the ops that need them."""
    groups = _branch("", report.items, _LEVELS[:1])["children"]
    rows = [(group["size"], group["name"]) for group in groups]
    for item in report.items[:_LARGEST]:
        ops = sorted({use.op for use in item.uses})
        listed = ", ".join(ops[:4]) + (", ..." if ops[4:] else "")
        rows.append((item.size, item.source + (f" ({listed})" if ops else "")))
    lines = [f"{format_size(n):>11} {n / report.size:4.0%}  {one_line(text)}" for n, text in rows]
    return [*lines[: len(groups)], "The largest items:", *lines[len(groups) :]]


def _change(report: Report) -> str:
    if report.size_before is None:
        return ""
    growth = report.size - report.size_before
    if growth == 0:
        return "the same as before"
    direction = "more" if growth > 0 else "less"
    return (
        f"{format_size(abs(growth))} {direction} than the {format_size(report.size_before)} before"
    )


def _branch(name: str, items: Sequence[Item], levels: Sequence[Callable[[Item], str]]) -> Any:
    if levels:
        parts = defaultdict(list)
        for item in items:
            parts[levels[0](item)].append(item)
        children = [_branch(key, part, levels[1:]) for key, part in parts.items()]
    else:
        children = [_node(item.source, [item], []) for item in items]
    return _node(name, items, children)


def _node(name: str, items: Sequence[Item], children: Iterable[Any]) -> dict[str, object]:
    """A box of the treemap."""
    size = sum(item.size for item in items)
    children = sorted(children, key=lambda child: -child["size"])
    return {
        "name": name,
        "short": posixpath.basename(name).rpartition(":")[2],
        "group": items[0].group.name,
        "size": size,
        "amount": format_size(size),
        "children": children,
        "seconds": None if children else items[0].seconds,
        "uses": [] if children else [asdict(use) for use in items[0].uses],
    }
