"""The typer application: the commands, their help and their completion."""

import importlib
from collections.abc import Sequence
from typing import Annotated

import typer

from resolver.version import __version__

COMMANDS = (
    "ops-to-targets",
    "ops",
    "why",
    "kernels",
    "index",
    "patch",
    "check",
    "header",
    "rebuild",
    "build",
    "verify",
    "fold",
    "explain",
    "requires",
    "setup",
    "cache",
    "example",
)

_EXIT_CODES = """\b
Exit codes:
  0  all is well
  1  a finding: an unresolved op, a stale BUILD file, an incomplete library
  2  bad usage, or input that cannot be read
  3  Bazel, the compiler or a download failed"""


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"resolver {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find, link and verify only the TensorFlow kernels that a model needs.

    \b
    Examples:
      resolver ops-to-targets output_graph.pb
      resolver patch output_graph.pb --build native_client/BUILD --write
      resolver rebuild output_graph.pb --build native_client/BUILD
      resolver explain error.log
    """


def application(arguments: Sequence[str]) -> typer.Typer:
    """The application. Only the command that will run is imported, which keeps start-up short."""
    chosen = [name for name in COMMANDS if name in arguments[:1]]
    app = typer.Typer(
        add_completion=not chosen,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(epilog=_EXIT_CODES)(_root)
    for name in chosen or COMMANDS:
        module = importlib.import_module("resolver.cli." + name.replace("-", "_"))
        app.command(name, epilog=_EXIT_CODES)(module.command)
    return app
