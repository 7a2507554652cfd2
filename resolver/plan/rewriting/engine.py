"""Apply the rewrite rules to a dataflow graph, and to their results, until a fixed point."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain

from resolver.dtypes import Value
from resolver.index import Index
from resolver.model import Need
from resolver.model.calls import BEFORE_FEED, OTHER_DEVICE
from resolver.model.flow import CALL, CONSTANTS, EITHER, IDENTITIES, Flow, Operation
from resolver.model.solver import solve
from resolver.plan.records import Origin
from resolver.plan.rewriting import arithmetic, constants, remapper, simplifier
from resolver.plan.rewriting.families import ADD, CONVERT, MOVE, UNARY, ops
from resolver.plan.rewriting.rule import GraphContext, Rewrite, Site
from resolver.plan.rewriting.tensor import NOTHING, OPAQUE, Producer, Tensor, either
from resolver.plan.runtime import REWRITTEN, Insertion

_PASSES = (simplifier.RULES, arithmetic.RULES, remapper.RULES)
INSERTED = frozenset(op for rules in _PASSES for op in rules.inserts)
"""The ops that some rule may add to a graph."""

_REWRITES: dict[str, list[Rewrite]] = defaultdict(list)
for _op, _rewrite in chain(*_PASSES):
    _REWRITES[_op].append(_rewrite)

# Rewrites work their way up a chain of these, one after another.
_CHAINED = UNARY | MOVE | frozenset(CONVERT) | {"Unique", "UniqueV2"}
# Rewrites look at the inputs of these, and no further.
_LOOKED_INTO = ADD | {"Pack"}
# These ops leave a NoOp in the graph. A session treats a NoOp as foldable, and so runs its constant
# folding on any constants in the graph.
_LEAVES_NO_OPS = ops(
    "NoOp PartitionedCall StatefulPartitionedCall If StatelessIf Case StatelessCase While "
    "StatelessWhile Switch AccumulateNV2 ParallelConcat"
) | {CALL.op}
# Grappler prunes the nodes that never run before it rewrites a graph, except for these.
_STILL_FOLDED = {
    OTHER_DEVICE: "Grappler folds constants in the function for the other device too",
    BEFORE_FEED: "Grappler folds constants in the nodes that compute a fed tensor too",
}
_Node = tuple[str, tuple[tuple[str, str], ...], tuple[Tensor, ...], str, str]


def rewritten_ops(flow: Flow, index: Index, device: str) -> list[Insertion]:
    """The ops that rewriting and constant folding may run for a flow, beside its own."""
    running = {operation.op for operation in set(flow.operations) if not operation.dormant}
    release = tuple(int(part) for part in re.findall(r"\d+", index.release.version)[:2])
    has_references = any(_changes_in_place(op, index) for op in running)
    engine = _Engine(index, GraphContext(release, device, has_references))
    solve(flow, engine.transfer, NOTHING)
    return engine.insertions()


def _changes_in_place(op: str, index: Index) -> bool:
    op_def = index.op(op)
    takes_reference = op_def is not None and any("Ref(" in each for each in op_def.inputs)
    return takes_reference or op in REWRITTEN or "inplace" in op.lower()


class _Engine:
    def __init__(self, index: Index, context: GraphContext) -> None:
        self._index, self._context = index, context
        self._found: dict[tuple[object, ...], Insertion] = {}
        self._inserted: dict[_Node, Tensor] = {}
        self._ops: set[str] = set()
        self._folds = False

    def insertions(self) -> list[Insertion]:
        found = list(self._found.values())
        folds = self._folds or (self._ops & CONSTANTS and self._ops & _LEAVES_NO_OPS)
        for op in ("_Send", "_Recv") if folds else ():
            reason = "a session computes constants in a graph of their own, and reads them with it"
            found.append(Insertion(Need(op), Origin.SESSION, reason, False))
        return found

    def transfer(self, operation: Operation, inputs: Sequence[Tensor]) -> Tensor:
        self._ops.add(operation.op)
        if operation.dormant and operation.dormant not in _STILL_FOLDED:
            return OPAQUE
        if operation.op == EITHER.op:
            return either(inputs)
        if operation.op == "Merge":
            # It is an Identity once the branches that cannot be taken are gone.
            return either([OPAQUE, *inputs])
        if NOTHING in inputs:
            return NOTHING
        if operation.op in CONSTANTS:
            return constants.from_literal(operation.literal, operation.types.get("dtype"))
        types = {name: dtype for name, dtype in operation.types.items() if isinstance(dtype, str)}
        site = self._site(operation, operation.op, types, operation.settings, inputs)
        return self._evaluate(operation, site._replace(repeats_input=operation.repeats_input))

    def _site(
        self,
        cause: Operation,
        op: str,
        types: Mapping[str, str],
        settings: Mapping[str, Value],
        inputs: Sequence[Tensor],
    ) -> Site:
        op_def = self._index.op(op)
        types, settings = dict(types), dict(settings)
        for name, attr in op_def.attrs.items() if op_def else ():
            if attr.kind == "type" and isinstance(attr.default, str):
                types.setdefault(name, attr.default)
            else:
                settings.setdefault(name, attr.default)
        insert = partial(self._insert, cause)
        return Site(op, types, settings, inputs, False, self._context, insert)

    def _evaluate(self, cause: Operation, site: Site) -> Tensor:
        """Everything that a node's output may become: itself, a constant, or a rewrite's result."""
        results = [constants.from_shapes(site)]
        op_def = self._index.op(site.op)
        if site.inputs and op_def and not op_def.stateful and constants.may_fold(site):
            self._folds = True
            if cause.dormant:
                self._note(cause, site.op, site.types, _STILL_FOLDED[cause.dormant])
            results.append(constants.folded(site))
            if constants.surely_folds(site):
                return results[-1]
        self._folds = self._folds or results[0] != NOTHING
        if site.op not in IDENTITIES:
            results.append(_as_written(site))
        for rewrite in _REWRITES.get(site.op, ()):
            results += rewrite(site)
        return either(results)

    def _insert(
        self, cause: Operation, op: str, types: Mapping[str, str], inputs: Sequence[Tensor]
    ) -> Tensor:
        key = (op, tuple(sorted(types.items())), tuple(inputs), cause.device, cause.dormant)
        if key not in self._inserted:
            if not cause.dormant:
                reason = f"Grappler may rewrite {cause.op} into it"
                self._note(cause, op, types, reason)
            site = self._site(cause, op, types, {}, inputs)
            # Rules can lead back to a node that they started from. It then adds nothing.
            self._inserted[key] = _as_written(site)
            self._inserted[key] = self._evaluate(cause, site)
        return self._inserted[key]

    def _note(self, cause: Operation, op: str, types: Mapping[str, str], reason: str) -> None:
        device = "CPU" if cause.dormant else cause.device
        examples = (cause.example,) if cause.example else ()
        need = Need(op, dict(types), device, examples=examples, count=1)
        key = (op, *sorted(types.items()), device)
        self._found.setdefault(key, Insertion(need, Origin.GRAPPLER, reason, False))


def _as_written(site: Site) -> Tensor:
    upstream: frozenset[Producer] = frozenset()
    if site.op in _CHAINED:
        upstream = site.x.producers | site.x.upstream
    elif site.op in _LOOKED_INTO:
        upstream = either(site.inputs).producers
    return Tensor(frozenset([Producer(site.op, tuple(sorted(site.types.items())))]), upstream)
