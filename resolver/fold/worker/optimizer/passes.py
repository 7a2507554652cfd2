"""The order of the passes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from resolver.fold.worker.arrays import Value
from resolver.fold.worker.body import drop_uncalled
from resolver.fold.worker.optimizer.arithmetic import simplify
from resolver.fold.worker.optimizer.cleanup import clean_up, merge_duplicates
from resolver.fold.worker.optimizer.draft import Draft
from resolver.fold.worker.optimizer.freezing import freeze
from resolver.fold.worker.optimizer.functions import can_open, close_function, open_function
from resolver.fold.worker.optimizer.fusing import fuse
from resolver.fold.worker.optimizer.hints import add_hints
from resolver.fold.worker.optimizer.inlining import inline_calls
from resolver.fold.worker.optimizer.layer_norms import unfuse_layer_norms
from resolver.fold.worker.optimizer.layers import fold_into_weights
from resolver.fold.worker.optimizer.lstm import replace_lstms
from resolver.fold.worker.optimizer.quantizing import quantize
from resolver.fold.worker.optimizer.shapes import Shapes, fold_shapes
from resolver.fold.worker.purity import writes_or_checks
from resolver.fold.worker.rewrite import Outcome, fold_body
from resolver.reference.worker.graphdefs import called_functions, every_node, op_def

_MAX_ROUNDS = 8


def optimize(
    draft: Draft, variables: Mapping[str, Value], max_growth: int, to_int8: bool
) -> Outcome:
    """Optimize a graph's top level, and the functions that it still calls after that."""
    graph, library = draft.graph, draft.graph.library
    clear_placement(graph)
    # Graph editors leave stale `_output_shapes` at the top level. Those in functions are reliable.
    _clear_shapes(graph.node)
    original_names = set(draft.nodes)
    total = _optimize(draft, variables, max_growth)
    if to_int8:
        total.quantized = quantize(draft)
        total.left = {name: why for name, why in total.left.items() if name in draft.nodes}
    # An inner node may now have another value or other readers than its name promises.
    inner = [name for name, node in draft.nodes.items() if not _is_opaque(node)]
    draft.rename_inner(set(inner) - draft.roots, original_names)
    # Gradients are made from a function's body when it runs, and fused ops have none.
    needed = [
        node for function in called_functions(graph.node, library) for node in function.node_def
    ]
    if all(node.op != "SymbolicGradient" for node in [*graph.node, *needed]):
        del library.gradient[:]
        drop_uncalled(graph)
        has_effects = any(writes_or_checks(node, library) for node in graph.node)
        for function in library.function:
            if can_open(function, library):
                opened = open_function(graph, function)
                opened.draft.after_effects.update(opened.arguments if has_effects else ())
                outcome = _optimize(opened.draft, {}, max_growth - total.growth)
                total.add(outcome, f"{function.signature.name}/")
                close_function(opened, function)
    drop_uncalled(graph)
    add_hints(draft)
    _clear_shapes(every_node(graph))
    return total


def _optimize(draft: Draft, variables: Mapping[str, Value], max_growth: int) -> Outcome:
    total = Outcome()
    draft.prune()
    inline_calls(draft)
    # A known shape can settle a branch, whose body can read variables and ask for more shapes.
    for _ in range(_MAX_ROUNDS):
        clean_up(draft)
        freeze(draft, variables)
        clean_up(draft)
        total.left.clear()
        total.add(fold_body(draft, draft.roots, draft.fed, max_growth - total.growth))
        shapes = Shapes(draft)
        if not (fold_shapes(draft, shapes) | inline_calls(draft) or replace_lstms(draft, shapes)):
            break
    unfuse_layer_norms(draft, shapes)
    simplify(draft, shapes)
    clean_up(draft)
    with np.errstate(all="ignore"):
        fold_into_weights(draft)
    clean_up(draft)
    fuse(draft, Shapes(draft))
    merge_duplicates(draft)
    total.left = {name: why for name, why in total.left.items() if name in draft.nodes}
    return total


def _is_opaque(node: Any) -> bool:
    """Whether a node keeps its name: no pass rewrites it, and it may name a resource."""
    definition = op_def(node.op)
    return definition is None or definition.is_stateful or node.op.startswith("Placeholder")


def clear_placement(graph: Any) -> None:
    """Drop devices, colocation and device-specific function variants: all runs on one CPU."""
    for node in every_node(graph):
        node.device = ""
        node.attr.pop("_class", None)
        node.ClearField("experimental_debug_info")
    for function in graph.library.function:
        function.attr.pop("api_implements", None)
        function.attr.pop("api_preferred_device", None)


def _clear_shapes(nodes: Any) -> None:
    for node in nodes:
        node.attr.pop("_output_shapes", None)
