"""Which source file and target define a C++ symbol. `tools/history/symbols.py` makes the tables."""

import re
from functools import cache
from typing import NamedTuple

from resolver.index import store
from resolver.index.index import FOLDER, version_key

SUFFIX = ".symbols.gz"
_MOST_SOURCES = 3


class Definition(NamedTuple):
    name: str
    sources: tuple[str, ...]
    targets: tuple[str, ...]
    version: str
    """The bundled version whose table had the symbol."""


def find_definition(name: str, version: str = "", on_gpu: bool = False) -> Definition | None:
    """Where a qualified name is defined, in the first table that has it from `version` on.

    A member that the table does not list is assumed to be in the same file as its class.
    """
    versions = sorted(
        (p.name.removesuffix(SUFFIX) for p in FOLDER.glob("*" + SUFFIX)), key=version_key
    )
    later = [each for each in versions if version_key(each) >= version_key(version)]
    for each in [*later, *reversed(versions[: len(versions) - len(later)])]:
        table = _table(each)
        if key := next((key for key in _keys(name) if key in table), None):
            sources = [table[str(number)] for number in table[key]]
            suited = [row for row in sources if row[0].endswith(".cu.cc") == on_gpu] or sources
            paths, targets = zip(*suited[:_MOST_SOURCES], strict=True)
            named = key if "::" not in key else name
            return Definition(named, paths, tuple(dict.fromkeys(filter(None, targets))), each)
    return None


@cache
def _table(version: str) -> store.Section:
    """Maps each name to a list of file numbers, and each file number to a path and a target."""
    return store.Section((FOLDER / (version + SUFFIX)).read_bytes(), f"the symbols of {version}")


def _keys(name: str) -> list[str]:
    if "::" not in name:
        # In a log, the first word of the next line may be joined to a C name.
        return [name[: end.start()] for end in re.finditer(r"(?<=\w{5})", name)][::-1]
    parts = name.split("::")
    return ["::".join(parts[:count]) for count in range(len(parts), 1, -1)]
