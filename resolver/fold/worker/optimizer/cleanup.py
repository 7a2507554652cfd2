"""Removes identities, needless control edges and duplicate nodes."""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np

from resolver.fold.worker.body import Tensor, control_inputs, data_inputs
from resolver.fold.worker.int8_form import dequantizing_nodes
from resolver.fold.worker.optimizer.draft import Draft, add_control_inputs, reference_to
from resolver.fold.worker.purity import (
    has_effect,
    is_call,
    is_control_flow,
    is_foldable,
    overwrites_tensors,
)
from resolver.reference.worker.graphdefs import op_def, producer

_IDENTITIES = ("Identity", "IdentityN", "StopGradient", "PreventGradient")
_MAX_INHERITED_EDGES = 8


def clean_up(draft: Draft) -> None:
    draft.prune()
    _bypass_identities(draft, _drop_needless_control_edges(draft))
    draft.prune()


def _drop_needless_control_edges(draft: Draft) -> set[str]:
    """Drop control edges from nodes with no effect at or before them. Return those nodes."""
    effect_free: set[str] = set()
    for node in draft.ordered():
        node.input[:] = [x for x in node.input if not (x.startswith("^") and x[1:] in effect_free)]
        is_late = node.name in draft.after_effects or has_effect(node, draft.graph.library)
        if not is_late and all(producer(x) in effect_free for x in node.input):
            effect_free.add(node.name)
    return effect_free


def _bypass_identities(draft: Draft, effect_free: set[str]) -> None:
    """Connect each node to the inputs of the identities it uses, keeping their control edges."""
    copies_matter = overwrites_tensors(draft.graph)
    calls = {name for name, node in draft.nodes.items() if is_call(node)} - effect_free
    for node in draft.ordered():
        if node.op == "Snapshot" and not copies_matter:
            node.op = "Identity"
        inputs: list[str] = []
        waits: list[str] = []
        for reference in node.input:
            source = draft.nodes[producer(reference)]
            behind, is_wait = data_inputs(source), reference.startswith("^")
            # An `IdentityN` gives none of its outputs before all its inputs are there.
            awaited = [producer(each) for each in behind] if is_wait or behind[1:] else []
            if not _is_transparent(draft, source) or calls.intersection(awaited):
                (waits if is_wait else inputs).append(reference)
                continue
            waits += control_inputs(source)
            if is_wait and draft.has_frames and behind:
                waits.append(reference)
            else:
                waits += ["^" + name for name in awaited if name not in effect_free]
            if not is_wait:
                inputs.append(behind[draft.tensor(reference).position] if behind else reference)
        read = set() if draft.has_frames else set(map(producer, inputs)) - draft.roots - calls
        node.input[:] = inputs
        add_control_inputs(node, (edge for edge in waits if edge[1:] not in read))
    for node in draft.messages:
        if node.op == "Const" and _is_transparent(draft, node):
            del node.input[:]


def _is_transparent(draft: Draft, node: Any) -> bool:
    if node.op not in (*_IDENTITIES, "NoOp", "Const") or node.name in draft.roots:
        return False
    if len(control_inputs(node)) > (0 if draft.has_frames else _MAX_INHERITED_EDGES):
        return False
    # With frames, all the outputs of an `IdentityN` are dead if one of its inputs is.
    if draft.has_frames and node.op == "IdentityN":
        return False
    return all(_outputs_are_values(draft, producer(reference)) for reference in data_inputs(node))


def _outputs_are_values(draft: Draft, name: str) -> bool:
    """Whether a node's outputs are values. An identity of a reference reads it at a set time."""
    node = draft.nodes[name]
    if name in draft.fed and not node.op.startswith("Placeholder"):
        return False  # A control edge to it would make it run.
    definition = op_def(node.op)
    return definition is not None and not any(each.is_ref for each in definition.output_arg)


def merge_duplicates(draft: Draft) -> None:
    """Merge nodes with equal ops, inputs and attributes. Signatures then share their weights."""
    first: dict[tuple[object, ...], str] = {}
    merged: dict[str, str] = {}
    apart = dequantizing_nodes(draft.nodes)

    def kept(reference: str) -> str:
        if reference.startswith("^"):
            return "^" + merged.get(reference[1:], reference[1:])
        name, position = draft.tensor(reference)
        return reference_to(Tensor(merged.get(name, name), position))

    for node in draft.ordered():
        node.input[:] = [kept(reference) for reference in node.input]
        if node.name not in apart and _can_merge(draft, node):
            key = (node.op, *node.input, _settings(draft, node))
            merged[node.name] = first.setdefault(key, node.name)
    draft.prune()


def _can_merge(draft: Draft, node: Any) -> bool:
    # A list that two nodes share is copied when one of them adds to it.
    if node.name in draft.roots or "TensorList" in node.op or is_control_flow(node):
        return False
    return node.op == "Const" or (
        is_foldable(node, draft.graph.library)
        and all(_outputs_are_values(draft, name) for name, _ in draft.reads(node))
    )


def _settings(draft: Draft, node: Any) -> bytes:
    digest = hashlib.sha256()
    for key in sorted(node.attr):
        if not key.startswith("_") or key == "_kernel":
            content = node.attr[key].SerializeToString(deterministic=True)
            digest.update(f"{key} {len(content)} ".encode() + content)
    if draft.is_held(node):
        digest.update(np.ascontiguousarray(draft.constant(node.name)).view(np.uint8).data)
    return digest.digest()
