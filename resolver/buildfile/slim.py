"""`patch --slim`: add copies of kernel targets that compile only the needed files."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from resolver.bazel import labels
from resolver.bazel.syntax import operands, string_value, text_of
from resolver.buildfile import edit
from resolver.buildfile.changes import Changes, is_removable
from resolver.buildfile.conflicts import registers_twice
from resolver.buildfile.coverage import Catalogue, Coverage
from resolver.buildfile.entries import Entry
from resolver.buildfile.locate import Site
from resolver.buildfile.source import BuildFile
from resolver.buildfile.variants import Variant
from resolver.host.templates import render
from resolver.index import Target
from resolver.index.indexer.bazel.ownership import SLIM_SUFFIX
from resolver.index.indexer.cpp.sources import Sources
from resolver.index.tree.checkout import Checkout
from resolver.plan import Dep, Provision

_REPLACED = ("name", "prefix", "srcs", "hdrs", "textual_hdrs", "gpu_srcs", "visibility")


def use_slim_targets(
    changes: Changes, site: Site, catalogue: Catalogue, tree: Path, *, prune: bool
) -> dict[Path, BuildFile]:
    """Replace full targets in `changes` with slim copies. Returns the edited BUILD files."""
    index = catalogue.index
    variants = [variant for variant in changes.variants.checked if not variant.mobile]
    entries = list(dict.fromkeys(entry for variant in variants for entry in variant.entries))
    sources = Sources(Checkout(tree))
    edited: dict[Path, BuildFile] = {}
    by_owner: dict[str, list[Provision]] = {}
    for provision in changes.provisions if variants else ():
        if provision.kernel and provision.kernel.target:
            by_owner.setdefault(provision.kernel.target, []).append(provision)
    # Skip targets that another one links in full: a copy would register their kernels twice.
    linked = {
        library
        for owner in by_owner
        for library in catalogue.compiled(owner).values()
        if library != owner
    }
    for public in sorted({provisions[0].target for provisions in by_owner.values()}):
        owners = [owner for owner in by_owner if by_owner[owner][0].target == public]
        targets = [target for owner in owners if (target := index.target(owner))]
        files = [_build_file(tree, target, edited) for target in targets]
        needed = [_files(t, by_owner[t.label], sources, catalogue) for t in targets]
        leaving = [
            entry
            for entry in entries
            if entry not in changes.remove and _is_provider(entry, public, owners, catalogue)
        ]
        others = [e for e in entries if e not in changes.remove and e not in leaving]
        rest = Coverage(catalogue, others, [d.label for d in changes.add if d.label != public])
        own = {source for target in targets for source in target.srcs if index.registers(source)}
        kept = {source for each in needed for source in each}
        spared = (
            {s for s in catalogue.compiled(public) if index.kernels_in(s)} - kept - rest.sources
        )
        if (
            not spared
            or len(targets) != len(owners)
            or not linked.isdisjoint(owners)
            or not own.isdisjoint(rest.sources)
            or any(registers_twice(e, public, catalogue) for e in others)
            or not all(is_removable(entry, site) for entry in leaving)
            or not all(map(_can_copy, targets, files))
        ):
            continue
        changes.add = [dep for dep in changes.add if dep.label != public]
        changes.needed_by.pop(public, None)
        changes.remove += leaving
        for target, srcs in zip(targets, needed, strict=True):
            file = _build_file(tree, target, edited)
            label = target.label + SLIM_SUFFIX
            # Another rule that links the same copy needs all of its files.
            shrinks = prune and not site.sharing.named_elsewhere(label)
            edited[file.path] = _with_copy(file, target, srcs, catalogue, shrinks)
            _use(changes, variants, label, by_owner[target.label], shrinks)
    return edited


def _is_provider(entry: Entry, public: str, owners: list[str], catalogue: Catalogue) -> bool:
    """Whether a dep is one of the owners, their public label, or a subset of an owner."""
    if entry.label.removesuffix(SLIM_SUFFIX) in (public, *owners):
        return True
    if target := catalogue.actual(entry.label):
        return any(set(catalogue.index.owners(source)) & set(owners) for source in target.srcs)
    stock, custom = catalogue.claim(entry)
    served = ({kernel.target for kernel in catalogue.index.kernels(op)} for op in stock)
    return bool(stock) and not custom and all(each.intersection(owners) for each in served)


def _use(
    changes: Changes, variants: list[Variant], label: str, provisions: list[Provision], prune: bool
) -> None:
    """Add the slim dep to each configuration that does not already have the identical line."""
    earlier = [entry for entry in changes.remove if entry.label == label]
    kept = {op for entry in earlier for op in entry.commented_ops if not prune}
    ops = tuple(sorted(kept | {provision.need.op for provision in provisions}))
    same = [entry for entry in earlier if entry.comment == "# " + ", ".join(ops)]
    changes.remove = [entry for entry in changes.remove if entry not in same]
    for variant in variants:
        if not any(entry in variant.entries for entry in same):
            changes.require(Dep(label, ops, "kernel"), variant)


def _build_file(tree: Path, target: Target, edited: dict[Path, BuildFile]) -> BuildFile:
    folder = tree / labels.package_of(target.label)[2:]
    known = (file for path, file in edited.items() if path.parent == folder)
    return next(known, None) or BuildFile.read(folder)


def _can_copy(target: Target, file: BuildFile) -> bool:
    folder = labels.package_of(target.label)[2:] + "/"
    return (
        labels.name_of(target.label) in file.rules
        and all(source.startswith(folder) for source in target.srcs)
        and not any(re.search(r"(?<!\.cu)\.cc$", source) for source in target.other_srcs)
    )


def _files(
    target: Target, provisions: list[Provision], sources: Sources, catalogue: Catalogue
) -> set[str]:
    """The needed kernel files, the helper files, and the sources of the headers they include."""
    kept = {source for source in target.srcs if not catalogue.index.registers(source)}
    kept |= {provision.kernel.source for provision in provisions if provision.kernel}
    while True:
        code = [path for path in kept if path.endswith(".cc") and sources.exists(path)]
        more = {header.removesuffix(".h") + ".cc" for header in sources.reachable(*code)}
        if not (more := more.intersection(target.srcs) - kept):
            return kept
        kept |= more


def _with_copy(
    file: BuildFile, target: Target, srcs: set[str], catalogue: Catalogue, prune: bool
) -> BuildFile:
    """The BUILD file with the slim copy after the original, or in place of an earlier copy."""
    folder = labels.package_of(target.label)[2:]
    original = file.rules[labels.name_of(target.label)]
    earlier = file.rules.get(original.name + SLIM_SUFFIX)

    def names(paths: Iterable[str]) -> list[str]:
        inside = (path for path in paths if path.startswith(folder + "/"))
        return sorted({posixpath.relpath(path, folder) for path in inside}, key=edit.sort_key)

    if earlier and not prune:
        srcs = srcs | {f"{folder}/{string_value(item)}" for item in operands(earlier.value("srcs"))}
    gpu = catalogue.index.target(target.label + "_gpu") or replace(target, srcs=(), other_srcs=())
    has_gpu_part = original.kind == "tf_kernel_library"
    text = render(
        "slim.bzl.j2",
        kind=original.kind,
        name=original.name + SLIM_SUFFIX,
        files={
            "srcs": names(srcs),
            "hdrs": names(target.hdrs),
            "gpu_srcs": names(gpu.srcs + gpu.other_srcs) if has_gpu_part else [],
        },
        copied={
            keyword: text_of(argument).replace("\r\n", "\n")
            for keyword, argument in original.arguments.items()
            if keyword not in _REPLACED
        },
    )
    code = text.rstrip("\n").encode(errors="surrogateescape").replace(b"\n", file.newline)
    if earlier:
        return edit.apply(file, [edit.Splice(earlier.call.start_byte, earlier.call.end_byte, code)])
    heading = (
        f"# The files of {original.name} that a model needs. `resolver patch --slim` wrote it."
    )
    end = len(file.code[: file.line_end(original.call.end_byte)].rstrip(b"\r\n"))
    added = file.newline.join([b"", b"", heading.encode(), code])
    return edit.apply(file, [edit.Splice(end, end, added)])
