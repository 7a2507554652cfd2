"""The kernels that shape inference runs in nodes that the workload never runs.

Importing a graph infers the shapes of all its nodes, and of the functions that they call. Where a
shape depends on the value of an input, such as the second of a `Reshape`, TensorFlow computes that
value if it follows from constants and known shapes. See its `eval_const_tensor.cc`.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial

from resolver import dtypes
from resolver.index import Index, OpDef
from resolver.model import Need
from resolver.model.calls import BEFORE_FEED, UNREACHED, UNREACHED_CALL
from resolver.model.flow import CONSTANTS, EITHER, Flow, Operation
from resolver.model.solver import solve
from resolver.plan.lookup import with_defaults
from resolver.plan.records import Origin
from resolver.plan.rewriting.families import INDICES, ops
from resolver.plan.runtime import Insertion
from resolver.traversal import reachable

_NEVER_RUN = (UNREACHED, UNREACHED_CALL, BEFORE_FEED)
# Their results are read off the shape of their input, with no kernel.
_MEASURES = ops("Shape Size Rank")
_NEVER_COMPUTED = ops("PlaceholderWithDefault Merge Exit NextIteration")
# A shape that one of these gives is computed one dimension at a time, if it cannot be as a whole.
_JOINS_DIMENSIONS = ops("Pack Concat ConcatV2 Cast StridedSlice") | {EITHER.op}


def evaluated_ops(flow: Flow, index: Index) -> Iterator[Insertion]:
    """The ops of nodes that never run, but whose value may be computed to infer a shape."""
    if not any(operation.dormant in _NEVER_RUN for operation in set(flow.operations)):
        return
    is_known = solve(flow, partial(_is_known, index), False)

    def needed_for(step: int) -> Sequence[int]:
        op = flow.operations[step].op
        is_computed = is_known[step] and op not in _MEASURES
        return flow.operands[step] if is_computed or op in _JOINS_DIMENSIONS else ()

    steps = sorted(reachable(_read_values(flow, index), needed_for))
    computed = dict.fromkeys(flow.operations[step] for step in steps if is_known[step])
    needs = [
        Need(each.op, each.types, "CPU", examples=(each.example,), count=1)
        for each in computed
        if each.dormant in _NEVER_RUN and each.example and each.op not in _MEASURES | CONSTANTS
    ]
    for need in needs:
        reason = "it never runs, but importing the graph may compute a shape with it"
        yield Insertion(need, Origin.LOADING, reason, False)
    for op in ("_Send", "_Recv") if needs else ():
        reason = "importing the graph may compute a shape, and read the result with it"
        yield Insertion(Need(op), Origin.LOADING, reason, False)


def _is_known(index: Index, operation: Operation, operands: Sequence[bool]) -> bool:
    """Whether a tensor's value may be known before the graph runs."""
    if operation.op == EITHER.op:
        return any(operands)
    if operation.op in CONSTANTS or operation.op in _MEASURES:
        return True
    op_def = index.op(operation.op)
    if not op_def or op_def.stateful or operation.op in _NEVER_COMPUTED:
        return False
    calls = any("func" in attr.kind for attr in op_def.attrs.values())
    return bool(operands) and all(operands) and not calls


def _read_values(flow: Flow, index: Index) -> Iterator[int]:
    """The steps whose value a shape function may ask for.

    The index does not have those functions. But they only ask for sizes and axes, which an op's
    definition restricts to integers, and for the bounds of a `Range`.
    """

    @cache
    def takes_indices(op: str) -> bool:
        op_def = index.op(op)
        inputs = op_def.inputs if op_def else ()
        return op_def is not None and any(_is_for_indices(each, op_def) for each in inputs)

    @cache
    def gives_indices(operation: Operation) -> bool:
        if (op_def := index.op(operation.op)) is None:
            return operation.op == EITHER.op
        types = with_defaults(Need(operation.op, operation.types), op_def).types
        names = map(_type_name, op_def.outputs)
        given = {name: types.get(name) or dtypes.from_spelling(name) for name in names}
        return not INDICES.isdisjoint(dtypes.flatten(given))

    for operation, operands in zip(flow.operations, flow.operands, strict=True):
        if operation.op == "Range":
            yield from operands
        elif takes_indices(operation.op):
            yield from (step for step in operands if gives_indices(flow.operations[step]))


def _is_for_indices(argument: str, op_def: OpDef) -> bool:
    name = _type_name(argument)
    allowed = op_def.attrs[name].allowed if name in op_def.attrs else [dtypes.from_spelling(name)]
    return bool(allowed) and all("INT" in dtype for dtype in allowed)


def _type_name(argument: str) -> str:
    """The attribute or the dtype in `x: T`, `sizes: N * int32` or `ref: Ref(T)`."""
    return str(re.findall(r"\w+", argument)[-1])
