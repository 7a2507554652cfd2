"""The dataflow graph of some models, with an edge across each function call."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from resolver.dtypes import Types, Value
from resolver.model.graph import Literal, NodeRef

IDENTITIES = frozenset(("Identity", "StopGradient", "PreventGradient", "Snapshot"))
"""Ops that return their input unchanged."""
CONSTANTS = frozenset(("Const", "HostConst"))
_MAX_ORIGINS = 32


@dataclass(eq=False, repr=False)
class Operation:
    """A node without its name and inputs. Similar nodes share one, and `is` compares them."""

    op: str
    types: Types
    settings: Mapping[str, Value]
    """The attributes other than dtypes."""
    example: NodeRef | None = None
    device: str = ""
    dormant: str = ""
    literal: Literal | None = None
    """The value of a `Const`, if it could be read."""
    repeats_input: bool = False
    """The node may read one tensor twice, as in `x * x`."""


UNKNOWN = Operation("_Arg", {}, {})
"""Produces an unknown tensor: one that is fed, or a function's argument."""
UNKNOWN_STEP = 0
"""The first step of every flow, whose operation is `UNKNOWN`."""
CALL = Operation("_Call", {}, {})
"""Stands for every node whose op is the name of a function."""
EITHER = Operation("", {}, {})
"""Produces any one of its operands, like a phi node. It joins a function to its callers."""


class Flow:
    """A list of steps. Each is an operation, and the numbers of the steps that it reads."""

    def __init__(self) -> None:
        self.operations: list[Operation] = [UNKNOWN]
        self.operands: list[list[int]] = [[]]
        self.fed: list[int] = []
        """The steps whose tensor a client supplies."""

    def add(self, operation: Operation, operands: Sequence[int]) -> int:
        """Append a step, and return its number."""
        self.operations.append(operation)
        self.operands.append(list(operands))
        return len(self.operations) - 1

    def origins(self, start: int) -> Iterator[int]:
        """The steps that may produce a step's tensor, looking through identities and `EITHER`."""
        seen, pending = {UNKNOWN_STEP}, [start]
        while pending and len(seen) < _MAX_ORIGINS:
            if (step := pending.pop()) not in seen:
                seen.add(step)
                operation = self.operations[step]
                if operation is EITHER or operation.op in IDENTITIES:
                    pending += self.operands[step]
                if operation.op not in IDENTITIES:
                    yield step
