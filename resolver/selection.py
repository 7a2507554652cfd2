"""Which index to use: what `--tf` names, the workspace's checkout, or the best bundled one."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from resolver.errors import InputError
from resolver.files import StrPath
from resolver.index import Index, bundled_index, bundled_versions
from resolver.indexer import index_checkout
from resolver.indexer.checkout import is_checkout, is_empty
from resolver.model import Needs
from resolver.plan.planner import unknown_attrs

Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Selection:
    index: Index
    reason: str


def open_index(tf: StrPath, progress: Progress | None = None) -> Index:
    """The index for a bundled version (`2.14`, or `2.14.1`), a checkout or an index file."""
    name = os.fspath(tf)
    versions = bundled_versions()
    if isinstance(tf, str) and name in versions:
        return bundled_index(name)
    if os.path.isdir(name):
        return index_checkout(name, progress=progress)
    if os.path.exists(name):
        return Index.load(name)
    if (short := ".".join(name.removeprefix("v").split(".")[:2])) in versions:
        return bundled_index(short)
    raise InputError(
        f"{name}: neither a bundled version nor a file or folder",
        f"The bundled versions are {', '.join(versions)}. For another, give its checkout.",
    )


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
        return Selection(open_index(tf, progress), "as --tf asks")
    if checkout := find_checkout(near or Path.cwd()):
        return Selection(index_checkout(checkout, progress=progress), "the workspace holds it")
    chosen = _best_bundled(needs, labels, version)
    for place in _places(near or Path.cwd()):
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


def find_checkout(start: Path) -> Path | None:
    """The TensorFlow checkout that a folder is in, or that its repository holds."""
    return next(filter(is_checkout, _places(start)), None)


def _places(start: Path) -> Iterator[Path]:
    for origin in dict.fromkeys((Path(os.path.abspath(start)), start.resolve())):
        for folder in (origin, *origin.parents):
            yield folder
            is_root = any(os.path.exists(folder / n) for n in (".git", "WORKSPACE", "MODULE.bazel"))
            is_above_package = folder == origin.parent and os.path.exists(origin / "BUILD")
            if is_root or is_above_package or folder == origin:
                yield from (folder / "tensorflow", folder / "third_party" / "tensorflow")
            # Before it had a submodule, DeepSpeech was linked into a checkout beside it.
            link = folder.parent / "tensorflow" / origin.name
            if os.path.islink(link) and os.path.realpath(link) == os.path.realpath(origin):
                yield link.parent
            if os.path.exists(folder / ".git"):
                break


def _misfit(needs: Needs, index: Index) -> tuple[int, int]:
    """How many of the needs have an op, and how many an attribute, that a tree does not know."""
    live = [(need, index.op(need.op)) for need in needs.items if not need.dormant]
    return (
        sum(op_def is None for _, op_def in live),
        sum(bool(unknown_attrs(need, op_def)) for need, op_def in live if op_def),
    )
