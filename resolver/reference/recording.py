"""What Python TensorFlow makes of a model, cached because starting TensorFlow takes seconds."""

import json
import os
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from resolver.cache import cache_dir, created, digest
from resolver.errors import InputError
from resolver.model import ModelInfo
from resolver.system.children import WorkerError, call_worker
from resolver.system.files import StrPath, unreadable
from resolver.tensorflow_tree.wheel import Wheel

_LOADED_AS_THEY_ARE = ("graphdef", "memmapped")


@dataclass(frozen=True)
class Reference:
    """The runs that a library must repeat."""

    model: str
    graph: Path | None
    """The file to give the library. None if the model cannot be made into one."""
    steps: Sequence[dict[str, Any]] = ()
    skipped: Sequence[str] = ()
    """The outputs that could not be computed."""
    error: str = ""
    rank: int | None = None
    """The highest rank of any tensor in the graph, if all are known."""


class RunOptions(Protocol):
    """What `--inputs` and `--python` say."""

    @property
    def inputs(self) -> StrPath | None: ...

    @property
    def python(self) -> StrPath | None: ...


def reference(model: ModelInfo, wheel: Wheel | None, options: RunOptions) -> Reference:
    path = Path(os.path.abspath(model.path))
    graph = path if model.format in _LOADED_AS_THEY_ARE and path.is_file() else None
    inputs = Path(os.path.abspath(options.inputs)) if options.inputs else None
    if inputs:
        _check_inputs(inputs)
    if model.format == "tflite":
        return Reference(model.path, None, error="a TFLite model does not run in a session")
    if not (path.is_file() or path.is_dir()):
        return Reference(model.path, None, error="it came from a pipe, which cannot be read twice")
    if wheel is None:
        return Reference(model.path, graph, error="TensorFlow is not installed; see --python")

    def fill(folder: Path) -> None:
        request = {
            "model": str(path),
            "format": model.format,
            "graph": None if graph else str(folder / "graph.pb"),
            "inputs": inputs and str(inputs),
        }
        result = call_worker("resolver.reference.worker.recorder", request, options.python)
        (folder / "reference.json").write_text(json.dumps(result))

    workers = (Path(__file__).parent / "worker").glob("*.py")
    beside = path.parent.glob("variables/*") if model.format.startswith("saved_model") else ()
    files = [path, *path.glob("**/*"), *beside, *workers, wheel.folder, *filter(None, [inputs])]
    folder = cache_dir() / "references" / digest(*map(_stamp, sorted(files)))
    converted = folder / "graph.pb"
    try:
        result = json.loads((created(folder, fill) / "reference.json").read_text())
    except WorkerError as error:
        reason = f"TensorFlow {wheel.version} cannot load it: {error}".splitlines()[0][:400]
        return Reference(
            model.path, graph or (converted if converted.exists() else None), error=reason
        )
    return Reference(model.path, graph or converted, **result)


def _check_inputs(inputs: Path) -> None:
    try:
        zipfile.ZipFile(inputs).close()
    except OSError as error:
        raise unreadable(inputs, error) from error
    except zipfile.BadZipFile as error:
        raise InputError(
            f"{inputs}: not an .npz file",
            "Save the inputs with numpy.savez(FILE, PLACEHOLDER_NAME=array, ...).",
        ) from error


def _stamp(path: Path) -> tuple[object, ...]:
    status = path.stat() if path.exists() else path.lstat()
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
