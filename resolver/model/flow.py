"""How tensors flow through some models, across function calls."""

from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from resolver.dtypes import Types, Value
from resolver.model.graph import Literal, NodeRef

IDENTITIES = frozenset(("Identity", "StopGradient", "PreventGradient", "Snapshot"))
"""Ops that hand their input on unchanged."""
CONSTANTS = frozenset(("Const", "HostConst"))
_MOST_ORIGINS = 32
NO_STEP = -1
"""Stands for the first or the second operand of a step that has fewer."""
LISTED = -2
"""Stands for both, where the operands are kept as a list."""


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


class Operands:
    """The steps that each step reads. Most read two at most, and then take no object each."""

    def __init__(self) -> None:
        self.firsts, self.seconds = array("i"), array("i")
        self.listed: dict[int, Sequence[int]] = {}

    def __getitem__(self, step: int) -> Sequence[int]:
        first, second = self.firsts[step], self.seconds[step]
        if second >= 0:
            return first, second
        if second == LISTED:
            return self.listed[step]
        return () if first == NO_STEP else (first,)

    def __setitem__(self, step: int, operands: Sequence[int]) -> None:
        """Give its operands to a step that has none."""
        if len(operands) > 2:
            self.firsts[step] = self.seconds[step] = LISTED
            self.listed[step] = operands
        elif operands:
            self.firsts[step] = operands[0]
            self.seconds[step] = operands[1] if len(operands) == 2 else NO_STEP

    def add_empty(self, count: int) -> None:
        empty = array("i", [NO_STEP]) * count
        self.firsts += empty
        self.seconds += empty

    def extend(self, step: int, more: Sequence[int]) -> None:
        if isinstance(listed := self.listed.get(step), list):
            listed += more
        else:
            self[step] = [*self[step], *more]


class Flow:
    """A list of steps. Each is an operation, and the numbers of the steps that it reads."""

    def __init__(self) -> None:
        self.operations: list[Operation] = [UNKNOWN]
        self.operands = Operands()
        self.operands.add_empty(1)
        self.revisits: tuple[list[int], list[int]] | None = None
        """Kept by `solver`, which needs a whole flow, for its next call."""

    def add(self, operation: Operation, operands: Sequence[int]) -> int:
        step = len(self.operations)
        self.operations.append(operation)
        self.operands.firsts.append(NO_STEP)
        self.operands.seconds.append(NO_STEP)
        self.operands[step] = operands
        return step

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
