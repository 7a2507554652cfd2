"""Which nodes read one tensor twice, once Grappler has merged duplicates and regrouped terms."""

from dataclasses import replace
from itertools import combinations

from resolver.model.flow import CONSTANTS, EITHER, UNKNOWN_STEP, Flow, Operation

_SUMS = frozenset(("Add", "AddV2", "AddN"))
_PRODUCTS = frozenset(("Mul", "MulNoNan"))
# The ops for which it matters, each with those whose operands may become its own.
_REGROUPED = {
    **dict.fromkeys(_SUMS, _SUMS),
    **dict.fromkeys(_PRODUCTS, _PRODUCTS),
    "Pack": frozenset[str](),
}
_MOST_TERMS = 8
_MOST_COMPARISONS = 64


def mark_repeated_inputs(flow: Flow) -> set[Operation]:
    """Give such steps a copy of their operation that says so, and return the originals."""
    operations = flow.operations
    repeating = {
        step: operation
        for step, operation in enumerate(operations)
        if operation.op in _REGROUPED and len(flow.operands[step]) > 1 and _repeats(flow, step)
    }
    found = set(repeating.values())
    marked = {operation: replace(operation, repeats_input=True) for operation in found}
    for step, operation in repeating.items():
        operations[step] = marked[operation]
    return found


def _repeats(flow: Flow, step: int) -> bool:
    comparison = _Comparison(flow)
    if flow.operations[step].op == "Pack":
        first, *others = flow.operands[step][:_MOST_TERMS]
        return all(comparison.may_be_equal(first, other) for other in others)
    terms = [_terms(flow, operand, step) for operand in flow.operands[step][:_MOST_TERMS]]
    return any(
        comparison.may_be_equal(first, second)
        for some, others in combinations(terms, 2)
        for first in some
        for second in others
    )


def _terms(flow: Flow, operand: int, reader: int) -> list[int]:
    """An operand, and the terms that it is itself the sum, or the product, of."""
    family = _REGROUPED[flow.operations[reader].op]
    terms = [operand]
    for term in terms:
        for origin in flow.origins(term) if len(terms) < _MOST_TERMS else ():
            if flow.operations[origin].op in family:
                terms += flow.operands[origin][:_MOST_TERMS]
    return terms


class _Comparison:
    """Compares computations. Those that are alike as far as it looks count as equal."""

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
