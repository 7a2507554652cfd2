"""The copies of models that are delivered with a library: optimized, converted or exported."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from resolver.builder.options import Checks, Listener, ModelSettings
from resolver.builder.signatures import Signatures
from resolver.errors import InputError
from resolver.fold import folding
from resolver.fold.quantization import NOTHING_QUANTIZED
from resolver.host.processes import WorkerError, call_worker
from resolver.model import ModelInfo, read_needs
from resolver.model.file_names import SAVED_MODEL_NAMES
from resolver.plan import Plan, make_plan
from resolver.reference.running import cache_folder, cached_answer, request_for, why_not_runnable
from resolver.reference.tracing import trace
from resolver.reference.wheel import Python

_READ_BY_THE_C_API = ("graphdef", "saved_model")
_SUFFIX = re.compile(
    r"\.(pb|pbtxt|pbmm|meta|keras|h5|hdf5|zip|tgz|tar(\.(gz|bz2|xz))?)$", re.IGNORECASE
)


@dataclass(frozen=True)
class ModelCopy:
    original: ModelInfo
    path: Path
    """A file or a SavedModel's folder, in the cache."""
    name: str
    difference: float = 0.0
    """The largest difference from the original's outputs."""
    is_quantized: bool = False
    """Whether it has int8 weights that the original lacks."""

    @property
    def place(self) -> str:
        """Its path in `--out`."""
        return f"models/{self.name}" + ("" if self.path.is_dir() else ".pb")

    def files(self) -> Iterator[tuple[str, Path]]:
        for file in sorted(filter(Path.is_file, (self.path, *self.path.rglob("*")))):
            yield (self.place / file.relative_to(self.path)).as_posix(), file


@dataclass(frozen=True)
class PreparedModels:
    plan: Plan
    optimized: Sequence[ModelCopy] = ()
    """The plan is for these, and not for their originals."""
    converted: Sequence[ModelCopy] = ()
    exported: Sequence[ModelCopy] = ()
    """The original of each is a Keras file."""
    names: Mapping[str, str] = field(default_factory=dict)
    """A distinct name for each of the plan's models, by its path."""
    signatures: Mapping[str, Signatures] = field(default_factory=dict)
    """By the path of each of the plan's models. A model that no session can load has none."""

    @property
    def copies(self) -> list[ModelCopy]:
        """Those that are delivered. An optimized copy takes the place of an exported one."""
        return [*(self.optimized or self.exported), *self.converted]

    def given_path(self, model: ModelInfo) -> str:
        """The path that one of the plan's models had before it was optimized."""
        originals = {str(copy.path): copy.original.path for copy in self.optimized}
        return originals.get(model.path, model.path)

    def float_original(self, model: ModelInfo) -> ModelInfo | None:
        """The model from which one of the plan's was quantized, if this build did that."""
        copies = (copy for copy in self.optimized if str(copy.path) == model.path)
        return next((copy.original for copy in copies if copy.is_quantized), None)

    def files(self) -> dict[str, Path]:
        """The files of all the copies, by their paths in `--out`."""
        return dict(file for copy in self.copies for file in copy.files())


def convert(
    plan: Plan, python: Python, settings: Mapping[str, ModelSettings] = {}
) -> PreparedModels:
    """Make a copy that the C API can read of each model in another format."""
    names = _names(plan.needs.models, settings)
    converted = [
        _converted(model, names[model.path], python)
        for model in plan.needs.models
        if model.format not in _READ_BY_THE_C_API and not why_not_runnable(model)
    ]
    return PreparedModels(plan, (), converted, _exported(names, settings), names)


def optimize(
    plan: Plan,
    settings: Mapping[str, ModelSettings],
    python: Python,
    checks: Checks,
    listener: Listener,
    quantize: str | None = None,
) -> PreparedModels:
    """Optimize each model, and plan again for the results."""
    listener.on_progress("Optimizing the models")
    names = _names(plan.needs.models, settings)
    copies = [
        _optimized(model, names[model.path], python, checks, listener, quantize)
        for model in plan.needs.models
    ]
    # Optimizing keeps the names in a workload.
    workloads = {str(copy.path): copy.original.workload for copy in copies}
    needs = read_needs(workloads, own_workloads=workloads)
    if plan.needs.traced:
        needs = trace(needs, python=python.program, inputs=checks.inputs)
    return PreparedModels(
        make_plan(needs, plan.index),
        optimized=copies,
        exported=_exported(names, settings),
        names={str(copy.path): copy.name for copy in copies},
    )


def _names(models: Sequence[ModelInfo], settings: Mapping[str, ModelSettings]) -> dict[str, str]:
    """The name that each model was given, or one like its file's. They differ in any case."""
    taken = {each.name.lower() for each in settings.values()}
    found = {}
    for model in models:
        own = settings.get(model.path, ModelSettings())
        path = Path(own.keras_file or model.path).resolve()
        path = path.parent if path.name.lower() in SAVED_MODEL_NAMES else path
        stem = _SUFFIX.sub("", path.name) or "model"
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        found[model.path] = own.name or next(name for name in names if name.lower() not in taken)
        taken.add(found[model.path].lower())
    return found


def _exported(names: Mapping[str, str], settings: Mapping[str, ModelSettings]) -> list[ModelCopy]:
    return [
        ModelCopy(ModelInfo(each.keras_file, "keras"), Path(path), names[path])
        for path, each in settings.items()
        if each.keras_file
    ]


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
    return ModelCopy(model, folder / "models" / name, stem)


def _optimized(
    model: ModelInfo,
    stem: str,
    python: Python,
    checks: Checks,
    listener: Listener,
    quantize: str | None,
) -> ModelCopy:
    assert python.wheel
    name = stem if model.format.startswith("saved_model") else f"{stem}.pb"
    purpose = ("optimized", name, model.workload, checks.tolerance, checks.verify, quantize)
    inputs = checks.inputs_for(model.path)
    folder = cache_folder(purpose, model, inputs, python.wheel)
    path, workload = folder / "models" / name, model.workload

    def fold() -> tuple[float, str, int]:
        result = folding.fold(
            model.path,
            path,
            fetch=workload.fetches,
            keep=workload.keep,
            feed=workload.feeds,
            signatures=workload.signatures,
            tags=workload.tags,
            optimize=True,
            quantize=quantize,
            tolerance=checks.tolerance,
            inputs=inputs,
            python=python.program,
            verify=checks.verify,
        )
        return result.difference, result.not_compared, result.quantized

    difference, not_compared, quantized = cached_answer(folder, fold)
    if not_compared:
        listener.on_note(f"{model.path}: not compared after optimizing: {not_compared}")
    if quantize and not quantized:
        listener.on_note(f"{model.path}: {NOTHING_QUANTIZED}")
    return ModelCopy(model, path, stem, difference, bool(quantized))
