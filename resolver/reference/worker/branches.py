"""Changes to made-up inputs that may send a run down another branch."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy
import tensorflow

from resolver.reference.worker.graphdefs import producer

_CASES = ("Case", "StatelessCase", "_SwitchN")
_BRANCHING = ("If", "StatelessIf", "Switch", "RefSwitch", *_CASES)
_COMPARISONS = ("Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual")
# An integer input may be a size, or the length of a loop.
_LARGEST_INTEGER = 1000


def variations(nodes: Sequence[Any], made_up: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Other values for some of the `made_up` inputs. `nodes` are the NodeDefs that may run."""
    if not made_up or not any(node.op in _BRANCHING for node in nodes):
        return
    limits = _thresholds(nodes)
    choices = {name: _values(numpy.asarray(value), limits) for name, value in made_up.items()}
    for row in zip_longest(*choices.values()):
        changed = {name: row[i] for i, name in enumerate(choices) if row[i] is not None}
        yield from ({name: value} for name, value in changed.items())
        if len(changed) > 1:
            yield changed


def _thresholds(nodes: Sequence[Any]) -> list[Any]:
    """The scalar constants that something is compared with, and the indices of all cases."""
    compared = {producer(x) for n in nodes if n.op in _COMPARISONS for x in n.input}
    found = [0, 1]
    for node in nodes:
        if node.op in _CASES:
            count = len(node.attr["branches"].list.func) if "branches" in node.attr else 0
            found += range(count or node.attr["num_outs"].i)
        elif node.op == "Const" and node.name in compared:
            value = tensorflow.make_ndarray(node.attr["value"].tensor)
            found += [value.item()] if value.size == 1 and value.dtype.kind in "iufO" else []
    return list(dict.fromkeys(found))


def _values(value: Any, limits: Sequence[Any]) -> list[Any]:
    kind = value.dtype.kind
    numbers = [x for x in limits if not isinstance(x, bytes) and abs(x) < 1e30]
    fills: list[Any] = []
    if kind == "b":
        fills = [False, True]
    elif kind in "iu":
        near = [int(x) + step for step in (0, 1, -1) for x in numbers]
        fills = [x for x in near if abs(x) <= _LARGEST_INTEGER and (kind == "i" or x >= 0)]
    elif kind == "O":
        fills = [x for x in limits if isinstance(x, bytes)]
    elif kind == "f":
        # The elements stay different from each other, so that a wrong result can be noticed.
        moved = [x + sign * (abs(x) + 1) * (1 + abs(value)) for x in numbers for sign in (1, -1)]
        exact = [numpy.full(value.shape, x) for x in numbers]
        return [numpy.asarray(each, value.dtype) for each in (*moved, *exact)]
    return [numpy.full(value.shape, x, object).astype(value.dtype) for x in dict.fromkeys(fills)]
