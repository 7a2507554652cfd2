"""The pinned files, which `python -m tools.pin` keeps in `pins.json`."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

PINS_FILE = Path(__file__).with_name("pins.json")


@dataclass(frozen=True)
class Pin:
    """One file, and the places that serve exactly these bytes."""

    name: str
    sha256: str
    debian: str = ""
    """Its folder in a Debian mirror."""
    conda: str = ""
    """Its folder in the conda-forge channel."""
    url: str = ""
    """Its upstream release URL."""
    size: int = 0


@cache
def _pins() -> Any:
    return json.loads(PINS_FILE.read_bytes())


def archive(name: str) -> tuple[Pin, ...]:
    """Alternative files for one archive. Debian repacks some archives, so their digests differ."""
    return tuple(Pin(**row) for row in _pins()["archives"][name])


def conda_packages(environment: str) -> list[Pin]:
    return [Pin(**row) for row in _pins()["conda"][environment]]


def debian_packages(group: str) -> list[Pin]:
    return [Pin(**row) for row in _pins()["debian"][group]]


def wheel_requirements(group: str) -> list[str]:
    """Lines of a requirements file, with hashes."""
    return list(_pins()["wheels"][group])
