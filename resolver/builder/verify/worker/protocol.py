"""Encodes the requests for runner.c, which loads a library, and decodes its answers."""

from __future__ import annotations

import base64
import io
import os
import signal
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

TIMEOUT_SECONDS = 1800


class RunnerError(Exception):
    """The program did not finish its task. `kind` is the stage that failed, or `crash`."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def request(libraries: Sequence[str], task: Iterable[Any]) -> bytes:
    """`libraries` are names in the program's folder. A task is made of numbers, texts and bytes."""
    fields: list[Any] = [len(libraries), *(f"./{name}" for name in libraries), *task]
    return b"".join(map(packed, fields))


def run_task(
    prefix: str, model: str, tags: Sequence[str] | None, steps: Sequence[Mapping[str, Any]]
) -> Iterator[Any]:
    """Do some steps through `prefix`'s CreateModel and RunModel, or, with no prefix, the C API.

    With `tags`, the model is the folder of a SavedModel.
    """
    if prefix:
        yield from ("run in client", prefix, model)
    else:
        yield from ("run in C API", model, *([-1] if tags is None else [len(tags), *tags]))
    yield len(steps)
    for step in steps:
        yield from step_fields(step)


def eager_task(
    calls: Sequence[tuple[str, Mapping[str, bytes], Mapping[str, Any]]],
) -> Iterator[Any]:
    """Execute some ops, each with its serialized attributes, and a step for its tensors."""
    yield from ("run eagerly", len(calls))
    for op, attrs, step in calls:
        yield from (op, len(attrs), *(part for item in attrs.items() for part in item))
        yield from step_fields(step)


def answer(code: int, output: bytes, log: bytes) -> list[Any]:
    """The texts and tensors that the program gave, from its exit code and its two streams."""
    if code or not output:
        end = f"died of {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
        last = log.decode(errors="replace").strip().splitlines()[-5:]
        raise RunnerError("crash", "\n".join([f"the process {end}", *last]))
    stream = io.BytesIO(output)
    items: list[Any] = []
    while True:
        kind = read_field(stream).decode(errors="replace")
        if kind == "done":
            return items
        if kind == "text":
            items.append(read_field(stream))
        elif kind == "tensor":
            items.append(read_tensor(stream))
        else:
            raise RunnerError(
                kind, read_field(stream).decode(errors="replace") or "it gave no answer"
            )


def by_step(steps: Sequence[Mapping[str, Any]], items: Iterable[Any]) -> list[list[dict[str, Any]]]:
    """The tensors of an answer, with their names, in one list for each step."""
    remaining = iter(items)
    return [[{**next(remaining), "name": x["name"]} for x in step["fetches"]] for step in steps]


def step_fields(step: Mapping[str, Any]) -> Iterator[Any]:
    yield len(step["feeds"])
    for feed in step["feeds"]:
        dims = b"".join(map(packed, feed["shape"]))
        yield from (feed["name"], feed["dtype"], dims, base64.b64decode(feed["data"]))
    names = [fetch["name"] for fetch in step["fetches"]] + ["^" + x for x in step["targets"]]
    yield from (len(names), *names)


def packed(field: int | str | bytes) -> bytes:
    if isinstance(field, int):
        return struct.pack("<q", field)
    data = os.fsencode(field)
    return packed(len(data)) + data


def read_tensor(stream: io.BytesIO) -> dict[str, Any]:
    dtype, dims, data = read_number(stream), read_field(stream), read_field(stream)
    shape = [size for (size,) in struct.iter_unpack("<q", dims)]
    return {"dtype": dtype, "shape": shape, "data": base64.b64encode(data).decode()}


def read_number(stream: io.BytesIO) -> int:
    return int.from_bytes(stream.read(8), "little")


def read_field(stream: io.BytesIO) -> bytes:
    return stream.read(min(read_number(stream), 1 << 40))
