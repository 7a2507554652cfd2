"""Reading a TensorFlow source tree: its version, and which headers a file includes."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from resolver.errors import InputError
from resolver.index.tree.checkout import INCLUDE_ROOTS, Checkout
from resolver.index.tree.conditions import compiled_part

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', re.MULTILINE)
_ANY_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.MULTILINE)


def version_of(tree: Path) -> str:
    """The release that a source tree, or a wheel's `include` folder, belongs to. Empty if none."""
    stated = re.match(r"\d+\.\d+\.\d+", Checkout(tree).version()[0])
    return stated[0] if stated else ""


def series(version: str) -> str:
    """`2.14` for `2.14.1`."""
    return ".".join(version.split(".")[:2])


class Sources:
    """The files of one tree, each read once."""

    def __init__(
        self,
        tree: Path,
        include_dirs: Sequence[Path] = (),
        macros: Mapping[str, bool] | None = None,
        added: Mapping[str, str] | None = None,
    ) -> None:
        """With `macros`, a file's text leaves out the `#if` branches that those macros disable.

        `added` has the texts of more files, by the paths that they would have in the tree.
        """
        self.tree, self._macros, self.added = tree, macros, added or {}
        self._supplied = cache(lambda name: any((d / name).exists() for d in include_dirs))
        self._names_in = cache(lambda path: _ANY_INCLUDE.findall(self.text(path)))
        self._texts: dict[str, str] = dict(self.added)
        self._includes: dict[str, dict[str, str]] = {}

    def text(self, path: str) -> str:
        """Empty for a file that the tree lacks, such as a generated one."""
        if path not in self._texts:
            text = Checkout(self.tree).optional_text(path)
            self._texts[path] = compiled_part(text, self._macros) if self._macros else text
        return self._texts[path]

    def content(self, path: str) -> str | Path:
        """What a generated workspace holds for a file: its text, or a link to it."""
        return self.added.get(path) or self.tree / path

    def require(self, path: str) -> None:
        if path not in self.added and not (self.tree / path).is_file():
            raise InputError(
                f"{self.tree}: has no {path}, which the index lists",
                "Give --tf this source tree, so that the index is made from it.",
            )

    def includes(self, path: str) -> dict[str, str]:
        """Maps each header that `path` includes, by its include path, to its file in the tree."""
        if path not in self._includes:
            self._includes[path] = found = {}
            for name in _INCLUDE.findall(self.text(path)):
                beside = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
                places = [(name, root + name) for root in INCLUDE_ROOTS] + [(beside, beside)]
                for sought, place in places:
                    if not sought.startswith(("/", "..")) and self.text(place):
                        found[sought] = place
                        break
        return self._includes[path]

    def reach(self, paths: Iterable[str], follow: Callable[[str], bool]) -> dict[str, str]:
        """Like `includes`, but transitive. Only the headers that `follow` accepts are followed."""
        found: dict[str, str] = {}
        pending = list(paths)
        while pending:
            for sought, place in self.includes(pending.pop()).items():
                if sought not in found and follow(sought):
                    found[sought] = place
                    pending.append(place)
        return found

    def included_names(self, paths: Collection[str], follow: Callable[[str], bool]) -> set[str]:
        """Every name that these files include, directly or not, even from outside the tree."""
        reached = (*paths, *self.reach(paths, follow).values())
        return {name for path in reached for name in self._names_in(path)}

    def lacking(self, paths: Iterable[str]) -> dict[str, str]:
        """The headers that some files need, and that are not in `include_dirs`."""
        reached = self.reach(paths, lambda sought: True)
        return {sought: place for sought, place in reached.items() if not self._supplied(sought)}
