"""What some models ask of a runtime: their distinct ops, devices and dtypes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from resolver.dtypes import Types, Value
from resolver.model.flow import Flow
from resolver.model.graph import NodeRef as NodeRef
from resolver.model.graph import Signature
from resolver.model.requested import RequestedOp
from resolver.model.workload import WHOLE_MODEL, Run, Workload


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
    constant_through: frozenset[str] | None = None
    """If every node depends on constants alone, the ops on the way, this one included."""
    dormant: str = ""
    """Why the nodes never run, if they do not: one of the constants in `calls`."""


@dataclass(frozen=True)
class ModelInfo:
    """What a model file says about itself."""

    path: str
    format: str
    """`graphdef`, `metagraph`, `saved_model`, each also with `_text`; `memmapped`; `tflite`."""
    producer: int = 0
    tensorflow_version: str = ""
    tags: tuple[str, ...] = ()
    """The tags of the chosen MetaGraph. If several were chosen, those of the main one."""
    signatures: tuple[Signature, ...] = ()
    """All signatures of that MetaGraph."""
    workload: Workload = WHOLE_MODEL
    """The requested workload, limited to the names that this model has."""
    runs: tuple[Run, ...] = ()
    """The runs that load the model and do that work. Empty if the whole model counts."""


@dataclass(frozen=True)
class Needs:
    """The needs of some models on one device."""

    models: tuple[ModelInfo, ...]
    items: tuple[Need, ...]
    device: str = "CPU"
    notes: tuple[str, ...] = ()
    flow: Flow = field(default_factory=Flow, repr=False, compare=False)
    """Which node reads which, for predicting rewrites."""
    avoidable_ops: frozenset[str] = frozenset()
    """The ops that would probably drop out if the models were given a workload."""
    traced: tuple[Need, ...] = ()
    """The kernels that TensorFlow instantiated when it ran the models, if it was asked to."""
    requested: tuple[RequestedOp, ...] = ()
    """The workload's ops, which the client runs by itself."""

    @property
    def op_names(self) -> list[str]:
        """The requested ops, and every op in the models, even in functions that never run."""
        return sorted({need.op for need in self.items} | {each.op for each in self.requested})
