"""The units with which a request last linked, which saves finding them again."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from resolver.rebuild.compile.units import Unit
from resolver.system.files import write_atomically
from resolver.tensorflow_tree.sources import Sources


def fingerprint(units: Iterable[Unit]) -> str:
    """The same text for the same units, in every process."""
    return json.dumps(
        [
            {k: sorted(v) if isinstance(v, frozenset) else v for k, v in vars(u).items()}
            for u in units
        ]
    )


def remember(memo: Path, units: Iterable[Unit]) -> None:
    write_atomically(memo, fingerprint(units).encode())


def recall(memo: Path, sources: Sources) -> list[Unit]:
    """Empty if nothing is remembered, or if the tree no longer has the files."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        units = []
        for row in json.loads(memo.read_bytes()):
            row["casts"] = row["casts"] and map(tuple, row["casts"])
            for name in ("ops", "kernels", "types", "casts"):
                row[name] = None if row[name] is None else frozenset(row[name])
            units.append(Unit(**row | {name: tuple(row[name]) for name in ("merged", "replaced")}))
        if all(sources.text(unit.source) for unit in units):
            return units
    return []
