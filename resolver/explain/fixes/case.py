"""The input and the result of the functions that give advice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from resolver.explain.environment import Runtime
from resolver.explain.records import Cause, Symptom
from resolver.index import Index, Kernel
from resolver.index.history import OpHistory, Releases, op_history
from resolver.model import Need, Needs
from resolver.plan import Kind, gaps

CHECK = (
    "An error names one op at a time: `resolver check MODEL --library LIB` (or --build FILE) "
    "finds the other missing ops at once."
)


class Fix(NamedTuple):
    cause: Kind | Cause
    sentences: Sequence[str]
    """The advice. Empty strings are dropped."""
    targets: Sequence[str] = ()
    """The Bazel labels that the advice mentions."""


@dataclass(frozen=True)
class Case:
    symptom: Symptom
    index: Index
    needs: Needs | None = None
    """The needs of the model that failed, if the user named it."""

    @property
    def op(self) -> str:
        return self.symptom.op

    @property
    def runtime(self) -> Runtime:
        return self.symptom.environment.runtime

    @property
    def history(self) -> OpHistory:
        return op_history(self.op)

    @property
    def need(self) -> Need:
        """The failing node. Attributes that the log does not show match any kernel."""
        return gaps.open_need(self.op, self.symptom.types, self.index)

    def may_lack(self, releases: Releases) -> list[str]:
        """The releases that the failing runtime might be, and that are not in `releases`."""
        return [each for each in self.symptom.environment.releases if each not in releases]

    def kernels(self, device: str) -> list[Kernel]:
        """The index's kernels that would serve the node."""
        return gaps.serving_kernels(self.need, self.index, device)

    def kernel_targets(self, device: str) -> list[str]:
        owners = (kernel.target for kernel in self.kernels(device))
        return sorted({self.index.public_label(owner) or owner for owner in owners if owner})

    def op_library(self) -> list[str]:
        op_def = self.index.op(self.op)
        owner = op_def.target if op_def else ""
        return [self.index.public_label(owner) or owner] if owner else []
