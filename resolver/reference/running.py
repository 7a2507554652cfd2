"""Having a worker run a model. The answer is cached, because starting TensorFlow takes seconds."""

import json
import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from resolver.cache import cache_dir, created, digest
from resolver.errors import InputError
from resolver.model import ModelInfo
from resolver.model.location import files_of, local_path
from resolver.system.files import StrPath, unreadable
from resolver.tensorflow_tree.wheel import Wheel


def why_not_runnable(model: ModelInfo) -> str:
    """Empty if a session can be given the model."""
    if model.format == "tflite":
        return "a TFLite model does not run in a session"
    path = Path(model.path)
    return (
        "" if path.is_file() or path.is_dir() else "it came from a pipe, which cannot be read twice"
    )


def request_for(model: ModelInfo, inputs: StrPath | None) -> dict[str, Any]:
    """What every worker that runs a model is told."""
    if inputs:
        _check_inputs(inputs)
    return {
        "model": os.path.abspath(local_path(model.path)),
        "format": model.format,
        "tags": model.tags,
        "runs": [run._asdict() for run in model.runs],
        "inputs": inputs and os.path.abspath(inputs),
    }


def cache_folder(purpose: str, model: ModelInfo, inputs: StrPath | None, wheel: Wheel) -> Path:
    """A folder whose name changes with the workload, and with any file that an answer rests on."""
    workers = (Path(__file__).parent / "worker").glob("*.py")
    files = [*files_of([model.path]), *workers, wheel.folder, *filter(None, [inputs])]
    stamps = map(_stamp, sorted(Path(file).absolute() for file in files))
    return cache_dir() / "references" / digest(purpose, model.tags, model.runs, *stamps)


def cached_answer(folder: Path, ask: Callable[[], Any]) -> Any:
    """What `ask` returns, or returned in an earlier run."""
    answer = folder / "answer.json"

    def fill(_: Path) -> None:
        answer.write_text(json.dumps(ask()))

    created(folder, fill)
    return json.loads(answer.read_text())


def _check_inputs(inputs: StrPath) -> None:
    try:
        zipfile.ZipFile(inputs).close()
    except OSError as error:
        raise unreadable(inputs, error) from error
    except zipfile.BadZipFile as error:
        raise InputError(
            f"{inputs}: not an .npz file",
            "Save the inputs with numpy.savez(FILE, NAME=array, ...).",
        ) from error


def _stamp(path: Path) -> tuple[object, ...]:
    status = path.stat() if path.exists() else path.lstat()
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
