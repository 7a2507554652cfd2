"""Runs a model, and reads from TensorFlow's log which kernels that instantiated."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from resolver.reference.worker.loading import load
from resolver.reference.worker.recorder import run_model

_LINE = re.compile(r"Instantiating kernel for node: (.*?) = ([\w>]+)\[(.*)")
_NODE = re.compile(r"\{\{node (.*?)\}\}")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[][,]|[^][,"]+')


def main(request: dict[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        with _standard_error_into(log):
            recorder = run_model(load(request), request)
        log.seek(0)
        kernels = kernels_in(log)
    computed = any(not run.setup for run in recorder.runs)
    if computed and not kernels:
        raise RuntimeError("it does not log the kernels that it instantiates")
    devices = [device.device_type for device in recorder.session.list_devices()]
    return {"kernels": kernels, "computed": computed, "devices": devices, **recorder.problems()}


def kernels_in(log: Iterable[str]) -> list[dict[str, Any]]:
    """The distinct ops and attributes in lines such as `{{node a}} = Mul[T=DT_FLOAT](b, c)`."""
    found: dict[str, dict[str, Any]] = {}
    for match in filter(None, map(_LINE.search, log)):
        place, op, rest = match.groups()
        # A constant's value is printed raw, and comes after its dtype.
        attrs = dict(_attributes(rest.partition("=Tensor<")[0]))
        kernel: dict[str, Any] = {"op": op, "types": {}, "settings": {}}
        kernel["label"] = attrs.get("_kernel", "").strip('"')
        for name, text in attrs.items():
            if not name.startswith("_"):
                _keep_attribute(kernel, name, text)
        named = _NODE.search(place)
        found.setdefault(repr(kernel), {**kernel, "node": named.group(1) if named else place})
    return list(found.values())


def _keep_attribute(kernel: dict[str, Any], name: str, text: str) -> None:
    """Keep an attribute, if it is of a kind that can select a kernel."""
    if text.startswith("DT_"):
        kernel["types"][name] = text
    elif text.startswith("[DT_"):
        kernel["types"][name] = re.findall(r"DT_\w+", text)
    elif text in ("true", "false"):
        kernel["settings"][name] = text == "true"
    elif re.fullmatch(r'"[A-Z_]+"', text):
        kernel["settings"][name] = text.strip('"')


def _attributes(text: str) -> Iterator[tuple[str, str]]:
    """The `name=value` items up to the closing bracket. Values may hold brackets and commas."""
    depth, item = 0, ""
    for token in _TOKEN.findall(text):
        if depth == 0 and token in (",", "]"):
            name, _, value = item.strip().partition("=")
            yield name, value
            if token == "]":
                return
            item = ""
        else:
            depth += (token == "[") - (token == "]")
            item += token


@contextmanager
def _standard_error_into(file: IO[str]) -> Iterator[None]:
    """TensorFlow's C++ writes to the descriptor, not to `sys.stderr`."""
    original = os.dup(2)
    os.dup2(file.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
