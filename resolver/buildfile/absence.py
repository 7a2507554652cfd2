"""Find TensorFlow labels that the user's checkout certainly lacks, such as those of a fork."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from tree_sitter import Node

from resolver.bazel import labels
from resolver.bazel.syntax import string_value
from resolver.buildfile.packages import Packages
from resolver.buildfile.source import BuildFile


class Absence:
    """Answers from the checkout's BUILD files, since an index holds only some of their targets."""

    def __init__(self, tree: Path, packages: Packages) -> None:
        self.tree, self._packages = tree, packages
        self._strings = cache(self._strings_in)

    def lacks(self, label: str) -> bool:
        """Whether nothing in the label's package can declare it. False if that is unreadable."""
        if not label.startswith(("//tensorflow:", "//tensorflow/")):
            return False
        strings = self._strings(labels.package_of(label))
        # Macros make names by adding to the ones that they are given, as in `nn_ops_op_lib`.
        return bool(strings) and not labels.name_of(label).startswith(strings)

    def select_keys(self, build: BuildFile) -> Iterator[Node]:
        """The keys of a file's selects that name a setting which the checkout lacks."""
        for node, _ in build.walk():
            key = node.child_by_field_name("key") if node.type == "pair" else None
            text = string_value(key) or ""
            if key and "//" in text and self.lacks(self._packages.label(text, build.package)):
                yield key

    def _strings_in(self, package: str) -> tuple[str, ...]:
        file = self._packages.build_file(self.tree / package[2:])
        nodes = (node for node, _ in file.walk()) if file else ()
        return tuple(filter(None, map(string_value, nodes)))
