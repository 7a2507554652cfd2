"""`resolver ops-to-targets`."""

from typing import Annotated

import typer

from resolver.cli import options
from resolver.cli.main_job import Format, run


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
    raise typer.Exit(run(models, tf, device, memmapped, form, usage))
