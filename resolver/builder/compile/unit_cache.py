"""The units with which a request last linked. Keeping them saves the trial links next time."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from resolver.builder.compile.units import Unit
from resolver.host.files import write_atomically
from resolver.index.tree.sources import Sources


def as_text(units: Iterable[Unit]) -> str:
    """The same text for the same units, in every process."""
    return json.dumps(
        [
            {k: sorted(v) if isinstance(v, frozenset) else v for k, v in vars(u).items()}
            for u in units
        ]
    )


def save(file: Path, units: Iterable[Unit]) -> None:
    write_atomically(file, as_text(units).encode())


def load(file: Path, sources: Sources) -> list[Unit]:
    """Empty if nothing was saved, or if the tree no longer has the files."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        units = []
        for row in json.loads(file.read_bytes()):
            row["casts"] = row["casts"] and map(tuple, row["casts"])
            for name in ("ops", "kernels", "types", "casts"):
                row[name] = None if row[name] is None else frozenset(row[name])
            units.append(Unit(**row | {name: tuple(row[name]) for name in ("merged", "replaced")}))
        if all(sources.text(unit.source) for unit in units):
            return units
    return []
