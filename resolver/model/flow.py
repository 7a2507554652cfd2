"""How tensors flow through some models, across function calls, and a solver over that flow."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from resolver.dtypes import Types, Value
from resolver.model.graph import Literal, NodeRef

State = TypeVar("State", bound=Hashable)

IDENTITIES = frozenset(("Identity", "StopGradient", "PreventGradient", "Snapshot"))
"""Ops that hand their input on unchanged."""
CONSTANTS = frozenset(("Const", "HostConst"))
_MOST_ORIGINS = 32
_UNSEEN = -1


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
        self.operands: list[Sequence[int]] = [()]

    def add(self, operation: Operation, operands: Sequence[int]) -> int:
        self.operations.append(operation)
        self.operands.append(operands)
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

    def solve(
        self, transfer: Callable[[Operation, Sequence[State]], State], nothing: State
    ) -> list[State]:
        """The state of each step, at the fixed point of `transfer`.

        `transfer` gives a step's state from those of its operands, of which one that is not yet
        known is `nothing`. It must never take back what it said, and it is called only once for
        equal arguments: a graph of many nodes has few such cases.
        """
        states = [nothing]
        state_numbers = {nothing: 0}
        results: dict[tuple[object, ...], int] = {}
        current = [_UNSEEN] * len(self.operations)
        number_of = current.__getitem__

        def evaluate(step: int) -> int:
            numbers = [max(current[operand], 0) for operand in self.operands[step]]
            key = (self.operations[step], *numbers)
            if key not in results:
                state = transfer(self.operations[step], [states[number] for number in numbers])
                results[key] = state_numbers.setdefault(state, len(states))
                if results[key] == len(states):
                    states.append(state)
            return results[key]

        # Files mostly list a node after its inputs, so one sweep settles every step.
        is_settled = True
        for step, (operation, operands) in enumerate(
            zip(self.operations, self.operands, strict=True)
        ):
            key = (operation, *map(number_of, operands))
            if (number := results.get(key)) is None:
                number = evaluate(step)
                is_settled = is_settled and _UNSEEN not in key
            current[step] = number
        # Otherwise one more does, in a better order, and a few more for what goes round a loop.
        order = [] if is_settled else self._inputs_first()
        while not is_settled:
            before = current.copy()
            for step in order:
                current[step] = evaluate(step)
            is_settled = current == before
        return list(map(states.__getitem__, current))

    def _inputs_first(self) -> list[int]:
        """The steps, each after its operands, as far as cycles allow."""
        order: list[int] = []
        seen: set[int] = set()
        pending = [(step, False) for step in reversed(range(len(self.operands)))]
        while pending:
            step, is_ready = pending.pop()
            if is_ready:
                order.append(step)
            elif step not in seen:
                seen.add(step)
                pending.append((step, True))
                pending += [
                    (operand, False) for operand in self.operands[step] if operand not in seen
                ]
        return order
