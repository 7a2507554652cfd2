"""`resolver why`."""

import difflib
from typing import Annotated, Any

import typer

from resolver.bazel import labels
from resolver.cli import findings, loading, options
from resolver.cli.output import note, show, show_json
from resolver.host.quoting import one_line
from resolver.plan import Origin, Plan, Provision

_ORIGIN_HEADINGS = {
    Origin.REQUESTED: "requested",
    Origin.LOADING: "loading",
    Origin.TRACED: "traced",
}


@options.with_usage
def command(
    subject: Annotated[str, typer.Argument(metavar="OP_OR_LABEL", help="An op, or a target.")],
    models: options.Models,
    tf: options.Tf = None,
    device: options.DeviceOption = options.Device.cpu,
    memmapped: options.Memmapped = False,
    form: options.FormatOption = options.Format.text,
    usage: options.Usage = options.NO_FLAGS,
) -> None:
    """Show the chain from node to op, kernel, file and target.

    \b
    Examples:
      resolver why RealDiv output_graph.pb
      resolver why //tensorflow/core/kernels:pad_op output_graph.pb
    """
    plan = loading.load_plan(models, tf, device, memmapped=memmapped, usage=usage)
    chains = [provision for provision in plan.provisions if _concerns(provision, subject)]
    gaps = [gap for gap in plan.gaps if gap.need.op == subject]
    if form is options.Format.json:
        unresolved = [findings.gap_json(gap) for gap in gaps]
        show_json({"chains": list(map(_document, chains)), "unresolved": unresolved})
    elif chains or gaps:
        texts = [_text(chain, usage.trace) for chain in chains]
        show("\n\n".join([*texts, *([findings.gaps_text(gaps)] if gaps else [])]))
    if not chains and not gaps:
        note(_not_needed(subject, plan))
    raise typer.Exit(0 if chains and not gaps else 1)


def _concerns(provision: Provision, subject: str) -> bool:
    owner = provision.kernel.target if provision.kernel else ""
    targets = {provision.target, provision.op_target, provision.op_def.target, owner} - {""}
    if "//" in subject:
        return labels.absolute(subject) in targets
    return subject == provision.need.op or subject.lstrip(":") in map(labels.name_of, targets)


def _text(provision: Provision, was_traced: bool) -> str:
    need, kernel = provision.need, provision.kernel
    more = f" and {need.count - 1} more" if need.count > 1 else ""
    steps = [("needed by", f"{node}{more}") for node in need.examples[:1]]
    steps += (
        [(_ORIGIN_HEADINGS.get(provision.origin, "inserted"), provision.reason)]
        if provision.reason
        else []
    )
    if was_traced and provision.origin not in (Origin.TRACED, Origin.REQUESTED) and kernel:
        seen = "and the trace confirms it" if provision.traced else "but the trace did not use it"
        steps.append(("predicted", seen))
    if kernel:
        through = f" (links {kernel.target})" if kernel.target != provision.target else ""
        steps += [
            ("kernel", f"{kernel.class_name} on {kernel.device}"),
            ("file", kernel.source),
            ("target", provision.target + through),
        ]
    steps.append(("defined in", f"{provision.op_def.source}, by {provision.op_target}"))
    return "\n".join([findings.title(need), *(f"  {k:<11}{one_line(v)}" for k, v in steps)])


def _document(provision: Provision) -> dict[str, Any]:
    kernel = provision.kernel
    return {
        "nodes": [vars(node) for node in provision.need.examples],
        "op": provision.need.op,
        "types": dict(provision.need.types),
        "device": provision.device,
        "origin": provision.origin.value,
        "reason": provision.reason,
        "certain": provision.certain,
        "traced": provision.traced,
        "class": kernel.class_name if kernel else None,
        "source": kernel.source if kernel else None,
        "target": provision.target or None,
        "op_library": provision.op_target,
    }


def _not_needed(subject: str, plan: Plan) -> str:
    if subject in plan.needs.op_names:
        return f"{subject} is only in functions that never run on {plan.needs.device}."
    close = difflib.get_close_matches(subject, [*plan.needs.op_names, *plan.labels], 1, 0.8)
    return f"Nothing needs {subject}." + (f" Did you mean {one_line(close[0])}?" if close else "")
