"""What loading a model requires for the nodes that the workload never runs.

A session imports every top-level node, which needs its op's definition. Unless the session has
`place_pruned_graph`, it also gives every such node a device, for which a kernel must be registered.
"""

from collections.abc import Iterator, Sequence

from resolver.index import Index
from resolver.model import Need, Needs
from resolver.model.calls import UNREACHED, UNREACHED_CALL
from resolver.plan.gaps import serving_kernels
from resolver.plan.records import Origin, Plan, Provision
from resolver.plan.runtime import Insertion

# All that TensorFlow 2 puts at the top level of a SavedModel. The kernels are tiny, and with them
# such a file loads in a default session.
_SAVED_MODEL_OPS = frozenset(
    (
        *("Placeholder", "PlaceholderWithDefault", "Const", "NoOp", "Identity"),
        *("VarHandleOp", "ReadVariableOp", "AssignVariableOp", "VarIsInitializedOp"),
        *("PartitionedCall", "StatefulPartitionedCall", "HashTableV2"),
        *("MutableHashTableV2", "MutableHashTableOfTensorsV2", "MutableDenseHashTableV2"),
    )
)
_MOST_NAMED = 8


def placed_ops(unreached: Sequence[Need]) -> Iterator[Insertion]:
    """The unreached nodes that get a kernel anyway, so that a default session can place them."""
    for need in unreached:
        if need.op in _SAVED_MODEL_OPS:
            yield Insertion(need, Origin.LOADING, "it never runs, but a session places it", True)


def defined_ops(needs: Sequence[Need]) -> Iterator[Insertion]:
    """The ops that need only a definition. Inside a function, even that is seldom needed."""
    for dormant, reason in (
        (UNREACHED, "it never runs, but loading the graph needs its definition"),
        (UNREACHED_CALL, "it never runs, but loading the graph may look into its function"),
    ):
        for need in needs:
            if need.dormant == dormant:
                yield Insertion(need, Origin.LOADING, reason, dormant == UNREACHED)


def has_unplaced_nodes(needs: Needs) -> bool:
    """Whether some unreached nodes get no kernel, so that a session must prune them."""
    return any(
        need.dormant == UNREACHED and need.op not in _SAVED_MODEL_OPS for need in needs.items
    )


def placement_notes(
    unreached: Sequence[Need], provisions: Sequence[Provision], index: Index
) -> Iterator[str]:
    """A warning, if a default session would refuse the graph in a library made by the plan."""
    provided = [provision.kernel for provision in provisions] if unreached else []
    ops = sorted(
        {
            need.op
            for need in unreached
            if index.op(need.op)
            and not any(kernel in provided for kernel in serving_kernels(need, index, "CPU"))
        }
    )
    if ops:
        more = f" and {len(ops) - _MOST_NAMED} more ops" if ops[_MOST_NAMED:] else ""
        yield (
            f"nodes of {', '.join(ops[:_MOST_NAMED])}{more} never run, and get no kernel. "
            "A session then loads the file only if its ConfigProto sets "
            "graph_options.place_pruned_graph, which the static and wheel runtimes always do."
        )


def avoidable_targets(plan: Plan) -> list[str]:
    """The kernel targets that would probably drop out if the models were given a workload."""
    avoidable = plan.needs.avoidable_ops - _SAVED_MODEL_OPS
    own = [p for p in plan.provisions if p.origin is Origin.MODEL and p.need.op in avoidable]
    nodes = {node for provision in own for node in provision.need.examples}
    # An op that the runtime inserts only for those nodes drops out with them.
    kept = {p.target for p in plan.provisions if not nodes.intersection(p.need.examples[:1])}
    return sorted({provision.target for provision in own if provision.kernel} - kept)
