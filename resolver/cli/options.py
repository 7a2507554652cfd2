"""The arguments that commands share, and the steps that follow from them."""

from collections.abc import Collection, Sequence
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from resolver.cli.output import note, progress_bar
from resolver.index import Index, bundled_versions
from resolver.model import Needs, read_needs
from resolver.plan import Plan, make_plan
from resolver.quoting import one_line
from resolver.selection import select_index


class Device(str, Enum):
    cpu = "cpu"
    gpu = "gpu"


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


def load_index(
    tf: str | None,
    needs: Needs | None = None,
    *,
    near: Path | None = None,
    labels: Collection[str] = (),
    version: str = "",
) -> Index:
    """Choose the index, and say on standard error which and why."""
    with progress_bar() as progress:
        selection = select_index(
            tf, needs, near=near, labels=labels, version=version, progress=progress
        )
    index = selection.index
    source = "bundled" if not index.tree and index.name in bundled_versions() else index.name
    note(f"Using TensorFlow {index.release.version} ({source}): {selection.reason}.")
    if index.tree and (unclear := {p.path for p in index.problems if not p.deliberate}):
        note(
            f"note: {len(unclear)} file(s) were not fully understood; `resolver index` names them."
        )
    return index


def load_plan(
    models: Sequence[str],
    tf: str | None,
    device: Device = Device.cpu,
    *,
    memmapped: bool = False,
    near: Path | None = None,
    labels: Collection[str] = (),
    version: str = "",
) -> Plan:
    """Read the models, choose the index, make the plan and print its notes."""
    needs = read_needs(models, device.value)
    plan = make_plan(
        needs, load_index(tf, needs, near=near, labels=labels, version=version), memmapped=memmapped
    )
    for text in plan.notes:
        note(f"note: {one_line(text)}")
    return plan
