"""How the commands print what a plan could not resolve, and what would make it smaller."""

from collections.abc import Sequence
from typing import Any

from resolver import dtypes
from resolver.bazel import labels
from resolver.cli.output import note
from resolver.host.quoting import one_line
from resolver.model import Need
from resolver.model.workload import DEFAULT_SIGNATURE
from resolver.plan import Gap, Plan
from resolver.plan.folding import foldable_targets
from resolver.plan.loading import avoidable_targets


def title(need: Need) -> str:
    """An op with its dtypes, such as `RealDiv (T=DT_FLOAT)`."""
    return one_line(need.op + (f" ({dtypes.describe(need.types)})" if need.types else ""))


def gap_json(gap: Gap) -> dict[str, Any]:
    return {
        "op": gap.need.op,
        "types": dict(gap.need.types),
        "kind": gap.kind.value,
        "message": f"{gap.message}. {gap.advice}",
        "advice": gap.advice,
        "nodes": [vars(node) for node in gap.need.examples],
    }


def plan_json(plan: Plan) -> dict[str, object]:
    return {
        "tensorflow": plan.index.release.version,
        "device": plan.needs.device,
        "targets": [
            {"label": dep.label, "ops": dep.ops, "role": dep.role, "inserted": dep.inserted}
            for dep in plan.deps
        ],
        "unresolved": [gap_json(gap) for gap in plan.gaps],
        "notes": plan.notes,
    }


def gaps_text(gaps: Sequence[Gap]) -> str:
    lines = [f"Unresolved: no dependency can provide {'this' if len(gaps) == 1 else 'these'}."]
    for gap in gaps:
        details = [
            f"{gap.message}.",
            *(f"At {node}." for node in gap.need.examples[:1]),
            gap.advice,
        ]
        lines += [f"  {title(gap.need)}: {gap.kind}", *(f"    {one_line(x)}" for x in details)]
    return "\n".join(lines)


def note_folding(plan: Plan) -> None:
    if removable := foldable_targets(plan):
        names = ", ".join(map(labels.name_of, removable))
        note(f"note: only constant subgraphs need {names}; `resolver fold` would remove them.")


def note_workload(plan: Plan, names_targets: bool = True) -> None:
    """Suggest --signature, or --feed and --fetch, if they would probably remove targets."""
    if not (avoidable := avoidable_targets(plan)):
        return
    whole = [model for model in plan.needs.models if not model.workload.is_partial]
    signatures = sorted({signature.name for model in whole for signature in model.signatures})
    chosen = [DEFAULT_SIGNATURE] if DEFAULT_SIGNATURE in signatures else signatures
    flags = " ".join(f"--signature {name}" for name in chosen)
    saving = f"{flags} would save" if flags else "--feed and --fetch may save"
    names = ", ".join(map(labels.name_of, avoidable)) if names_targets else "some kernels"
    note(one_line(f"note: the whole model counts; {saving} {names}."))
