"""What Python TensorFlow computes with a model, for a library to match."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from resolver.model import ModelInfo
from resolver.reference.running import cache_folder, cached_answer, request_for, why_not_runnable
from resolver.system.children import WorkerError, call_worker
from resolver.system.files import StrPath
from resolver.tensorflow_tree.wheel import Wheel

_LOADED_AS_THEY_ARE = ("graphdef", "memmapped")


@dataclass(frozen=True)
class Reference:
    """The runs that a library must repeat."""

    model: str
    graph: Path | None
    """The file to give the library. None if the model cannot be made into one."""
    steps: Sequence[dict[str, Any]] = ()
    """Each has `feeds`, `fetches`, `targets`, and `setup`: true if it only restores or initializes
    variables, or fills tables."""
    skipped: Sequence[str] = ()
    """The outputs that could not be computed."""
    error: str = ""
    rank: int | None = None
    """The highest rank of any tensor in the graph, if all are known."""
    tags: Sequence[str] = ()
    """Those of the MetaGraph that was run."""
    unused_inputs: Sequence[str] = ()
    """The arrays of `--inputs` that name nothing in this model."""


class RunOptions(Protocol):
    """What `--inputs` and `--python` say."""

    @property
    def inputs(self) -> StrPath | None: ...

    @property
    def python(self) -> StrPath | None: ...


def reference(
    model: ModelInfo,
    wheel: Wheel | None,
    options: RunOptions,
    as_graphdef: bool = False,
    grappler: bool = True,
) -> Reference:
    """Record the runs of the model's workload, or, if it has none, of all its outputs.

    With `as_graphdef`, a memory-mapped model is converted too, for a library that cannot map it.
    Without `grappler`, the graph runs as it is written.
    """
    request = request_for(model, options.inputs)
    if reason := why_not_runnable(model):
        return Reference(model.path, None, error=reason)
    path = Path(request["model"])
    as_they_are = ("graphdef",) if as_graphdef else _LOADED_AS_THEY_ARE
    graph = path if model.format in as_they_are and path.is_file() else None
    if wheel is None:
        reason = "TensorFlow is not installed; see --python"
        return Reference(model.path, graph, error=reason, tags=model.tags)
    purpose = "converted " * (not graph) + "reference" + " as written" * (not grappler)
    folder = cache_folder(purpose, model, options.inputs, wheel)
    request["grappler"] = grappler
    converted = folder / "graph.pb"
    request["graph"] = None if graph else str(converted)
    try:
        answer = cached_answer(
            folder,
            lambda: call_worker("resolver.reference.worker.recorder", request, options.python),
        )
    except WorkerError as error:
        reason = f"TensorFlow {wheel.version} cannot load it: {error}".splitlines()[0][:400]
        graph = graph or (converted if converted.exists() else None)
        return Reference(model.path, graph, error=reason, tags=model.tags)
    return Reference(model.path, graph or converted, tags=model.tags, **answer)
