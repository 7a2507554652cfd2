"""`resolver ops-to-targets`."""

from typing import Annotated

import typer

from resolver.cli import options
from resolver.cli.main_job import Format, run


def command(
    models: options.Models,
    tf: options.Tf = None,
    device: options.DeviceOption = options.Device.cpu,
    memmapped: options.Memmapped = False,
    form: Annotated[Format, typer.Option("--format", help="How to print them.")] = Format.text,
) -> None:
    """List the Bazel targets that some models need.

    \b
    Examples:
      resolver ops-to-targets output_graph.pb
      resolver ops-to-targets output_graph.pb --tf ~/src/tensorflow --format starlark
    """
    raise typer.Exit(run(models, tf, device, memmapped, form))
