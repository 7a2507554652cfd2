"""The work of `ops-to-targets`, kept apart from typer, which would add half to its time."""

import gc
from collections.abc import Sequence
from enum import Enum

from resolver.cli import findings
from resolver.cli.loading import Device, load_plan
from resolver.cli.output import note, show, show_json, show_table
from resolver.cli.usage import NO_FLAGS, Usage
from resolver.plan import Dep


class Format(str, Enum):
    text = "text"
    labels = "labels"
    starlark = "starlark"
    json = "json"


def run_if_plain(arguments: Sequence[str]) -> int | None:
    """Run `MODEL... [--tf TF] [--format FORMAT]`. Any other command line is left to typer."""
    models, values = [], {"--tf": None, "--format": "text"}
    words = iter(arguments)
    for word in words:
        if word in values:
            value = values[word] = next(words, "-")
        else:
            models.append(value := word)
        if value.startswith("-"):
            return None
    form = Format.__members__.get(values["--format"] or "")
    if not (models and form):
        return None
    code = run(models, values["--tf"], Device.cpu, False, form)
    # The process ends next. Python would first search all that it holds for cycles.
    gc.freeze()
    return code


def run(
    models: Sequence[str],
    tf: str | None,
    device: Device,
    memmapped: bool,
    form: Format,
    usage: Usage = NO_FLAGS,
) -> int:
    """Print the targets, and give the exit code."""
    plan = load_plan(models, tf, device, memmapped=memmapped, usage=usage)
    if form is Format.json:
        show_json(findings.plan_json(plan))
    elif form is Format.starlark:
        # Imported late: Jinja2 takes a third as long to load as this command takes to run.
        from resolver.host.templates import render

        show(render("deps.bzl.j2", deps=plan.deps).rstrip("\n"))
    elif form is Format.labels and plan.deps:
        show("\n".join(plan.labels))
    elif form is Format.text:
        show_table(("TARGET", "OPS"), ((dep.label, _ops(dep)) for dep in plan.deps))
        if any(dep.inserted for dep in plan.deps):
            show("\n* not in the model: the runtime inserts it")
    if plan.gaps and form is not Format.json:
        (show if form is Format.text else note)("\n" + findings.gaps_text(plan.gaps))
    findings.note_folding(plan)
    return 1 if plan.gaps else 0


def _ops(dep: Dep) -> str:
    return ", ".join(op + "*" * (op in dep.inserted) for op in dep.ops)
