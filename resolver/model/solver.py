"""Finding the state of each step of a flow from the states of its operands."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import count
from typing import Generic, TypeVar

from resolver.model.flow import LISTED, Flow, Operands, Operation

State = TypeVar("State", bound=Hashable)
Transfer = Callable[[Operation, Sequence[State]], State]

_UNSEEN, _NO_STATE = -1, -2
_NEW, _OPEN, _ORDERED, _SETTLED = range(4)


def solve(flow: Flow, transfer: Transfer[State], nothing: State) -> "Solution[State]":
    """The state of each step, at the fixed point of `transfer`.

    `transfer` gives a step's state from those of its operands, of which one that is not yet known
    is `nothing`. It must never take back what it said, and it is called only once for equal
    arguments: a graph of many nodes has few such cases.
    """
    solution = Solution(flow, transfer, nothing)
    columns = flow.operations, flow.operands.firsts, flow.operands.seconds
    # Files mostly list a node after its inputs, so one sweep settles every step.
    solution.sweep(zip(count(), *columns))
    if solution.is_in_order:
        return solution
    # Otherwise one more does, in a better order, and a few more for what goes round a loop.
    order, read_early = flow.revisits = flow.revisits or _revisits(flow.operands)
    before = None
    while before != (now := [solution[step] for step in read_early]):
        before = now
        solution.sweep(zip(order, *(map(each.__getitem__, order) for each in columns), strict=True))
    return solution


def _revisits(operands: Operands) -> tuple[list[int], list[int]]:
    """The steps that one sweep may not settle, each after its operands as far as cycles allow.

    Then those among them that close a cycle, and so are read before their turn.
    """
    order, read_early = [], []
    # The last two elements are those that LISTED and NO_STEP index.
    marks = [_NEW] * len(operands.firsts) + [_NEW, _SETTLED]
    for root, first, second in zip(count(), operands.firsts, operands.seconds):
        if marks[root]:
            continue
        if second == LISTED:
            mark = min(map(marks.__getitem__, operands.listed[root]))
        elif (mark := marks[first]) > marks[second]:
            mark = marks[second]
        if mark:
            marks[root] = mark
            if mark == _ORDERED:
                order.append(root)
            continue
        # The complement of a step stands for it once its operands are done.
        pending = [root]
        while pending:
            if (step := pending.pop()) < 0:
                marks[~step] = _ORDERED
                order.append(~step)
            elif not marks[step]:
                marks[step] = _OPEN
                pending.append(~step)
                pending += operands[step]
            elif marks[step] == _OPEN:
                read_early.append(step)
    return order, read_early


class Solution(Generic[State]):
    """The state of each step of a flow. Inside, a state is known by its number."""

    def __init__(self, flow: Flow, transfer: Transfer[State], nothing: State) -> None:
        self.is_in_order = True
        """No step was read before it had a state."""
        self._flow, self._transfer = flow, transfer
        self._states, self._numbers = [nothing], {nothing: 0}
        self._results: dict[tuple[object, ...], int] = {}
        """By an operation and the states of its operands."""
        self._shortcuts: dict[Operation, dict[int, dict[int, int]]] = defaultdict(dict)
        """The same results for steps of two operands at most, in a form that needs no tuple."""
        self._outcomes: set[tuple[Operation, int]] = set()
        # The last element is the one that NO_STEP indexes.
        self._current = [_UNSEEN] * len(flow.operations) + [_NO_STATE]

    def __getitem__(self, step: int) -> State:
        return self._states[self._current[step]]

    def outcomes(self) -> list[tuple[Operation, State]]:
        """Each operation, with each state that some step of it has."""
        pairs = self._outcomes
        if not self.is_in_order:
            pairs = set(zip(self._flow.operations, self._current, strict=False))
        return [(operation, self._states[number]) for operation, number in pairs]

    def sweep(self, steps: Iterable[tuple[int, Operation, int, int]]) -> None:
        """Update some steps, each given with its operation and its first two operands."""
        current, shortcuts, results = self._current, self._shortcuts, self._results
        listed, number_of = self._flow.operands.listed, current.__getitem__
        for step, operation, first, second in steps:
            try:
                if second == LISTED:
                    current[step] = results[(operation, *map(number_of, listed[step]))]
                else:
                    current[step] = shortcuts[operation][current[first]][current[second]]
            except KeyError:
                numbers = list(map(number_of, self._flow.operands[step]))
                result = results[(operation, *numbers)] = self._evaluate(operation, numbers)
                if second != LISTED:
                    shortcuts[operation].setdefault(current[first], {})[current[second]] = result
                current[step] = result

    def _evaluate(self, operation: Operation, numbers: list[int]) -> int:
        if _UNSEEN in numbers:
            self.is_in_order = False
            numbers = [max(number, 0) for number in numbers]
        if (result := self._results.get(key := (operation, *numbers))) is None:
            state = self._transfer(operation, [self._states[number] for number in numbers])
            result = self._results[key] = self._numbers.setdefault(state, len(self._states))
            self._outcomes.add((operation, result))
            if result == len(self._states):
                self._states.append(state)
        return result
