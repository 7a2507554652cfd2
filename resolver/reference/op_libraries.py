"""A Python TensorFlow that has custom ops."""

import json
import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from resolver.errors import InputError
from resolver.host.cache import cache_dir, created, digest, source_digest
from resolver.host.files import StrPath, unreadable
from resolver.host.folders import synchronize
from resolver.host.processes import WorkerError, call_worker
from resolver.reference.running import cached_answer, first_line, stamps_of
from resolver.reference.wheel import Python
from resolver.reference.worker.locate import OP_LIBRARIES


def check_libraries(libraries: Sequence[StrPath]) -> None:
    for path in libraries:
        try:
            with open(path, "rb") as file:
                is_compiled = file.read(4) == b"\x7fELF"
        except OSError as error:
            raise unreadable(path, error) from error
        if not is_compiled:
            raise InputError(
                f"{path}: not a shared library",
                "--op-library takes the .so file that tf.load_op_library loads. Give C++ to "
                "--op-source.",
            )


def with_op_libraries(python: Python, libraries: Sequence[StrPath]) -> Python:
    """An interpreter whose workers load these libraries before they load a model.

    Its program is a script that names them in the environment. So whatever runs a model needs
    to know nothing but the interpreter.
    """
    assert python.wheel
    paths = tuple(dict.fromkeys(map(os.path.realpath, libraries)))
    program = python.program or sys.executable
    program = os.path.abspath(program) if os.sep in program else program
    setting = f"{OP_LIBRARIES}={shlex.quote(json.dumps(paths))}"
    script = f'#!/bin/sh\n{setting} exec {shlex.quote(program)} "$@"\n'
    folder = created(
        cache_dir() / "ops" / digest(script), lambda new: synchronize(new, {"python": script})
    )
    return Python(str(folder / "python"), replace(python.wheel, op_libraries=paths))


def registrations(python: Python) -> Any:
    """What the interpreter's op libraries add to TensorFlow, as `worker.registry` gives it."""
    wheel = python.wheel
    assert wheel
    code = source_digest(Path(__file__).with_name("worker"))
    key = digest("registrations", stamps_of([wheel.folder, *wheel.op_libraries]), code)
    try:
        return cached_answer(
            cache_dir() / "references" / key,
            lambda: call_worker("resolver.reference.worker.registry", {}, python.program),
        )
    except WorkerError as error:
        cause = " ".join(str(error).split()) if error.kind == "crash" else first_line(error)
        raise InputError(
            f"TensorFlow {wheel.version} cannot load the custom ops: {cause}",
            "Each op must be defined once. An --op-library must be built for exactly this "
            "TensorFlow: name its own with --python, or leave it out, and resolver builds one.",
        ) from error
