"""The arguments that commands share."""

import functools
import inspect
from collections.abc import Callable, Iterable
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from resolver.cli.loading import Device as Device
from resolver.cli.usage import NO_FLAGS as NO_FLAGS
from resolver.cli.usage import Usage as Usage
from resolver.errors import InputError
from resolver.model import Workload

Command = Callable[..., None]


def option(flag: str, metavar: str, text: str) -> object:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False)


def switch(flag: str, text: str) -> object:
    return typer.Option(flag, help=text)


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
        help="A release such as 2.14, a checkout or an index file. "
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


def _repeatable(flag: str, metavar: str, text: str) -> object:
    return typer.Option(flag, metavar=metavar, show_default=False, help=f"{text} May be repeated.")


Signatures = Annotated[
    list[str] | None, _repeatable("--signature", "NAME", "A signature that will be run.")
]
Tags = Annotated[
    str | None,
    typer.Option("--tags", metavar="A,B", help="The tags of the MetaGraph. Default: serve."),
]


def _usage(
    signature: Signatures = None,
    tags: Tags = None,
    feed: Annotated[
        list[str] | None, _repeatable("--feed", "TENSOR", "An input: nothing has to compute it.")
    ] = None,
    fetch: Annotated[
        list[str] | None, _repeatable("--fetch", "TENSOR", "An output that will be asked for.")
    ] = None,
    keep: Annotated[
        list[str] | None, _repeatable("--keep", "NODE", "Another node that clients fetch or run.")
    ] = None,
    trace: Annotated[
        bool,
        typer.Option("--trace", help="Also run the models, and add the kernels that it takes."),
    ] = False,
    python: Annotated[
        str | None,
        typer.Option("--python", metavar="PROGRAM", help="An interpreter that has TensorFlow."),
    ] = None,
    inputs: Annotated[
        list[Path] | None,
        typer.Option("--inputs", metavar="FILE", help="An .npz of inputs to run with. Repeatable."),
    ] = None,
) -> Usage:
    """Its parameters are the flags that `with_usage` gives to a command."""
    workload = Workload(
        tuple(signature or ()), split([tags or ""]), split(feed), split(fetch), split(keep)
    )
    return Usage(workload, trace, python, tuple(inputs or ()))


def split(values: Iterable[str] | None) -> tuple[str, ...]:
    """Names of nodes or tags. Neither can hold a comma, so one flag may list several."""
    return tuple(
        filter(None, (name.strip() for value in values or () for name in value.split(",")))
    )


def with_flags(name: str, group: Callable[..., object]) -> Callable[[Command], Command]:
    """A decorator that gives a command the flags which `group` has as its parameters.

    The command gets the result of calling `group` as its parameter `name`. A flag that both declare
    goes to both.
    """
    shared = inspect.signature(group).parameters

    def decorate(command: Command) -> Command:
        own = dict(inspect.signature(command).parameters)
        del own[name]

        @functools.wraps(command)
        def wrapper(**values: Any) -> None:
            grouped = group(**{flag: values[flag] for flag in shared})
            command(**{flag: values[flag] for flag in own}, **{name: grouped})

        parameters = [*own.values(), *(shared[flag] for flag in shared if flag not in own)]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
        return wrapper

    return decorate


def with_usage(command: Command) -> Command:
    """Give a command the flags that say what will be run, as its parameter `usage`."""
    runs_models = "python" in inspect.signature(command).parameters

    @functools.wraps(_usage)
    def checked_usage(**flags: Any) -> Usage:
        usage = _usage(**flags)
        if not (usage.trace or runs_models) and (usage.python or usage.inputs):
            raise InputError(
                "--python and --inputs are for running the models",
                "Add --trace, or leave them out.",
            )
        return usage

    return with_flags("usage", checked_usage)(command)
