"""The copies of models that are delivered with a library: optimized ones, or converted ones."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path

from resolver.builder.options import Checks, Listener
from resolver.builder.signatures import Signatures
from resolver.errors import InputError
from resolver.fold import folding
from resolver.host.processes import WorkerError, call_worker
from resolver.model import ModelInfo, Workload, read_needs
from resolver.model.file_names import SAVED_MODEL_NAMES
from resolver.plan import Plan, make_plan
from resolver.reference.running import cache_folder, cached_answer, request_for, why_not_runnable
from resolver.reference.tracing import trace
from resolver.reference.wheel import Python

_READ_BY_THE_C_API = ("graphdef", "saved_model")
_SUFFIX = re.compile(r"\.(pb|pbtxt|pbmm|meta|zip|tgz|tar(\.(gz|bz2|xz))?)$", re.IGNORECASE)


@dataclass(frozen=True)
class ModelCopy:
    original: ModelInfo
    path: Path
    """A file or a SavedModel's folder, in the cache."""
    difference: float = 0.0
    """The largest difference from the original's outputs."""

    @property
    def place(self) -> str:
        """Its path in `--out`."""
        return f"models/{self.path.name}"

    def files(self) -> Iterator[tuple[str, Path]]:
        for file in sorted(filter(Path.is_file, (self.path, *self.path.rglob("*")))):
            yield f"models/{file.relative_to(self.path.parent).as_posix()}", file


@dataclass(frozen=True)
class PreparedModels:
    plan: Plan
    optimized: Sequence[ModelCopy] = ()
    """The plan is for these, and not for their originals."""
    converted: Sequence[ModelCopy] = ()
    signatures: Mapping[str, Signatures] = field(default_factory=dict)
    """By the path of each of the plan's models. A model that no session can load has none."""

    @property
    def copies(self) -> list[ModelCopy]:
        return [*self.optimized, *self.converted]

    def files(self) -> dict[str, Path]:
        """The files of all the copies, by their paths in `--out`."""
        return dict(file for copy in self.copies for file in copy.files())


def convert(plan: Plan, python: Python) -> PreparedModels:
    """Make a copy that the C API can read of each model in another format."""
    converted = [
        _converted(model, stem, python)
        for model, stem in _with_stems(plan.needs.models)
        if model.format not in _READ_BY_THE_C_API and not why_not_runnable(model)
    ]
    return PreparedModels(plan, converted=converted)


def optimize(plan: Plan, python: Python, checks: Checks, listener: Listener) -> PreparedModels:
    """Optimize each model, and plan again for the results."""
    listener.on_progress("Optimizing the models")
    originals = plan.needs.models
    copies = [_optimized(*each, python, checks, listener) for each in _with_stems(originals)]
    # Optimizing keeps the workload's names, so each applies to the same models as before.
    parts = zip(*(model.workload for model in originals), strict=True)
    workload = Workload(*(tuple(dict.fromkeys(chain(*names))) for names in parts))
    needs = read_needs([copy.path for copy in copies], workload=workload)
    if plan.needs.traced:
        needs = trace(needs, python=python.program, inputs=checks.inputs)
    return PreparedModels(make_plan(needs, plan.index), optimized=copies)


def _with_stems(models: Sequence[ModelInfo]) -> Iterator[tuple[ModelInfo, str]]:
    """Each model with a name like its own. The names differ even if letter case is ignored."""
    taken: set[str] = set()
    for model in models:
        path = Path(model.path).resolve()
        own = path.parent if path.name.lower() in SAVED_MODEL_NAMES else path
        stem = _SUFFIX.sub("", own.name) or "model"
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        name = next(name for name in names if name.lower() not in taken)
        taken.add(name.lower())
        yield model, name


def _converted(model: ModelInfo, stem: str, python: Python) -> ModelCopy:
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
    return ModelCopy(model, folder / "models" / name)


def _optimized(
    model: ModelInfo, stem: str, python: Python, checks: Checks, listener: Listener
) -> ModelCopy:
    assert python.wheel
    name = stem if model.format.startswith("saved_model") else f"{stem}.pb"
    purpose = ("optimized", name, model.workload, checks.tolerance, checks.verify)
    folder = cache_folder(purpose, model, checks.inputs, python.wheel)
    path, workload = folder / "models" / name, model.workload

    def fold() -> tuple[float, str]:
        result = folding.fold(
            model.path,
            path,
            fetch=workload.fetches,
            keep=workload.keep,
            feed=workload.feeds,
            signatures=workload.signatures,
            tags=workload.tags,
            optimize=True,
            tolerance=checks.tolerance,
            inputs=checks.inputs,
            python=python.program,
            verify=checks.verify,
        )
        return result.difference, result.not_compared

    difference, not_compared = cached_answer(folder, fold)
    if not_compared:
        listener.on_note(f"{model.path}: not compared after optimizing: {not_compared}")
    return ModelCopy(model, path, difference)
