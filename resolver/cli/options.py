"""The command-line options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Iterable
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from resolver.errors import InputError
from resolver.model.workload import WHOLE_MODEL, Workload

Command = Callable[..., None]


def option(flag: str, metavar: str, text: str) -> object:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False)


def switch(flag: str, text: str) -> object:
    return typer.Option(flag, help=text)


def repeatable(flag: str, metavar: str, text: str) -> object:
    return option(flag, metavar, f"{text} May be repeated.")


class Format(str, Enum):
    text = "text"
    json = "json"


class Device(str, Enum):
    cpu = "cpu"
    gpu = "gpu"


class Usage(NamedTuple):
    """What the shared flags say about how the models will be run."""

    workload: Workload = WHOLE_MODEL
    trace: bool = False
    python: str | None = None
    inputs: tuple[Path, ...] = ()

    def flags(self) -> list[str]:
        """The command-line flags that give this usage, for suggesting another command."""
        workload = self.workload
        values = {
            "--signature": workload.signatures,
            "--tags": [",".join(workload.tags)] if workload.tags else [],
            "--feed": workload.feeds,
            "--fetch": workload.fetches,
            "--keep": workload.keep,
            "--op": workload.ops,
            "--python": [self.python] if self.python else [],
            "--inputs": [str(path) for path in self.inputs],
        }
        words = [word for flag in values for value in values[flag] for word in (flag, value)]
        return words + ["--trace"] * self.trace


NO_FLAGS = Usage()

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
    bool, switch("--memmapped", "Add what a .pb needs once it is converted to .pbmm.")
]
Rule = Annotated[
    str | None, option("--rule", "NAME", "The rule that holds the deps, if several could.")
]
Library = Annotated[
    Path | None, option("--library", "LIB", "A built library to query. This runs its code.")
]
Timeout = Annotated[
    float, typer.Option(metavar="SECONDS", min=0, help="How long the library may take to answer.")
]


Signatures = Annotated[
    list[str] | None, repeatable("--signature", "NAME", "A signature that will be run.")
]
Keep = Annotated[
    list[str] | None, repeatable("--keep", "NODE", "Another node that clients fetch or run.")
]
Tags = Annotated[str | None, option("--tags", "A,B", "The tags of the MetaGraph. Default: serve.")]
Python = Annotated[str | None, option("--python", "PROGRAM", "An interpreter that has TensorFlow.")]
Inputs = Annotated[list[Path] | None, repeatable("--inputs", "FILE", "An .npz of inputs to use.")]


def _usage(
    signature: Signatures = None,
    tags: Tags = None,
    feed: Annotated[
        list[str] | None, repeatable("--feed", "TENSOR", "An input that the client supplies.")
    ] = None,
    fetch: Annotated[
        list[str] | None, repeatable("--fetch", "TENSOR", "An output that the client asks for.")
    ] = None,
    keep: Keep = None,
    op: Annotated[
        list[str] | None,
        repeatable("--op", "NAME[:ATTR=TYPE,...]", "An op that the client runs and no model has."),
    ] = None,
    trace: Annotated[bool, switch("--trace", "Run the models and add the kernels used.")] = False,
    python: Python = None,
    inputs: Inputs = None,
) -> Usage:
    """Collect the flags that `with_usage` adds to a command."""
    nodes = split(feed), split(fetch), split(keep)
    workload = Workload(tuple(signature or ()), split([tags or ""]), *nodes, tuple(op or ()))
    return Usage(workload, trace, python, tuple(inputs or ()))


def split(values: Iterable[str] | None) -> tuple[str, ...]:
    """Split comma-separated node names or tags. Neither kind of name can contain a comma."""
    return tuple(
        filter(None, (name.strip() for value in values or () for name in value.split(",")))
    )


def with_flags(name: str, group: Callable[..., object]) -> Callable[[Command], Command]:
    """A decorator that adds the parameters of the function `group` to a command's flags.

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
