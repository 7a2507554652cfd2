"""`resolver header`."""

from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from resolver.check.header.registry import (
    DEFAULT_OPS,
    parse_pairs,
    read_ops_list,
    registry_of,
    render_header,
)
from resolver.cli import findings, loading, options
from resolver.cli.output import note, show_bytes
from resolver.errors import InputError
from resolver.host.files import require_not_input, write_atomically
from resolver.model import ModelInfo
from resolver.model.location import files_of
from resolver.plan import make_plan


class FileFormat(str, Enum):
    rawproto = "rawproto"
    textproto = "textproto"
    ops_list = "ops_list"


@options.with_usage
def command(
    models: Annotated[
        list[str] | None, typer.Argument(metavar="MODEL...", help="The models.", show_default=False)
    ] = None,
    graphs: Annotated[str, typer.Option("--graphs", help="More models, joined by commas.")] = "",
    file_format: Annotated[
        FileFormat,
        typer.Option("--proto_fileformat", help="Only ops_list matters: models are recognised."),
    ] = FileFormat.rawproto,
    default_ops: Annotated[
        str, typer.Option("--default_ops", help="Op:Class pairs to admit too; all; or nothing.")
    ] = DEFAULT_OPS,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write it here.")
    ] = None,
    tf: options.Tf = None,
    device: options.DeviceOption = options.Device.cpu,
    memmapped: options.Memmapped = False,
    usage: options.Usage = options.NO_FLAGS,
) -> None:
    """Write ops_to_register.h, for -DSELECTIVE_REGISTRATION.

    Put it beside the header that includes it:

    \b
      TensorFlow 2.14 and later   tensorflow/core/framework/registration/
      TensorFlow 2.3 and earlier  tensorflow/core/framework/
      In between                  the first of these, if the checkout has it

    \b
    Examples:
      resolver header output_graph.pb -o tensorflow/core/framework/registration/ops_to_register.h
      resolver header --graphs a.pb,b.pb --default_ops '' --tf ~/src/tensorflow
    """
    paths = [*(models or ()), *filter(None, graphs.split(","))]
    about_models = usage._replace(workload=usage.workload._replace(ops=())).flags()
    if about_models and (default_ops == "all" or file_format is FileFormat.ops_list):
        raise InputError(
            f"{about_models[0]} needs models to choose from",
            "Leave it out with --default_ops all, and with a list of ops.",
        )
    if output:
        others = [str(given) for given in (tf, *usage.inputs) if given]
        require_not_input(output, [*files_of(paths), *others])
    registry = None
    if default_ops != "all":
        if not paths:
            raise InputError("no model was given", "Name one, or use --graphs a.pb,b.pb.")
        registry = parse_pairs(default_ops)
        if file_format is FileFormat.ops_list:
            index = loading.load_index(tf)
            for path in paths:
                registry |= read_ops_list(path, index, device.value.upper())
            requested = loading.load_needs((), device, usage)
            session = replace(requested, models=(ModelInfo("", "ops_list"),))
            plan = make_plan(session, index, memmapped=memmapped)
        else:
            plan = loading.load_plan(paths, tf, device, memmapped=memmapped, usage=usage)
        if plan.gaps:
            note(findings.gaps_text(plan.gaps))
            note("No header was written: it would drop these ops.")
            raise typer.Exit(1)
        registry |= registry_of(plan)
    text = render_header(registry).encode()
    write_atomically(output, text) if output else show_bytes(text)
