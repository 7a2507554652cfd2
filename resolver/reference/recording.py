"""Records what Python TensorFlow computes with a model, as the reference for a library."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any

import numpy

from resolver.host.processes import WorkerError, call_worker
from resolver.model import ModelInfo
from resolver.reference.running import (
    Inputs,
    cache_folder,
    cached_answer,
    first_line,
    request_for,
    why_not_runnable,
)
from resolver.reference.wheel import Python
from resolver.reference.worker import tensors

_LOADED_AS_THEY_ARE = ("graphdef", "memmapped")


class Baseline(str, Enum):
    FLOAT_MODEL = "the float model"
    FLOAT_ACTIVATIONS = "the same model with float activations"


@dataclass(frozen=True)
class Reference:
    """The runs that a library must repeat."""

    model: ModelInfo
    graph: Path | None
    """The model as a file that a C++ client can load. None if it cannot be made into one."""
    steps: Sequence[dict[str, Any]] = ()
    """Each has `feeds`, `fetches`, `targets`, `inputs`, which says where the feeds come from, and
    `setup`: true if it only restores or initializes variables, or fills tables."""
    skipped: Sequence[str] = ()
    """The outputs that could not be computed."""
    error: str = ""
    input_files: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The outcome of each file of `--inputs`, which `require_used` checks."""
    ran: Sequence[dict[str, Any]] = ()
    """The kernels that the steps execute, each as an `op` and its `types`."""
    idle: Sequence[dict[str, Any]] = ()
    """The kernels of functions that no step executes, each with a `graph` that instantiates it."""
    rewritten: str = ""
    """How Grappler changes the results. Set only if the steps were run without Grappler."""
    approximates: Baseline | None = None
    """What the steps were run in, if the library computes the model in int8."""


def reference(
    model: ModelInfo, python: Python, inputs: Inputs, grappler: bool = True, quantized: bool = False
) -> Reference:
    """Record the runs of the model's workload, or, if it has none, of all its outputs.

    Without `grappler`, the graph runs as it is written. With `quantized`, the made-up inputs
    suit the comparison of an int8 model.
    """
    request = request_for(model, inputs)
    if reason := why_not_runnable(model):
        return Reference(model, None, error=reason)
    path = Path(request["model"])
    graph = path if model.format in _LOADED_AS_THEY_ARE and path.is_file() else None
    if (wheel := python.wheel) is None:
        return Reference(model, graph, error="TensorFlow is not installed; see --python")
    folder = cache_folder(("reference", grappler, quantized), model, inputs, wheel)
    converted = folder / "graph.pb"
    request |= {
        "grappler": grappler,
        "quantized": quantized,
        "graph": None if graph else str(converted),
    }
    try:
        answer = cached_answer(
            folder,
            lambda: call_worker("resolver.reference.worker.recorder", request, python.program),
        )
    except WorkerError as error:
        reason = f"TensorFlow {wheel.version} cannot load it: {first_line(error)}"
        return Reference(model, graph, error=reason)
    return Reference(model, graph or converted, **answer)


def never_finite(steps: Iterable[Mapping[str, Any]]) -> list[str]:
    """The outputs that hold only NaNs and infinities in every step, and so verify nothing."""
    finite: dict[str, bool] = {}
    for output in (output for step in steps for output in step["fetches"]):
        if tensors.is_inexact(output) and all(output["shape"]):
            found = finite.get(output["name"]) or numpy.isfinite(tensors.elements(output)).any()
            finite[output["name"]] = bool(found)
    return [name for name, found in finite.items() if not found]
