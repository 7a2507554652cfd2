"""A dataflow analysis: computes a state for each step of a flow from its operands' states."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import TypeVar

from resolver.model.flow import Flow, Operation

State = TypeVar("State", bound=Hashable)
Transfer = Callable[[Operation, Sequence[State]], State]

_NEW, _OPEN, _DONE = range(3)


def solve(flow: Flow, transfer: Transfer[State], nothing: State) -> list[State]:
    """The state of each step, at the fixed point of `transfer`.

    `transfer` computes a step's state from the states of its operands, and must be monotonic. In a
    loop, an operand that has no state yet is passed as `nothing`. Results are cached, so even a
    graph of many nodes needs few calls.
    """

    @cache
    def evaluate(operation: Operation, *operands: State) -> State:
        return transfer(operation, operands)

    states = [nothing] * len(flow.operations)
    order, loop_heads = _topological_order(flow.operands)
    before = None
    while before != (now := [states[step] for step in loop_heads]):
        before = now
        for step in order:
            operands = [states[operand] for operand in flow.operands[step]]
            states[step] = evaluate(flow.operations[step], *operands)
    return states


def _topological_order(operands: Sequence[Sequence[int]]) -> tuple[list[int], list[int]]:
    """All steps, each after its operands as far as loops allow, and the steps read too early."""
    order, loop_heads = [], []
    marks = [_NEW] * len(operands)
    # A depth-first search. `~step` on the stack means that the step's operands are done.
    pending = list(reversed(range(len(operands))))
    while pending:
        step = pending.pop()
        if step < 0:
            marks[~step] = _DONE
            order.append(~step)
        elif marks[step] == _NEW:
            marks[step] = _OPEN
            pending += [~step, *operands[step]]
        elif marks[step] == _OPEN:
            loop_heads.append(step)
    return order, loop_heads
