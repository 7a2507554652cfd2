"""Finds the ops that feed each node, and the nodes that depend only on constants."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from resolver.model.flow import CONSTANTS, EITHER, IDENTITIES, UNKNOWN, Flow, Operation
from resolver.model.solver import solve
from resolver.model.tensors import zero_or_one

Ops = frozenset[str]


class Inputs:
    """What the nodes of one operation read. The fields mean what those of `Need` mean."""

    def __init__(self) -> None:
        self.fed_by: set[str] = set()
        self.fills: set[int] = set()
        self.constant_through: Ops | None = frozenset()


class _Source(NamedTuple):
    """Where a tensor comes from, seen through identities."""

    producers: frozenset[tuple[str, int | None]] = frozenset()
    """The producing ops, each with 0 or 1 if it is a constant of all zeros or all ones."""
    constant_through: Ops | None = None


def summarize(flow: Flow) -> dict[Operation, Inputs]:
    """What the nodes of each operation read."""
    summaries: dict[Operation, Inputs] = defaultdict(Inputs)

    def transfer(operation: Operation, operands: Sequence[_Source]) -> _Source:
        for op, fill in (producer for operand in operands for producer in operand.producers):
            summaries[operation].fed_by.add(op)
            summaries[operation].fills.update(() if fill is None else (fill,))
        return _source(operation, operands)

    sources = solve(flow, transfer, _Source())
    for operation, source in set(zip(flow.operations, sources, strict=True)):
        summary = summaries[operation]
        summary.constant_through = merged(summary.constant_through, source.constant_through)
    return summaries


def merged(first: Ops | None, second: Ops | None) -> Ops | None:
    """The ops that compute two constants, or None if either is not a constant."""
    return None if first is None or second is None else first | second


def _source(operation: Operation, operands: Sequence[_Source]) -> _Source:
    through: Ops | None = frozenset(filter(None, [operation.op]))
    for operand in operands:
        through = merged(through, operand.constant_through)
    if not operands and operation.op not in CONSTANTS:
        through = None
    if operation is UNKNOWN or operation.op == EITHER.op or operation.op in IDENTITIES:
        return _Source(frozenset().union(*(operand.producers for operand in operands)), through)
    return _Source(frozenset([(operation.op, zero_or_one(operation.literal))]), through)
