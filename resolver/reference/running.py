"""Builds the requests for workers that run a model, and caches their slow answers."""

import glob
import json
import os
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from resolver.errors import InputError
from resolver.host.cache import cache_dir, created, digest, source_digest
from resolver.host.files import StrPath, unreadable
from resolver.host.processes import WorkerError
from resolver.model import ModelInfo
from resolver.model.location import files_of, local_path
from resolver.reference.wheel import Wheel

Inputs = StrPath | Sequence[StrPath] | None
"""What `--inputs` names: no .npz file, one, or several."""

_PACKAGE = Path(__file__).parent.parent


def input_files(inputs: Inputs) -> list[str]:
    several = [inputs] if isinstance(inputs, str | os.PathLike) else inputs or ()
    return list(dict.fromkeys(map(os.path.abspath, several)))


def require_used(models: Sequence[Mapping[str, Mapping[str, Any]]]) -> None:
    """Refuse a file or array of `--inputs` that no model accepts, given their `input_files`."""
    # A model that could not be loaded has no entries, and is reported elsewhere.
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
    """The reason why a session cannot load the model. Empty if it can."""
    if model.format == "tflite":
        return "a TFLite model does not run in a session"
    path = Path(model.path)
    is_stored = path.is_file() or path.is_dir()
    return "" if is_stored else "it came from a pipe, which cannot be read twice"


def request_for(model: ModelInfo, inputs: Inputs) -> dict[str, Any]:
    """The request fields that every worker needs to run a model."""
    return {
        "model": os.path.abspath(local_path(model.path)),
        "format": model.format,
        "tags": model.tags,
        "runs": [run._asdict() for run in model.runs],
        "inputs": checked_inputs(inputs),
    }


def cache_folder(purpose: object, model: ModelInfo, inputs: Inputs, wheel: Wheel) -> Path:
    """A folder whose name changes with the workload, the files involved and resolver's own code."""
    # A MetaGraph's variables are in the checkpoint that has its name.
    meta = Path(model.path)
    checkpoint = meta.parent.glob(f"{glob.escape(meta.stem)}.*") if meta.suffix == ".meta" else ()
    files = [*files_of([model.path]), *checkpoint, *input_files(inputs)]
    stamps = stamps_of([*files, wheel.folder, *wheel.op_libraries])
    # The workers of several packages make these answers, so all of the code counts.
    code = source_digest(_PACKAGE)
    key = digest(purpose, model.tags, model.runs, input_files(inputs), stamps, code)
    return cache_dir() / "references" / key


def stamps_of(files: Iterable[StrPath]) -> list[tuple[str, int, int, int]]:
    """A value that changes whenever one of the files is written."""
    stamps = []
    for path in sorted(Path(file).absolute() for file in files):
        status = path.stat() if path.exists() else path.lstat()
        stamps.append((str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return stamps


def cached_answer(folder: Path, ask: Callable[[], Any]) -> Any:
    """The result of `ask`, which is called only if `folder` does not hold one yet."""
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


def first_line(error: WorkerError) -> str:
    return str(error).strip().partition("\n")[0][:400]


def abbreviated(names: Sequence[str]) -> str:
    """The first three names, and how many more there are."""
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")


def kernel_types(kernel: Mapping[str, Any]) -> dict[str, str | tuple[str, ...]]:
    """The type attributes of a kernel in a worker's answer. JSON turned their tuples into lists."""
    return {name: x if isinstance(x, str) else tuple(x) for name, x in kernel["types"].items()}
