"""The plan's records: a `Provision` for each need that can be met, and a `Gap` for the rest."""

from dataclasses import dataclass
from enum import Enum

from resolver.index import Index, Kernel, OpDef
from resolver.model import Need, Needs


class StrEnum(str, Enum):
    """Members print as their values. Python has `enum.StrEnum` only from 3.11 on."""

    __str__ = str.__str__


class Kind(StrEnum):
    """The kinds of finding, spelled as the JSON documents spell them."""

    MISSING_KERNEL = "missing-kernel"
    MISSING_OP_DEF = "missing-op-def"
    TYPE_MISMATCH = "type-mismatch"
    DEVICE_MISMATCH = "device-mismatch"
    PYTHON_ONLY = "python-only"
    UNKNOWN_OP_WARNING = "unknown-op-warning"
    FLEX_MISSING = "flex-missing"
    VERSION_SKEW = "version-skew"


class Origin(StrEnum):
    """Why an op is needed."""

    MODEL = "model"
    REQUESTED = "requested"
    """`--op` asks for it."""
    SESSION = "session"
    LOWERING = "lowering"
    MEMMAPPED = "memmapped"
    GRAPPLER = "grappler"
    LOADING = "loading"
    """The workload never runs the op, but loading the model file requires it."""
    TRACED = "traced"
    """TensorFlow instantiated the kernel when it ran the model."""


@dataclass(frozen=True)
class Provision:
    """A need, with its default attributes filled in, and the kernel and targets that meet it."""

    need: Need
    op_def: OpDef
    kernel: Kernel | None
    """None if only the op's definition counts.

    Either the runtime always rewrites the op, or, with `Origin.LOADING`, it never runs.
    """
    device: str
    """Where the nodes will run."""
    target: str
    """The label to depend on for the kernel, or empty."""
    op_target: str
    """The label to depend on for the op's definition."""
    origin: Origin = Origin.MODEL
    reason: str = ""
    """Why the runtime inserts the op. Empty for the model's own."""
    certain: bool = True
    """False if the runtime might not need the op. A check fails on it only if Grappler must."""
    traced: bool = False
    """A traced run instantiated this kernel, whether or not it was predicted."""


@dataclass(frozen=True)
class Gap:
    """A need that no dependency can meet."""

    need: Need
    kind: Kind
    message: str
    """What is missing, and what does exist."""
    advice: str


@dataclass(frozen=True)
class Dep:
    """A label to put in `deps`."""

    label: str
    ops: tuple[str, ...]
    role: str
    """`kernel` or `op-library`. A patch may also add a `session`."""
    inserted: tuple[str, ...] = ()
    """The subset of `ops` that the runtime inserts and no model contains."""


@dataclass(frozen=True)
class Plan:
    """The result of `make_plan`. Every command's output is derived from it."""

    index: Index
    needs: Needs
    provisions: tuple[Provision, ...]
    gaps: tuple[Gap, ...]
    deps: tuple[Dep, ...]
    """Kernel targets, then op libraries, each sorted by label."""
    notes: tuple[str, ...] = ()
    label_notes: tuple[str, ...] = ()
    """The subset of `notes` that matters only to users who link the labels themselves."""

    @property
    def labels(self) -> list[str]:
        return [dep.label for dep in self.deps]
