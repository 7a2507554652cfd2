"""Converting the rules that BUILD files declare into the targets of an index."""

from collections.abc import Iterable

from resolver.bazel import labels
from resolver.index import Target
from resolver.index.indexer.bazel.interpreter import path_of
from resolver.index.indexer.bazel.packages import Packages, Rule

_KINDS = ("alias", "cc_library", "filegroup")
_LIBRARY = "//tensorflow:libtensorflow_framework"


def collect_targets(packages: Packages, folders: Iterable[str]) -> dict[str, Target]:
    """The libraries, aliases and filegroups in some packages, and all that they depend on."""
    pending = [
        f"//{folder}:{name}"
        for folder in folders
        for name, rule in packages.load("//" + folder).rules.items()
        if rule.kind in _KINDS or f"//{folder}:{name}".startswith(_LIBRARY)
    ]
    targets: dict[str, Target] = {}
    while pending:
        label = pending.pop()
        if label not in targets and (rule := packages.rule(label)):
            target = targets[label] = _target(packages, label, rule)
            if not target.testonly:
                pending += target.deps
    return targets


def _target(packages: Packages, label: str, rule: Rule) -> Target:
    package = packages.load(labels.package_of(label))

    def deps(other: bool) -> tuple[str, ...]:
        written = rule.items("deps", "implementation_deps", "actual", other=other)
        return tuple(sorted({labels.absolute(dep, package.name) for dep in written}))

    srcs, other_srcs = _files(packages, label, rule, ("srcs",), {label})
    options = (option for copt in rule.items("copts") for option in copt.split())
    defines = rule.items("defines", "local_defines") + [o[2:] for o in options if o[:2] == "-D"]
    stated = rule.attrs.get("visibility") is not None
    visibility = rule.items("visibility") if stated else package.default_visibility
    testonly = rule.attrs.get("testonly")
    return Target(
        label=label,
        kind=rule.kind,
        srcs=tuple(sorted(srcs)),
        hdrs=tuple(sorted(_files(packages, label, rule, ("hdrs", "textual_hdrs"), {label})[0])),
        deps=deps(other=False),
        other_srcs=tuple(sorted(other_srcs - srcs)),
        other_deps=deps(other=True),
        defines=tuple(dict.fromkeys(defines)),
        visibility=tuple(sorted(_visibility(packages, visibility, package.name, set()))),
        alwayslink=bool(rule.attrs.get("alwayslink")),
        testonly=package.default_testonly if testonly is None else bool(testonly),
    )


def _files(
    packages: Packages, label: str, rule: Rule, attrs: tuple[str, ...], seen: set[str]
) -> tuple[set[str], set[str]]:
    """The files behind some attributes: the default platform's, and the other platforms'."""
    files: dict[bool, set[str]] = {False: set(), True: set()}
    for other in files:
        for written in rule.items(*attrs, other=other):
            item = labels.absolute(written, labels.package_of(label))
            group = None if item in seen else packages.rule(item)
            if group and group.kind in ("filegroup", "alias"):
                seen.add(item)
                usual, rest = _files(packages, item, group, ("srcs", "actual"), seen)
                files[other] |= usual
                files[True] |= rest
            elif "." in labels.name_of(item) and (path := path_of(item)):
                files[other].add(path)
    return files[False], files[True]


def _visibility(packages: Packages, entries: list[str], package: str, seen: set[str]) -> set[str]:
    """Package specifications for a `visibility` list."""
    found: set[str] = set()
    for entry in entries:
        label = labels.absolute(entry, package)
        where, name = labels.package_of(label), labels.name_of(label)
        if where.endswith("//visibility"):
            found |= {"//..."} if name == "public" else set()
        elif name == "__pkg__":
            found.add(where)
        elif name == "__subpackages__":
            found.add(where + ("..." if where.endswith("/") else "/..."))
        elif label not in seen and (group := packages.rule(label)):
            seen.add(label)
            found |= {"//..." if spec == "public" else spec for spec in group.items("packages")}
            found |= _visibility(packages, group.items("includes"), where, seen)
    return {"//..."} if "//..." in found else found
