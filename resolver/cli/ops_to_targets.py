"""`resolver ops-to-targets`."""

from enum import Enum
from typing import Annotated

import typer

from resolver.cli import findings, loading, options
from resolver.cli.output import note, show, show_json, show_table
from resolver.plan import Dep


class Format(str, Enum):
    text = "text"
    labels = "labels"
    starlark = "starlark"
    json = "json"


@options.with_usage
def command(
    models: options.Models,
    tf: options.Tf = None,
    device: options.DeviceOption = options.Device.cpu,
    memmapped: options.Memmapped = False,
    form: Annotated[Format, typer.Option("--format", help="How to print them.")] = Format.text,
    usage: options.Usage = options.NO_FLAGS,
) -> None:
    """List the Bazel targets that some models need.

    \b
    Examples:
      resolver ops-to-targets output_graph.pb
      resolver ops-to-targets saved_model/ --signature serving_default
      resolver ops-to-targets output_graph.pb --tf ~/src/tensorflow --format starlark
    """
    plan = loading.load_plan(models, tf, device, memmapped=memmapped, usage=usage)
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
    raise typer.Exit(1 if plan.gaps else 0)


def _ops(dep: Dep) -> str:
    return ", ".join(op + "*" * (op in dep.inserted) for op in dep.ops)
