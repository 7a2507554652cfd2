"""`build --optimize`: the models that are built for, and shipped, in place of the given ones."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from resolver.cache import digest
from resolver.fold import folding
from resolver.model import ModelInfo, Workload, read_needs
from resolver.model.location import SAVED_MODEL_NAMES
from resolver.plan import Plan, make_plan
from resolver.rebuild.options import Listener, Options
from resolver.rebuild.tools import Python
from resolver.reference.running import cache_folder, cached_answer
from resolver.reference.tracing import trace

_ENDING = re.compile(r"\.(pb|pbtxt|pbmm|zip|tgz|tar(\.(gz|bz2|xz))?)$", re.IGNORECASE)


@dataclass(frozen=True)
class Optimized:
    original: ModelInfo
    path: Path
    """A file or a SavedModel's folder, in the cache."""
    difference: float
    """The largest absolute difference from the original's outputs."""
    not_compared: str

    @property
    def place(self) -> str:
        """Where it goes in `--out`."""
        return f"models/{self.path.name}"

    def files(self) -> Iterator[tuple[str, Path]]:
        for file in sorted(filter(Path.is_file, (self.path, *self.path.rglob("*")))):
            yield f"models/{file.relative_to(self.path.parent).as_posix()}", file


def optimize(
    plan: Plan, python: Python, options: Options, listener: Listener
) -> tuple[Plan, list[Optimized]]:
    """The plan for the optimized models, and those models."""
    originals = plan.needs.models
    results = []
    for model, name in zip(originals, _names(originals), strict=True):
        listener.on_progress(f"Optimizing {model.path}")
        results.append(result := _optimized(model, name, python, options))
        if result.not_compared:
            listener.on_note(f"{model.path}: not compared after optimizing: {result.not_compared}")
    # Names are kept, so each applies to the same models as before.
    parts = zip(*(model.workload for model in originals), strict=True)
    workload = Workload(*(tuple(dict.fromkeys(chain(*names))) for names in parts))
    needs = read_needs([each.path for each in results], workload=workload)
    if plan.needs.traced:
        needs = trace(needs, python=python.program, inputs=options.inputs)
    return make_plan(needs, plan.index), results


def _names(models: Sequence[ModelInfo]) -> Iterator[str]:
    """A name for each, like its own. They differ even where a file system ignores case."""
    taken: set[str] = set()
    for model in models:
        path = Path(model.path).resolve()
        own = path.parent if path.name.lower() in SAVED_MODEL_NAMES else path
        stem = _ENDING.sub("", own.name) or "model"
        suffix = "" if model.format.startswith("saved_model") else ".pb"
        names = (f"{stem}{f'-{number}' * (number > 1)}{suffix}" for number in count(1))
        name = next(name for name in names if name.lower() not in taken)
        taken.add(name.lower())
        yield name


def _optimized(model: ModelInfo, name: str, python: Python, options: Options) -> Optimized:
    assert python.wheel
    code = [path.read_bytes() for path in sorted(Path(folding.__file__).parent.rglob("*.py"))]
    purpose = digest("optimized", name, model.workload, options.tolerance, code)
    folder = cache_folder(purpose, model, options.inputs, python.wheel)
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
            tolerance=options.tolerance,
            inputs=options.inputs,
            python=python.program,
        )
        return result.difference, result.not_compared

    return Optimized(model, path, *cached_answer(folder, fold))
