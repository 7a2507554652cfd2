"""Decide which of the predicted Grappler rewrites are certain to happen.

`rewriting` over-approximates, so that a build has every kernel that it might need. A check must
under-approximate: it may fail only for a kernel that the model cannot run without. That depends on
control edges, other consumers and shapes, which a plan does not keep. So the models are read again,
but only once a check has found such a kernel missing.
"""

import os
from functools import cached_property

from resolver.model.reader import read_model
from resolver.model.workload import choose_graphs
from resolver.plan.certainty.graph import running_vertices
from resolver.plan.certainty.patterns import insertions_at
from resolver.plan.records import Origin, Plan, Provision

_FEWEST_NODES = 4
"""Grappler does not optimize graphs with fewer nodes."""


class CertainInsertions:
    """The set of a plan's provisions that a session with Grappler is certain to need."""

    def __init__(self, plan: Plan) -> None:
        self._needs = plan.needs

    def __contains__(self, provision: Provision) -> bool:
        # With a GPU, most rewrites depend on where each node is placed.
        if provision.origin is not Origin.GRAPPLER or self._needs.device != "CPU":
            return False
        return (provision.need.op, provision.need.types.get("T")) in self._ops_and_dtypes

    @cached_property
    def _ops_and_dtypes(self) -> set[tuple[str, str]]:
        return {
            insertion
            for model in self._needs.models
            # A pipe cannot be read a second time.
            if model.path != "-" and (os.path.isfile(model.path) or os.path.isdir(model.path))
            for graph in choose_graphs(read_model(model.path)[1], model.workload.tags)
            if len(graph.nodes) >= _FEWEST_NODES
            for vertex in running_vertices(graph, model.runs)
            for insertion in insertions_at(vertex)
        }
