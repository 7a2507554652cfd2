"""Which nodes read one tensor twice, once Grappler has removed identities and duplicate nodes."""

from dataclasses import replace

from resolver.model.flow import CONSTANTS, EITHER, IDENTITIES, UNKNOWN_STEP, Flow, Operation

_REWRITTEN_IF_REPEATING = frozenset(("Add", "AddV2", "AddN", "Mul", "MulNoNan", "Pack"))
_TRANSPARENT = IDENTITIES | {EITHER.op}
_MOST_COMPARISONS = 64


def mark_repeated_inputs(flow: Flow) -> set[Operation]:
    """Give such steps a copy of their operation that says so, and return the originals."""
    operations = flow.operations
    repeating = []
    for step, operands in enumerate(flow.operands):
        if len(operands) > 1 and operations[step].op in _REWRITTEN_IF_REPEATING:
            left, right = operations[operands[0]], operations[operands[1]]
            is_candidate = left is right or left.op in _TRANSPARENT or right.op in _TRANSPARENT
            if is_candidate and _Comparison(flow).may_be_equal(operands[0], operands[1]):
                repeating.append(step)
    marked = {
        each: replace(each, repeats_input=True) for each in {operations[s] for s in repeating}
    }
    for step in repeating:
        operations[step] = marked[operations[step]]
    return set(marked)


class _Comparison:
    """Compares two computations. Those that are alike as far as it looks count as equal."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._budget = _MOST_COMPARISONS

    def may_be_equal(self, first: int, second: int) -> bool:
        if first == second:
            return first != UNKNOWN_STEP
        others = list(self._flow.origins(second))
        return any(self._are_twins(a, b) for a in self._flow.origins(first) for b in others)

    def _are_twins(self, first: int, second: int) -> bool:
        operation, operands = self._flow.operations[first], self._flow.operands
        if first == second or operation is not self._flow.operations[second]:
            return first == second
        if operation is EITHER or not operands[first]:
            return operation.op in CONSTANTS
        self._budget -= 1
        return self._budget < 0 or (
            len(operands[first]) == len(operands[second])
            and all(map(self.may_be_equal, operands[first], operands[second]))
        )
