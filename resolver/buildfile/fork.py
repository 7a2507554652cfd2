"""The kernel targets that a checkout has and the index lacks, as a fork's own are."""

import posixpath
from pathlib import Path

from resolver.bazel import labels
from resolver.bazel.syntax import operands, string_value
from resolver.buildfile import signs
from resolver.buildfile.deps import read_deps
from resolver.buildfile.packages import Packages
from resolver.index import Index, Target


def fork_target(label: str, tree: Path, index: Index, packages: Packages) -> Target | None:
    """What the checkout's BUILD file shows of a target. None if it has files of its own."""
    folder = labels.package_of(label)[2:]
    file = packages.build_file(tree / folder) if signs.is_kernel_label(label) else None
    rule = file.rules.get(labels.name_of(label)) if file else None
    if file is None or rule is None:
        return None
    listed = rule.value("srcs")
    names = [string_value(item) for item in operands(listed)]
    if rule.value("prefix") or (listed and listed.type != "list") or None in names:
        return None
    sources = [posixpath.join(folder, name) for name in names if name]
    originals = filter(None, (index.target(o) for source in sources for o in index.owners(source)))
    stock = {source for target in originals for source in target.srcs}
    # An index of this very tree has read every file; another knows only the stock ones.
    if not index.tree and any(not s.endswith(".h") and s not in stock for s in sources):
        return None
    entries = read_deps(file, rule, follow_rules=False).entries
    deps = tuple(entry.label for entry in entries if entry.label and not entry.arms)
    return Target(label, rule.kind, tuple(sources), deps=deps)
