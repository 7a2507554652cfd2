"""The models that `build` ships: copies in a format that the C API reads, where theirs is not."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from resolver.errors import InputError
from resolver.model import ModelInfo
from resolver.model.location import SAVED_MODEL_NAMES
from resolver.rebuild.tools import Python
from resolver.reference.running import cache_folder, cached_answer, request_for, why_not_runnable
from resolver.system.children import WorkerError, call_worker

_READ_BY_THE_C_API = ("graphdef", "saved_model")
_ENDING = re.compile(r"\.(pb|pbtxt|pbmm|meta|zip|tgz|tar(\.(gz|bz2|xz))?)$", re.IGNORECASE)


@dataclass(frozen=True)
class Shipped:
    """A copy of a model that goes in `--out`."""

    original: ModelInfo
    path: Path
    """A file or a SavedModel's folder, in the cache."""

    @property
    def place(self) -> str:
        """Where it goes in `--out`."""
        return f"models/{self.path.name}"

    def files(self) -> Iterator[tuple[str, Path]]:
        for file in sorted(filter(Path.is_file, (self.path, *self.path.rglob("*")))):
            yield f"models/{file.relative_to(self.path.parent).as_posix()}", file


def convert(models: Sequence[ModelInfo], python: Python) -> list[Shipped]:
    return [
        _converted(model, stem, python)
        for model, stem in zip(models, stems(models), strict=True)
        if model.format not in _READ_BY_THE_C_API and not why_not_runnable(model)
    ]


def stems(models: Sequence[ModelInfo]) -> Iterator[str]:
    """A name for each, like its own. They differ even where a file system ignores case."""
    taken: set[str] = set()
    for model in models:
        path = Path(model.path).resolve()
        own = path.parent if path.name.lower() in SAVED_MODEL_NAMES else path
        stem = _ENDING.sub("", own.name) or "model"
        names = (f"{stem}{f'-{number}' * (number > 1)}" for number in count(1))
        name = next(name for name in names if name.lower() not in taken)
        taken.add(name.lower())
        yield name


def _converted(model: ModelInfo, stem: str, python: Python) -> Shipped:
    assert python.wheel
    folder = cache_folder(f"converted {stem}", model, None, python.wheel)
    request = {**request_for(model, None), "output": str(folder / "models" / stem)}
    worker = "resolver.reference.worker.converter"
    try:
        name = cached_answer(folder, lambda: call_worker(worker, request, python.program))
    except WorkerError as error:
        raise InputError(
            f"{model.path}: the C API cannot read this format, and converting it failed: {error}",
            "Save it as a binary GraphDef or SavedModel, or give --python a TensorFlow that can.",
        ) from error
    return Shipped(model, folder / "models" / name)
