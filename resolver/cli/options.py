"""The arguments that commands share."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from resolver.cli.loading import Device as Device


class Format(str, Enum):
    text = "text"
    json = "json"


Models = Annotated[
    list[str],
    typer.Argument(
        metavar="MODEL...",
        help="GraphDefs, .pbmm files, MetaGraphs, SavedModels or .tflite files.",
        show_default=False,
    ),
]
Tf = Annotated[
    str | None,
    typer.Option(
        "--tf",
        metavar="TF",
        help="A bundled version (1.14, 1.15, 2.3, 2.14, 2.21), a checkout or an index file. "
        "Default: the workspace's checkout, else the best bundled match.",
    ),
]
DeviceOption = Annotated[
    Device, typer.Option("--device", case_sensitive=False, help="Where the model will run.")
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
Memmapped = Annotated[
    bool, typer.Option("--memmapped", help="Add what a .pb needs once it is converted to .pbmm.")
]
Rule = Annotated[
    str | None,
    typer.Option("--rule", metavar="NAME", help="The rule that holds the deps, if several could."),
]
Library = Annotated[
    Path | None,
    typer.Option("--library", metavar="LIB", help="A built library to ask. This runs its code."),
]
Timeout = Annotated[
    float, typer.Option(metavar="SECONDS", min=0, help="How long the library may take to answer.")
]
