"""Choosing an index from what the workspace, the BUILD file and the models show."""

import re
from collections.abc import Collection
from pathlib import Path

from resolver.index import Index, bundled_index, bundled_versions
from resolver.indexer import index_checkout
from resolver.model import Needs
from resolver.plan.planner import unknown_attrs
from resolver.selection.checkouts import find_checkout, likely_places
from resolver.selection.named import Progress, Selection, select_named
from resolver.system.files import StrPath
from resolver.tensorflow_tree.checkout import is_empty


def select_index(
    tf: StrPath | None = None,
    needs: Needs | None = None,
    *,
    near: Path | None = None,
    labels: Collection[str] = (),
    version: str = "",
    progress: Progress | None = None,
) -> Selection:
    """Choose an index, and say why.

    `near` is a folder of the user's workspace, the current one by default. `labels` are those
    that a BUILD file already has: a bundled version that knows more of them is a better match.
    `version` is the one that a library or a log states.
    """
    if tf is not None:
        return select_named(tf, progress)
    if checkout := find_checkout(near or Path.cwd()):
        return Selection(index_checkout(checkout, progress=progress), "the workspace holds it")
    chosen = _best_bundled(needs, labels, version)
    for place in likely_places(near or Path.cwd()):
        if place.name == "tensorflow" and is_empty(place):
            hint = f"{place} is empty: `git submodule update --init` would give exact answers"
            return Selection(chosen.index, f"{chosen.reason} ({hint})")
    return chosen


def _best_bundled(needs: Needs | None, labels: Collection[str], version: str) -> Selection:
    if stated := _numbers(version):
        names = bundled_versions()
        nearest = next((name for name in names if _numbers(name) >= stated), names[-1])
        return Selection(bundled_index(nearest), f"it is the nearest to the stated {version}")
    candidates = [bundled_index(version) for version in reversed(bundled_versions())]
    reason = "it is the newest, and nothing points to another"
    if producer := max((model.producer for model in needs.models), default=0) if needs else 0:
        recent = [index for index in candidates if index.release.graph_version >= producer]
        candidates = recent[::-1] + candidates[len(recent) :]
        reason = f"it is the nearest to the model's GraphDef version, {producer}"
    if labels:
        known = {index: sum(index.target(x) is not None for x in labels) for index in candidates}
        if max(known.values()) > known[candidates[0]]:
            reason = "it has the most of the BUILD file's labels"
        candidates = [index for index in candidates if known[index] == max(known.values())]
    first = candidates[0]
    if needs and _misfit(needs, first) != (0, 0):
        best = min(candidates, key=lambda index: _misfit(needs, index))
        if best is not first:
            return Selection(best, f"it knows ops or attributes that {first.name} does not")
    return Selection(first, reason)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d{1,4}", version)[:2]]


def _misfit(needs: Needs, index: Index) -> tuple[int, int]:
    """How many of the needs have an op, and how many an attribute, that a tree does not know."""
    live = [(need, index.op(need.op)) for need in needs.items if not need.dormant]
    return (
        sum(op_def is None for _, op_def in live),
        sum(bool(unknown_attrs(need, op_def)) for need, op_def in live if op_def),
    )
