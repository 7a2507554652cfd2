"""Finds the nodes that depend only on constants."""

from collections.abc import Sequence
from functools import reduce

from resolver.model.flow import CONSTANTS, Flow, Operation
from resolver.model.solver import solve

Ops = frozenset[str] | None
"""The ops that compute a constant, or None for a tensor that is not constant."""


def constant_operations(flow: Flow) -> dict[Operation, Ops]:
    """For each operation, the ops that compute its nodes, if all of those nodes are constant."""
    result: dict[Operation, Ops] = {}
    for operation, ops in set(zip(flow.operations, solve(flow, _transfer, None), strict=True)):
        result[operation] = merged(result.get(operation, ops), ops)
    return result


def merged(first: Ops, second: Ops) -> Ops:
    """The ops that compute two tensors, or None if either is not constant."""
    return None if first is None or second is None else first | second


def _transfer(operation: Operation, operands: Sequence[Ops]) -> Ops:
    if not operands and operation.op not in CONSTANTS:
        return None
    own: Ops = frozenset([operation.op] if operation.op else [])
    return reduce(merged, operands, own)
