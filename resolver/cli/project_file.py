"""resolver.toml. Its keys are the flags of `resolver build`, whichever those are."""

import difflib
import os
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from resolver.builder.toolchain.platforms import platform_named
from resolver.cli.options import split
from resolver.errors import InputError
from resolver.host.files import decode, read_bytes
from resolver.host.sizes import parse_size
from resolver.model import Workload

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FILE = "resolver.toml"

_MAX_BYTES = 1 << 20
_MODELS, _BAZEL_FLAGS, _BUDGET = "model", "bazel-flags", "max-size"
_FLAGS_OF_A_MODEL = ("signature", "tags", "feed", "fetch", "keep", "inputs")
_MODEL_NAME = re.compile(r"\w[\w .-]*")


@dataclass(frozen=True)
class Model:
    path: str
    name: str = ""
    workload: Workload = Workload()  # noqa: RUF009 (It is a tuple.)
    inputs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Project:
    """What the file says that no flag can."""

    models: tuple[Model, ...]
    budgets: Mapping[str, int]
    """By platform."""
    bazel_flags: tuple[str, ...] = ()


def invoke(context: typer.Context, bazel_flags: Iterable[str]) -> None:
    """Run the command again, with the file's value for each flag that the user has not given.

    The command then finds the `Project` in `context.obj`.
    """
    flags = {
        name.removeprefix("--"): parameter
        for parameter in context.command.params
        for name in parameter.opts
        if name.startswith("--") and parameter.name in context.params
    }
    given = [key for key, parameter in flags.items() if _was_typed(context, parameter.name)]
    document = _read()
    try:
        _require_known(document, [*flags, _MODELS, _BAZEL_FLAGS])
        models = _models(document.pop(_MODELS, []), flags, given)
        own_bazel_flags = _texts(_BAZEL_FLAGS, document.pop(_BAZEL_FLAGS, []))
        budgets = _budgets(document.pop(_BUDGET)) if _is_table(document.get(_BUDGET)) else {}
        values = {key: _value(context, key, flags[key], document[key]) for key in document}
        for name in values.get("platform", ()):
            platform_named(name)
        if _BUDGET in values:
            parse_size(values[_BUDGET])
    except InputError as error:
        raise InputError(f"{FILE}: {error}", error.hint) from error
    values |= {key: context.params[str(flags[key].name)] for key in given}
    project = Project(models, {} if _BUDGET in given else budgets, (*own_bazel_flags, *bazel_flags))
    defaults = {flags[key].name: value for key, value in values.items()}
    again = context.command.make_context(
        context.info_name, [], context.parent, default_map=defaults, obj=project
    )
    context.command.invoke(again)


def _was_typed(context: typer.Context, name: str | None) -> bool:
    source = context.get_parameter_source(str(name))
    return source is not None and source.name == "COMMANDLINE"


def _read() -> dict[str, Any]:
    if not os.path.lexists(FILE):
        raise InputError(
            f"no model was given, and this folder has no {FILE}",
            f"Name the models, as in `resolver build saved_model/ --out dist`, or write a {FILE}.",
        )
    try:
        # As a number, the version 1.10 would become 1.1.
        return tomllib.loads(decode(read_bytes(FILE, _MAX_BYTES)), parse_float=str)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{FILE}: not valid TOML: {error}",
            'Put text in quotes, as in max-size = "4MB", and write paths with /. '
            "A key with a + in it needs quotes too.",
        ) from error


def _require_known(table: Mapping[str, Any], known: list[str], place: str = "") -> None:
    for key in (key for key in table if key not in known):
        close = difflib.get_close_matches(key.lower().replace("_", "-"), known, n=1)
        raise InputError(
            f"unknown key {key!r}{place}",
            f"Did you mean {close[0]!r}?" if close else f"The keys are {', '.join(sorted(known))}.",
        )


def _is_table(value: object) -> bool:
    return isinstance(value, dict)


def _texts(key: str, value: object) -> list[str]:
    """One value stands for a list of one."""
    items = value if isinstance(value, list) else [value]
    if any(type(item) not in (str, int) or "\0" in str(item) for item in items):
        raise InputError(f"{key} must be text in quotes", f'Write it as {key} = "...".')
    return [os.path.expanduser(str(item)) for item in items]


def _text(key: str, value: object) -> str:
    texts = _texts(key, value)
    if len(texts) != 1 and key != "tags":
        raise InputError(f"{key} takes one value, not a list", f'Write it as {key} = "...".')
    return ",".join(texts)


def _value(context: typer.Context, key: str, parameter: Any, value: object) -> Any:
    """The value as the flag would get it from a command line."""
    if parameter.is_flag:
        if not isinstance(value, bool):
            raise InputError(f"{key} must be true or false", f"Write {key} = true, without quotes.")
        return value
    typed = _texts(key, value) if parameter.multiple else _text(key, value)
    try:
        parameter.type_cast_value(context, typed)
    except typer.BadParameter as error:
        raise InputError(f"{key}: {error.message}", "See `resolver build --help`.") from error
    return typed


def _budgets(table: Mapping[str, object]) -> dict[str, int]:
    return {platform_named(name).name: parse_size(_text(name, table[name])) for name in table}


def _models(listed: object, flags: Iterable[str], overridden: list[str]) -> tuple[Model, ...]:
    entries = listed if isinstance(listed, list) else [listed]
    if not entries:
        raise InputError("it names no model", 'Add the two lines [[model]] and path = "...".')
    tables = [each if isinstance(each, dict) else {"path": each} for each in entries]
    models = tuple(_model(table, flags, overridden) for table in tables)
    for what, values in (
        ("path", [os.path.realpath(model.path) for model in models]),
        ("name", [model.name.lower() for model in models if model.name]),
    ):
        if repeated := [value for value in values if values.count(value) > 1]:
            raise InputError(
                f"two models have the {what} {repeated[0]}",
                "Give each model one [[model]], with all its signatures and a name of its own.",
            )
    return models


def _model(table: Mapping[str, object], flags: Iterable[str], overridden: list[str]) -> Model:
    known = ["path", "name", *_FLAGS_OF_A_MODEL]
    for key in (key for key in table if key not in known and key in (*flags, _BAZEL_FLAGS)):
        raise InputError(
            f"{key} is under a [[model]], but it concerns the whole build",
            "Move it above the first [[model]].",
        )
    _require_known(table, known, " in a [[model]]")
    path, name = (_text(key, table.get(key, "")) for key in ("path", "name"))
    if not path:
        raise InputError("a [[model]] has no path", 'Add path = "..." below that line.')
    if not Path(path).exists():
        raise InputError(f"{path}: no such file or folder", f"Paths are relative to {FILE}.")
    if name and not _MODEL_NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot name a model", "Use letters, digits, _, - and dots.")
    own = {key: _texts(key, table.get(key, [])) for key in _FLAGS_OF_A_MODEL}
    own |= {key: [] for key in overridden}
    names = (split(own[key]) for key in ("tags", "feed", "fetch", "keep"))
    return Model(path, name, Workload(tuple(own["signature"]), *names), tuple(own["inputs"]))
