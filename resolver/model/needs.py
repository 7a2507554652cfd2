"""What some models ask of a runtime: their distinct ops, devices and dtypes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from resolver.dtypes import Types, Value


@dataclass(frozen=True)
class NodeRef:
    """Where a node is."""

    model: str
    node: str
    function: str = ""

    def __str__(self) -> str:
        inside = f" of function {self.function!r}" if self.function else ""
        return f"node {self.node!r}{inside} in {self.model}"


@dataclass(frozen=True)
class Need:
    """All the nodes that share an op, a device pin, type attributes and a kernel label."""

    op: str
    types: Types = field(default_factory=dict)
    device: str = ""
    """`CPU` or `GPU` where the nodes are pinned, else empty."""
    label: str = ""
    examples: tuple[NodeRef, ...] = ()
    count: int = 0
    variants: tuple[Mapping[str, Value], ...] = ()
    """The distinct settings of the other attributes."""
    fed_by: frozenset[str] = frozenset()
    """The ops whose outputs these nodes read."""
    fills: frozenset[int] = frozenset()
    """Holds 0 if some node reads a constant of zeros, and 1 for a constant of ones."""
    repeats_input: bool = False
    """Some node reads one tensor twice, as in `x * x`."""
    constant_through: frozenset[str] | None = None
    """If every node depends on constants alone, the ops on the way, this one included."""
    dormant: str = ""
    """Why the nodes never run, if they do not: `uncalled` or `other-device`."""


@dataclass(frozen=True)
class ModelInfo:
    """What a model file says about itself."""

    path: str
    format: str
    """`graphdef`, `metagraph`, `saved_model`, each also with `_text`; `memmapped`; `tflite`."""
    producer: int = 0
    tensorflow_version: str = ""


@dataclass(frozen=True)
class Needs:
    """The needs of some models on one device."""

    models: tuple[ModelInfo, ...]
    items: tuple[Need, ...]
    device: str = "CPU"
    notes: tuple[str, ...] = ()

    @property
    def op_names(self) -> list[str]:
        """Every op in the models, those in functions that never run included."""
        return sorted({need.op for need in self.items})
