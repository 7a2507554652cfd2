"""Attributing the sections of a batch, an object compiled from several files, to those files.

The linker knows only the object. But each function has its own section, whose name contains the
function's name, and that name is looked up among those that the batch's files define.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from resolver.index.tree.sources import Sources

# A class, or a function or a class's member whose definition starts its line.
_DEFINED = re.compile(
    r"^(?:(?:class|struct) (\w+)[^;]*?\{|(?![\s#/])[^(=\n]*?\b(\w+)(?:::~?\w+)*\()", re.MULTILINE
)
# These start nearly every name, so they do not identify a file.
_NAMESPACES = frozenset({"tensorflow", "tsl", "absl", "std", "Eigen", "google"})
_LENGTH = re.compile(r"\d{1,3}")


class Batch:
    def __init__(self, files: Sequence[str], sources: Sources) -> None:
        owners = defaultdict(list)
        for file in files:
            for groups in _DEFINED.findall(sources.text(file)):
                if (name := "".join(groups)) not in _NAMESPACES:
                    owners[name].append(file)
        # A class's members may be spread over files, and then the one with most of them counts.
        self._owner = {name: max(found, key=found.count) for name, found in owners.items()}

    def file_of(self, section: str) -> str:
        """The file that defines a section. Empty if none does, as for a C++ library template."""
        return next((self._owner[name] for name in _names(section) if name in self._owner), "")


def _names(mangled: str) -> Iterator[str]:
    """The identifiers in a mangled name, each of which follows its length."""
    position = 0
    while length := _LENGTH.search(mangled, position):
        position = length.end() + int(length[0])
        yield mangled[length.end() : position]
