"""Having a worker run a model. The answer is cached, because starting TensorFlow takes seconds."""

import glob
import json
import os
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from resolver.errors import InputError
from resolver.host.cache import cache_dir, created, digest
from resolver.host.files import StrPath, unreadable
from resolver.model import ModelInfo
from resolver.model.location import files_of, local_path
from resolver.reference.wheel import Wheel

Inputs = StrPath | Sequence[StrPath] | None
"""What `--inputs` names: no .npz file, one, or several."""


def input_files(inputs: Inputs) -> list[str]:
    several = [inputs] if isinstance(inputs, str | os.PathLike) else inputs or ()
    return list(dict.fromkeys(map(os.path.abspath, several)))


def require_used(models: Sequence[Mapping[str, Mapping[str, Any]]]) -> None:
    """Refuse a file or an array that suits no model. Each model tells what became of each file."""
    # A model that could not be loaded tells nothing, and has an error of its own.
    for path in models[0] if models and all(models) else ():
        if names := sorted(set.intersection(*(set(each[path]["unused"]) for each in models))):
            raise InputError(
                f"{path}: no model has an input named {', '.join(map(repr, names))}",
                "Name each array by a tensor, a node or a signature's key: see `resolver ops`.",
            )
        errors = [each[path]["error"] for each in models if each[path]["error"] is not None]
        if errors and all(errors):
            raise InputError(
                f"{path}: TensorFlow cannot run the model on these inputs: {errors[0]}",
                "Give each array the dtype and the shape of its input.",
            )


def why_not_runnable(model: ModelInfo) -> str:
    """Empty if a session can be given the model."""
    if model.format == "tflite":
        return "a TFLite model does not run in a session"
    path = Path(model.path)
    return (
        "" if path.is_file() or path.is_dir() else "it came from a pipe, which cannot be read twice"
    )


def request_for(model: ModelInfo, inputs: Inputs) -> dict[str, Any]:
    """What every worker that runs a model is told."""
    return {
        "model": os.path.abspath(local_path(model.path)),
        "format": model.format,
        "tags": model.tags,
        "runs": [run._asdict() for run in model.runs],
        "inputs": checked_inputs(inputs),
    }


def cache_folder(purpose: str, model: ModelInfo, inputs: Inputs, wheel: Wheel) -> Path:
    """A folder whose name changes with the workload, and with any file that an answer rests on."""
    workers = (Path(__file__).parent / "worker").glob("*.py")
    # A MetaGraph's variables are in the checkpoint that has its name.
    meta = Path(model.path)
    checkpoint = meta.parent.glob(f"{glob.escape(meta.stem)}.*") if meta.suffix == ".meta" else ()
    files = [*files_of([model.path]), *checkpoint, *workers, wheel.folder, *input_files(inputs)]
    stamps = map(_stamp, sorted(Path(file).absolute() for file in files))
    key = digest(purpose, model.tags, model.runs, input_files(inputs), *stamps)
    return cache_dir() / "references" / key


def cached_answer(folder: Path, ask: Callable[[], Any]) -> Any:
    """What `ask` returns, or returned in an earlier run."""
    answer = folder / "answer.json"

    def fill(_: Path) -> None:
        answer.write_text(json.dumps(ask()))

    created(folder, fill)
    return json.loads(answer.read_text())


def checked_inputs(inputs: Inputs) -> list[str]:
    files = input_files(inputs)
    for path in files:
        try:
            zipfile.ZipFile(path).close()
        except OSError as error:
            raise unreadable(path, error) from error
        except zipfile.BadZipFile as error:
            raise InputError(
                f"{path}: not an .npz file",
                "Save the inputs with numpy.savez(FILE, NAME=array, ...).",
            ) from error
    return files


def _stamp(path: Path) -> tuple[object, ...]:
    status = path.stat() if path.exists() else path.lstat()
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
