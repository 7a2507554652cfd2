"""`resolver explain`."""

from typing import Annotated

import typer

from resolver.cli import explain_job, options


@options.with_usage
def command(
    log: Annotated[
        str, typer.Argument(metavar="[LOG]", help="A file; standard input by default.")
    ] = "-",
    model: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="MODEL", help="The model, to list all that it needs."),
    ] = None,
    tf: options.Tf = None,
    form: options.FormatOption = options.Format.text,
    usage: options.Usage = options.NO_FLAGS,
) -> None:
    """Explain the "No OpKernel" errors, and their kin, in a log.

    \b
    Examples:
      resolver explain error.log --model output_graph.pb
      adb logcat -d | resolver explain
    """
    raise typer.Exit(explain_job.run(log, model or [], tf, form is options.Format.json, usage))
