"""Which library compiles a file, and which label a client may use to link that library."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache

from resolver.bazel import labels
from resolver.index import Target
from resolver.traversal import reachable

SLIM_SUFFIX = "_resolver_slim"
"""Ends the name of each target that `patch --slim` writes."""

_HOMES = ("//tensorflow/core", "//tensorflow/core/kernels")


def find_owners(targets: Mapping[str, Target], paths: Collection[str]) -> dict[str, list[str]]:
    """For each of `paths`, the libraries that compile it, the best one to depend on first.

    The best is one that the tree itself links into `all_kernels` or `ops`, so a fork's private
    subsets and the mobile bundles come later. Then comes the one with the fewest files.
    """
    linked = _closure(targets, ("//tensorflow/core:all_kernels", "//tensorflow/core:ops"))
    ranked: dict[str, list[tuple[bool, bool, bool, bool, int, str]]] = {}
    for target in targets.values():
        if target.kind != "cc_library" or target.testonly:
            continue
        for path in (*target.srcs, *target.other_srcs):
            if path in paths:
                rank = (
                    target.label.endswith(SLIM_SUFFIX),
                    path not in target.srcs,
                    target.label not in linked,
                    not target.alwayslink,
                    len(target.srcs) + len(target.other_srcs),
                    target.label,
                )
                ranked.setdefault(path, []).append(rank)
    return {path: [rank[-1] for rank in sorted(ranks)] for path, ranks in ranked.items()}


def public_labels(targets: Mapping[str, Target], owners: Collection[str]) -> dict[str, str]:
    """For each owner that clients should not name itself, the label to name, or "" if none."""
    users: dict[str, list[str]] = {}
    cuda_users: dict[str, list[str]] = {}
    for target in targets.values():
        # tf_cc_shared_object makes a library for its own use, with the .so in its name.
        if not target.testonly and ".so" not in target.label:
            for dep in target.deps:
                users.setdefault(dep, []).append(target.label)
            for dep in target.deps + target.other_deps:
                cuda_users.setdefault(dep, []).append(target.label)

    @cache
    def rank(label: str) -> tuple[int, int, bool, bool, str]:
        libraries = [each for each in _closure(targets, [label]) if targets[each].srcs]
        registering = sum(each in owners for each in libraries)
        away = labels.package_of(label) not in _HOMES
        return registering, len(libraries), away, targets[label].kind == "alias", label

    chosen = {}
    for owner in owners:
        visible = _visible(targets, users, owner) or _visible(targets, cuda_users, owner)
        best = min(visible, key=rank) if len(visible) > 1 else "".join(visible)
        if best != owner:
            chosen[owner] = best
    return chosen


def _visible(
    targets: Mapping[str, Target], users: Mapping[str, list[str]], owner: str
) -> list[str]:
    """The first public label on each path up from `owner`, and the public aliases of those."""

    def is_public(label: str) -> bool:
        target = targets[label]
        return "//..." in target.visibility and target.kind in ("alias", "cc_library")

    def parents(label: str) -> list[str]:
        above = users.get(label, [])
        return [u for u in above if targets[u].kind == "alias"] if is_public(label) else above

    return list(filter(is_public, reachable([owner], parents)))


def _closure(targets: Mapping[str, Target], roots: Iterable[str]) -> set[str]:
    found = reachable(roots, lambda label: targets[label].deps if label in targets else ())
    return {label for label in found if label in targets}
