"""Finds the nodes that depend only on constants, and those that only compute what is fed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from resolver.model.calls import BEFORE_FEED, UNREACHED, UNREACHED_CALL
from resolver.model.flow import CONSTANTS, Flow, Operation
from resolver.model.solver import solve
from resolver.traversal import reachable

Ops = frozenset[str] | None
"""The ops that compute a constant, or None for a tensor that is not constant."""


def constant_operations(flow: Flow) -> dict[Operation, Ops]:
    """For each operation, the ops that compute its nodes, if all of those nodes are constant."""
    result: dict[Operation, Ops] = {}
    for operation, ops in set(zip(flow.operations, solve(flow, _transfer, None), strict=True)):
        result[operation] = merged(result.get(operation, ops), ops)
    return result


def mark_sources_of_feeds(flow: Flow) -> None:
    """Give each such step a copy of its operation that is dormant as `BEFORE_FEED`."""
    marked: dict[Operation, Operation] = {}
    for step in reachable(flow.fed, flow.operands.__getitem__):
        operation = flow.operations[step]
        if operation.dormant in (UNREACHED, UNREACHED_CALL):
            copy = replace(operation, dormant=BEFORE_FEED)
            flow.operations[step] = marked.setdefault(operation, copy)


def merged(first: Ops, second: Ops) -> Ops:
    """The ops that compute two tensors, or None if either is not constant."""
    return None if first is None or second is None else first | second


def _transfer(operation: Operation, operands: Sequence[Ops]) -> Ops:
    if not operands and operation.op not in CONSTANTS:
        return None
    own: Ops = frozenset([operation.op] if operation.op else [])
    return reduce(merged, operands, own)
