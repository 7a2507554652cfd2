"""How tensors flow through some models, across function calls."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from resolver.dtypes import Types, Value
from resolver.model.graph import Literal, NodeRef

IDENTITIES = frozenset(("Identity", "StopGradient", "PreventGradient", "Snapshot"))
"""Ops that hand their input on unchanged."""
CONSTANTS = frozenset(("Const", "HostConst"))
_MOST_ORIGINS = 32


@dataclass(eq=False, repr=False)
class Operation:
    """What nodes that differ only in their names and inputs have in common. Each is made once."""

    op: str
    types: Types
    settings: Mapping[str, Value]
    """The attributes that are no types."""
    example: NodeRef | None = None
    device: str = ""
    dormant: str = ""
    literal: Literal | None = None
    """The value of a `Const`, if it could be read."""
    repeats_input: bool = False
    """The node may read one tensor twice, as in `x * x`."""


UNKNOWN = Operation("_Arg", {}, {})
"""Gives a tensor of which nothing is known: one that is fed, or a function's argument."""
UNKNOWN_STEP = 0
"""Every flow starts with that operation."""
CALL = Operation("_Call", {}, {})
"""Stands for every node whose op is the name of a function."""
EITHER = Operation("", {}, {})
"""Gives any one of its operands, as a function's argument is that of any one of its callers."""


class Flow:
    """A list of steps. Each is an operation, and the numbers of the steps that it reads."""

    def __init__(self) -> None:
        self.operations: list[Operation] = [UNKNOWN]
        self.operands: list[list[int]] = [[]]

    def add(self, operation: Operation, operands: Sequence[int]) -> int:
        """Append a step, and return its number."""
        self.operations.append(operation)
        self.operands.append(list(operands))
        return len(self.operations) - 1

    def origins(self, start: int) -> Iterator[int]:
        """A step, or the nearby ones whose tensor it may hand on."""
        seen, pending = {UNKNOWN_STEP}, [start]
        while pending and len(seen) < _MOST_ORIGINS:
            if (step := pending.pop()) not in seen:
                seen.add(step)
                operation = self.operations[step]
                if operation is EITHER or operation.op in IDENTITIES:
                    pending += self.operands[step]
                if operation.op not in IDENTITIES:
                    yield step
