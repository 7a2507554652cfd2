"""Which nodes read one tensor twice, once Grappler has merged duplicates and regrouped terms."""

from dataclasses import replace
from itertools import combinations

from resolver.model.flow import CONSTANTS, EITHER, UNKNOWN_STEP, Flow

_SUMS = frozenset(("Add", "AddV2", "AddN"))
_PRODUCTS = frozenset(("Mul", "MulNoNan"))
# The ops for which a repeated input matters, each with the ops that Grappler may merge into it.
_REGROUPED = {
    **dict.fromkeys(_SUMS, _SUMS),
    **dict.fromkeys(_PRODUCTS, _PRODUCTS),
    "Pack": frozenset[str](),
}
_MAX_TERMS = 8
_MAX_COMPARISONS = 64


def mark_repeated_inputs(flow: Flow) -> None:
    """Give each such step a copy of its operation that has `repeats_input` set."""
    repeating = {
        step: operation
        for step, operation in enumerate(flow.operations)
        if operation.op in _REGROUPED and len(flow.operands[step]) > 1 and _repeats(flow, step)
    }
    marked = {each: replace(each, repeats_input=True) for each in set(repeating.values())}
    for step, operation in repeating.items():
        flow.operations[step] = marked[operation]


def _repeats(flow: Flow, step: int) -> bool:
    comparison = _Comparison(flow)
    if flow.operations[step].op == "Pack":
        first, *others = flow.operands[step][:_MAX_TERMS]
        return all(comparison.may_be_equal(first, other) for other in others)
    terms = [_terms(flow, operand, step) for operand in flow.operands[step][:_MAX_TERMS]]
    return any(
        comparison.may_be_equal(first, second)
        for some, others in combinations(terms, 2)
        for first in some
        for second in others
    )


def _terms(flow: Flow, operand: int, reader: int) -> list[int]:
    """An operand and, if it is a nested sum or product, its own terms."""
    family = _REGROUPED[flow.operations[reader].op]
    terms = [operand]
    for term in terms:
        for origin in flow.origins(term) if len(terms) < _MAX_TERMS else ():
            if flow.operations[origin].op in family:
                terms += flow.operands[origin][:_MAX_TERMS]
    return terms


class _Comparison:
    """Compares two computations to a limited depth. If no difference is found, they are equal."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._budget = _MAX_COMPARISONS

    def may_be_equal(self, first: int, second: int) -> bool:
        if first == second:
            return first != UNKNOWN_STEP
        others = list(self._flow.origins(second))
        return any(self._are_duplicates(a, b) for a in self._flow.origins(first) for b in others)

    def _are_duplicates(self, first: int, second: int) -> bool:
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
