"""Choose an index from the evidence in the workspace, the BUILD file and the models."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from resolver.bazel.workspace import Pin
from resolver.host.files import StrPath
from resolver.index import Index, bundled_index, bundled_versions
from resolver.index.history import release_of
from resolver.index.indexer import index_checkout
from resolver.index.tree.checkout import is_empty
from resolver.model import Needs
from resolver.plan.planner import unknown_attrs
from resolver.plan.selection.checkouts import find_checkout, find_pin, likely_places
from resolver.plan.selection.named import Progress, Selection, select_named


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
    that a BUILD file already has, or the files that a Makefile lists: a bundled version that knows
    more of them is a better match. `version` is the one that a library or a log states.
    """
    if tf is not None:
        chosen = select_named(tf, progress, needs)
        return replace(chosen, notes=(*chosen.notes, *_against_pin(chosen.index, near)))
    near = near or Path.cwd()
    if checkout := find_checkout(near):
        return Selection(index_checkout(checkout, progress=progress), "the workspace holds it")
    pin = find_pin(near)
    if _numbers(version):
        chosen = Selection(_nearest(version)[0], f"it is the nearest to the stated {version}")
    elif pin and (pinned := _pinned_version(pin)):
        chosen = _from_pin(pin, pinned, needs)
    else:
        chosen = _guess(needs, labels)
        chosen = replace(
            chosen, reason=f"{chosen.reason}; this is a guess", notes=_unresolved_pin_notes(pin)
        )
    for place in likely_places(near):
        if place.name == "tensorflow" and is_empty(place):
            hint = f"{place} is empty: `git submodule update --init` would give exact answers"
            return replace(chosen, reason=f"{chosen.reason} ({hint})")
    return chosen


def likely_indexes(needs: Needs, near: Path, labels: Collection[str] = ()) -> list[Index]:
    """The bundled indexes that fit the workspace equally well. Empty if its version is known."""
    if find_checkout(near):
        return []
    if (pin := find_pin(near)) and (pinned := _pinned_version(pin)):
        return [] if _is_bundled(pinned) else _nearest(pinned)
    candidates = _knowing_most(_by_age(needs), labels)
    recent = [index for index in candidates if index.release.graph_version >= _producer(needs)]
    unknown = {index: _unknown_counts(needs, index) for index in recent or candidates}
    return [index for index in unknown if unknown[index] == min(unknown.values())]


def _from_pin(pin: Pin, version: str, needs: Needs | None) -> Selection:
    pins = f"{pin.file.name} pins {version}"
    if _is_bundled(version):
        return Selection(_nearest(version)[0], pins)
    if release := release_of(version):
        return replace(select_named(release, needs=needs), reason=f"{pins}; the labels are a guess")
    return Selection(_nearest(version)[0], f"it is the nearest, as {pins}; this is a guess")


def _pinned_version(pin: Pin) -> str:
    """The pinned release. A commit identifies one only if a bundled index was made from it."""
    if pin.version or not pin.commit:
        return pin.version
    releases = (bundled_index(name).release for name in bundled_versions())
    return next((release.version for release in releases if pin.commit in release.origin), "")


def _against_pin(index: Index, near: Path | None) -> Iterator[str]:
    pin = find_pin(near) if near else None
    if pin and pin.version and _numbers(pin.version) != _numbers(index.release.version):
        yield f"{pin.file} pins TensorFlow {pin.version}, whose labels may differ."


def _unresolved_pin_notes(pin: Pin | None) -> tuple[str, ...]:
    if pin is None:
        return ()
    problem = f"at {pin.folder}, which is no checkout" if pin.folder else "with no release number"
    return (f"{pin.file} declares @{pin.repository} {problem}; use --tf to name the version.",)


def _is_bundled(version: str) -> bool:
    return _numbers(version) in map(_numbers, bundled_versions())


def _nearest(version: str) -> list[Index]:
    """The oldest bundled index that is as new as a version, then the newest that is older."""
    newer = [name for name in bundled_versions() if _numbers(name) >= _numbers(version)]
    older = [name for name in bundled_versions() if name not in newer]
    names = newer[:1] if _is_bundled(version) else newer[:1] + older[-1:]
    return list(map(bundled_index, names))


def _guess(needs: Needs | None, labels: Collection[str]) -> Selection:
    by_age = _by_age(needs)
    candidates = _knowing_most(by_age, labels)
    first = candidates[0]
    if needs and _unknown_counts(needs, first) != (0, 0):
        best = min(candidates, key=lambda index: _unknown_counts(needs, index))
        if best is not first:
            return Selection(best, f"it knows ops or attributes that {first.name} does not")
    if first is not by_age[0]:
        are_labels = any(":" in each for each in labels)
        listed = "BUILD file's labels" if are_labels else "listed files"
        return Selection(first, f"it has the most of the {listed}")
    if producer := _producer(needs):
        return Selection(first, f"it is the nearest to the model's GraphDef version, {producer}")
    return Selection(first, "it is the newest, and nothing points to another")


def _by_age(needs: Needs | None) -> list[Index]:
    """The bundled indexes: first those new enough for the models, oldest first, then the rest."""
    indexes = [bundled_index(version) for version in reversed(bundled_versions())]
    if not (producer := _producer(needs)):
        return indexes
    recent = [index for index in indexes if index.release.graph_version >= producer]
    return recent[::-1] + indexes[len(recent) :]


def _knowing_most(indexes: list[Index], labels: Collection[str]) -> list[Index]:
    # An index has TFLite's targets only where some kernel happens to depend on them.
    telling = [each for each in labels if not each.startswith("//tensorflow/lite")]

    def count(index: Index) -> int:
        return sum(index.registers(each) or index.target(each) is not None for each in telling)

    counts = list(map(count, indexes))
    return [index for index, own in zip(indexes, counts, strict=True) if own == max(counts)]


def _producer(needs: Needs | None) -> int:
    return max((model.producer for model in needs.models), default=0) if needs else 0


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d{1,4}", version)[:2]]


def _unknown_counts(needs: Needs, index: Index) -> tuple[int, int]:
    """Count the needs whose op the index lacks, and those with an attribute that it lacks."""
    live = [(need, index.op(need.op)) for need in needs.items if not need.dormant]
    return (
        sum(op_def is None for _, op_def in live)
        + sum(index.op(request.op) is None for request in needs.requested),
        sum(bool(unknown_attrs(need, op_def)) for need, op_def in live if op_def),
    )
