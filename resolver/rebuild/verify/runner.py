"""The small C program that loads a new library, on whatever machine that library is for."""

import base64
import io
import os
import signal
import struct
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from resolver.cache import cache_dir, created, digest
from resolver.errors import BuildError
from resolver.system.children import WorkerError, started
from resolver.system.folders import synchronize
from resolver.text.rendering import render
from resolver.toolchain.compilers import PACKAGE, Compiler

Field = int | str | bytes
Tensor = dict[str, Any]

_TIMEOUT_SECONDS = 1800


class Runner:
    """Each call is one process, in a folder that has all that it reads."""

    def __init__(self, compiler: Compiler, prefix: Sequence[str] = ()) -> None:
        """`prefix` is an emulator, or the user's command."""
        self.platform, self._compiler, self._prefix = compiler.platform, compiler, prefix

    def load(self, libraries: Sequence[Path]) -> None:
        self._call(libraries, ["load"])

    def probes_kernels(self, libraries: Sequence[Path]) -> bytes:
        return bytes(self._call(libraries, ["kernels of probe"])[0])

    def c_apis_kernels(self, library: Path) -> bytes:
        return bytes(self._call([library], ["kernels of C API"])[0])

    def run_in_client(
        self,
        libraries: Sequence[Path],
        prefix: str,
        graph: Path,
        steps: Sequence[Mapping[str, Any]],
    ) -> list[Tensor]:
        """The fetched tensors of all the steps, through `prefix`'s CreateModel and RunModel."""
        # Clients tell a memory-mapped graph by the end of its name.
        name = "model" + graph.suffix
        fields = ["run in client", prefix, name, *_steps(steps)]
        return self._call(libraries, fields, {name: graph})

    def run_in_c_api(
        self,
        library: Path,
        model: Path,
        tags: Sequence[str] | None,
        steps: Sequence[Mapping[str, Any]],
    ) -> list[Tensor]:
        """`model` is a GraphDef, or with `tags` the folder of a SavedModel."""
        listed: list[Field] = [-1] if tags is None else [len(tags), *tags]
        fields = ["run in C API", "model", *listed, *_steps(steps)]
        return self._call([library], fields, {"model": model})

    def _call(
        self, libraries: Sequence[Path], fields: Iterable[Field], files: Mapping[str, Path] = {}
    ) -> list[Any]:
        """Raises `WorkerError`, whose kind is the stage that failed."""
        # A library finds those that must be shipped with it beside itself, and nowhere else.
        beside = {path.name: path for library in libraries[:1] for path in library.parent.iterdir()}
        linked = {**beside, **{library.name: library for library in libraries}, **files}
        names = [f"./{library.name}" for library in libraries]
        with tempfile.TemporaryDirectory(prefix="resolver-") as scratch:
            synchronize(Path(scratch), {**linked, "runner": _program(self._compiler)})
            Path(scratch, "request").write_bytes(
                b"".join(map(_packed, [len(names), *names, *fields]))
            )
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            try:
                with started([*self._prefix, "./runner"], cwd=scratch, **pipes) as child:
                    answer, log = child.communicate(timeout=_TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired as error:
                raise WorkerError(
                    "timeout", f"it did not finish in {_TIMEOUT_SECONDS} s"
                ) from error
        if child.returncode or not answer:
            code = child.returncode
            end = f"died of {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
            last = log.decode(errors="replace").strip().splitlines()[-5:]
            raise WorkerError("crash", "\n".join([f"the process {end}", *last]))
        return _items(io.BytesIO(answer))


def _program(compiler: Compiler) -> Path:
    sources = {name: render(f"verify/{name}.j2") for name in ("runner.c", "c_api_calls.h")}
    linking = [flag for flag in compiler.libraries if "++" not in flag]
    command = [*compiler.command, *compiler.flags, *compiler.link_flags, *compiler.program_flags]
    command += ["-w", "-fPIC", "-o", "runner", "-xc", "runner.c", "-xnone", "-ldl", *linking]

    def fill(folder: Path) -> None:
        synchronize(folder, sources | {f"{PACKAGE}/{k}": v for k, v in compiler.files.items()})
        result = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, errors="replace"
        )
        if result.returncode:
            raise BuildError(
                f"cannot build the program that verifies libraries: {result.stderr.strip()[-600:]}",
                "Check that the compiler can link a program, or deliver with --no-verify.",
            )

    return (
        created(cache_dir() / "runners" / digest(sources, command, compiler.version), fill)
        / "runner"
    )


def _packed(field: Field) -> bytes:
    if isinstance(field, int):
        return struct.pack("<q", field)
    data = os.fsencode(field)
    return _packed(len(data)) + data


def _steps(steps: Sequence[Mapping[str, Any]]) -> Iterator[Field]:
    yield len(steps)
    for step in steps:
        yield len(step["feeds"])
        for feed in step["feeds"]:
            dims = b"".join(map(_packed, feed["shape"]))
            yield from (feed["name"], feed["dtype"], dims, base64.b64decode(feed["data"]))
        names = [fetch["name"] for fetch in step["fetches"]] + ["^" + x for x in step["targets"]]
        yield from (len(names), *names)


def _number(stream: io.BytesIO) -> int:
    return int.from_bytes(stream.read(8), "little")


def _field(stream: io.BytesIO) -> bytes:
    return stream.read(min(_number(stream), 1 << 40))


def _items(answer: io.BytesIO) -> list[Any]:
    """The texts and tensors of an answer, which ends with `done` or with the stage that failed."""
    items: list[Any] = []
    while (kind := _field(answer).decode(errors="replace")) != "done":
        if kind == "text":
            items.append(_field(answer))
        elif kind == "tensor":
            dtype, dims, data = _number(answer), _field(answer), _field(answer)
            shape = [size for (size,) in struct.iter_unpack("<q", dims)]
            items.append({"dtype": dtype, "shape": shape, "data": base64.b64encode(data).decode()})
        else:
            raise WorkerError(kind, _field(answer).decode(errors="replace") or "it gave no answer")
    return items
