"""The command line. It parses and prints; each command is a module with a function `command`."""

import gc
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from resolver.cli.application import application
from resolver.cli.output import flush_results, note, open_closed_streams
from resolver.errors import ResolverError


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit."""
    open_closed_streams()
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    # `bazel run` starts programs in their runfiles; relative paths mean the caller's folder.
    if caller := os.environ.pop("BUILD_WORKING_DIRECTORY", None):
        os.chdir(caller)
    # Graphs are many small objects with no cycles; frequent collections would only rescan them.
    gc.set_threshold(100_000, 100, 100)
    try:
        _run(arguments)
    except ResolverError as error:
        _fail(error)
    except MemoryError:
        _fail(ResolverError("out of memory", "Check the input files, or allow more memory."))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        hint = "Check the path, its permissions and the free space."
        _fail(ResolverError(f"{place}{error.strerror or error}", hint))
    except KeyboardInterrupt:
        sys.exit(130)


def _run(arguments: list[str]) -> None:
    try:
        application(arguments)(args=arguments, prog_name="resolver")
    finally:
        flush_results()


def _fail(error: ResolverError) -> NoReturn:
    note(f"error: {error}")
    if error.hint:
        note(f"hint: {error.hint}")
    sys.exit(error.exit_code)
