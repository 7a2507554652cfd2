"""The records that make up a size report."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path


class Group(Enum):
    KERNELS = "Kernels"
    OPS = "Op definitions"
    CORE = "TensorFlow's core"
    THIRD_PARTY = "Third-party code"
    CLIENT = "The client"
    LINKER = "The linker's tables and merged strings"


@dataclass(frozen=True)
class Use:
    """An op, with its dtypes, that requires a file to be in the library."""

    op: str
    types: str
    why: tuple[str, ...]
    """The nodes that use it, or the reason that the runtime inserts it."""


@dataclass(frozen=True)
class Item:
    """One source file's share of the library, or one section that the linker made."""

    group: Group
    target: str
    source: str
    size: int
    seconds: float | None = None
    """How long it took when it was last compiled on this machine."""
    uses: tuple[Use, ...] = ()


@dataclass(frozen=True)
class Report:
    library: Path
    size: int
    size_before: int | None
    tensorflow: str
    models: tuple[str, ...]
    items: tuple[Item, ...]
    """The largest first. Their sizes add up to `size`."""
