"""`build --optimize`: the models that are built for, and shipped, in place of the given ones."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from resolver.cache import digest
from resolver.fold import folding
from resolver.model import ModelInfo, Workload, read_needs
from resolver.plan import Plan, make_plan
from resolver.rebuild.converting import Shipped, stems
from resolver.rebuild.options import Listener, Options
from resolver.rebuild.tools import Python
from resolver.reference.running import cache_folder, cached_answer
from resolver.reference.tracing import trace


@dataclass(frozen=True)
class Optimized(Shipped):
    difference: float
    """The largest difference from the original's outputs."""
    not_compared: str


def optimize(
    plan: Plan, python: Python, options: Options, listener: Listener
) -> tuple[Plan, list[Optimized]]:
    """The plan for the optimized models, and those models."""
    originals = plan.needs.models
    results = []
    for model, stem in zip(originals, stems(originals), strict=True):
        name = stem if model.format.startswith("saved_model") else f"{stem}.pb"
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


def _optimized(model: ModelInfo, name: str, python: Python, options: Options) -> Optimized:
    assert python.wheel
    code = [path.read_bytes() for path in sorted(Path(folding.__file__).parent.rglob("*.py"))]
    purpose = digest("optimized", name, model.workload, options.tolerance, options.verify, code)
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
            verify=options.verify,
        )
        return result.difference, result.not_compared

    return Optimized(model, path, *cached_answer(folder, fold))
