"""`resolver example`."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from resolver.cli.output import show
from resolver.errors import InputError
from resolver.host.quoting import one_line
from resolver.host.resources import resource


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
) -> None:
    """Write a small client and its models, to try the other commands on.

    \b
    Examples:
      resolver example demo
      resolver rebuild demo/mfsc.pb --build demo/native_client/BUILD --out dist
    """
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        raise InputError(f"{folder}: it is already there, and not empty", "Name a new folder.")
    shutil.copytree(
        resource("examples"),
        folder,
        ignore=shutil.ignore_patterns("*.py", "__pycache__"),
        copy_function=shutil.copyfile,
        dirs_exist_ok=True,
    )
    show(one_line(f"Wrote to {folder}: {', '.join(sorted(p.name for p in folder.iterdir()))}."))
