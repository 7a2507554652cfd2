"""Checks the request, has TensorFlow fold, and keeps the result only if its outputs match."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from resolver.errors import FindingError, InputError
from resolver.fold import quantization
from resolver.fold.destination import output_format, size_of, staged
from resolver.host.files import StrPath, require_not_input
from resolver.host.processes import WorkerError, call_worker
from resolver.model import Workload, read_needs
from resolver.model.file_names import SAVED_MODEL_NAMES
from resolver.model.graph import Graph, node_name
from resolver.model.location import local_path
from resolver.model.reader import read_model
from resolver.model.workload import choose_graphs, runs_of
from resolver.reference.recording import never_finite
from resolver.reference.running import Inputs, checked_inputs, input_files, require_used
from resolver.reference.wheel import INSTALL_TENSORFLOW, find_python
from resolver.reference.worker import approximation

MAX_GROWTH = 1 << 20
TOLERANCE = 1e-5
OPTIMIZED_TOLERANCE = 1e-4
"""Scaled weights and fused kernels round differently."""

FOLDABLE = ("graphdef", "graphdef_text", "memmapped", "saved_model", "saved_model_text")


@dataclass(frozen=True)
class Folded:
    """A model that was folded, checked and written."""

    path: Path
    computed: int
    """How many nodes were computed ahead of time."""
    nodes_before: int
    nodes_after: int
    size_before: int
    size_after: int
    removed_ops: tuple[str, ...]
    """The ops that the graph no longer contains."""
    left: Mapping[str, str]
    """The constant nodes that were not folded, each with the reason."""
    compared: tuple[str, ...]
    """The outputs that were computed with both graphs."""
    difference: float
    """The largest difference in one of them, as a share of its largest magnitude, or of 1."""
    not_compared: str
    """Which outputs were not compared, and why. Empty if all were."""
    quantized: int = 0
    """How many layers and embedding lookups got int8 weights."""
    quantization_error: float | None = None
    """If any did, the largest error of an output, as a share of its root mean square."""


def fold(
    model: StrPath,
    output: StrPath,
    *,
    fetch: Iterable[str] = (),
    keep: Iterable[str] = (),
    feed: Iterable[str] = (),
    signatures: Iterable[str] = (),
    tags: Iterable[str] = (),
    optimize: bool = False,
    quantize: str | None = None,
    max_growth: int = MAX_GROWTH,
    tolerance: float | None = None,
    inputs: Inputs = None,
    python: StrPath | None = None,
    verify: bool = True,
) -> Folded:
    """Write `model`, folded, to `output`. The arguments mean what `resolver fold`'s flags mean."""
    model, output = Path(model), Path(output)
    to_int8 = bool(quantization.checked(quantize))
    optimize = optimize or to_int8
    workload = Workload(tuple(signatures), tuple(tags), tuple(feed), tuple(fetch), tuple(keep))
    form, graph = _inspect(model, workload)
    source = local_path(model)
    if form.startswith("saved_model"):
        source = _folder_of(source)
    require_not_input(output, input_files(inputs))
    if tolerance is None:
        tolerance = OPTIMIZED_TOLERANCE if optimize else TOLERANCE
    new_form = output_format(model, source, form, output)
    request = {
        **_workload_request(graph, workload, new_form == "saved_model"),
        "model": os.path.abspath(source),
        "format": form,
        "output_format": new_form,
        "optimize": optimize,
        "quantize": to_int8,
        "max_growth": max_growth,
        "inputs": checked_inputs(inputs),
        "tolerance": tolerance,
    }
    size_before = size_of(source)
    with staged(output, new_form) as draft:
        answer = _call({**request, "output": str(draft)}, model, python)
        original = answer["original"]
        require_used([original.get("input_files", {})])
        differences = _accepted(answer["result"], model, tolerance, optimize)
        if verify and (workload.fetches or workload.signatures):
            _require_compared(original, model)
        before = read_needs([model], workload=Workload(tags=workload.tags))
        removed = set(before.op_names) - set(read_needs([draft]).op_names)
        size_after = size_of(draft)
    return Folded(
        path=output,
        computed=answer["folded"],
        nodes_before=answer["nodes"][0],
        nodes_after=answer["nodes"][1],
        size_before=size_before,
        size_after=size_after,
        removed_ops=tuple(sorted(removed)),
        left=answer["left"],
        compared=tuple(differences),
        difference=max(differences.values(), default=0.0),
        not_compared=_not_compared(original, differences),
        quantized=answer["quantized"],
        quantization_error=answer["result"].get("quantization_error"),
    )


def _inspect(model: Path, workload: Workload) -> tuple[str, Graph]:
    """A model's format, and the graph in it that the tags select."""
    if str(model) == "-" or (model.exists() and not (model.is_file() or model.is_dir())):
        raise InputError(f"{model}: cannot fold a stream", "Save the graph to a file first.")
    form, graphs = read_model(str(model))
    if form not in FOLDABLE:
        raise InputError(
            f"{model}: only a GraphDef, a .pbmm or a SavedModel can be folded, and this is a "
            + form.removesuffix("_text"),
            "TFLite's converter has folded it already."
            if form == "tflite"
            else "Export a SavedModel, or freeze it with convert_variables_to_constants.",
        )
    if any(workload):
        # This refuses a name that the model lacks, in the same words as the other commands.
        read_needs(model, workload=workload)
    chosen = choose_graphs(graphs, workload.tags)
    if chosen[1:]:
        raise InputError(
            f"{model}: it has several MetaGraphs, and none for serving",
            f"Give --tags one of: {'; '.join(','.join(graph.tags) for graph in chosen)}.",
        )
    return form, chosen[0]


def _folder_of(source: Path) -> Path:
    if source.is_dir():
        return source
    if source.name not in SAVED_MODEL_NAMES:
        raise InputError(
            f"{source}: this is a SavedModel's graph, which TensorFlow loads only from its folder",
            "Name it saved_model.pb, beside its variables, and give that folder.",
        )
    return source.parent


def _workload_request(graph: Graph, workload: Workload, is_saved_model: bool) -> dict[str, object]:
    """The part of a request that says what must keep working."""
    is_partial = bool(workload.signatures or workload.fetches)
    if not is_partial:
        workload = workload._replace(signatures=tuple(sorted(graph.signatures)))
    return {
        "fetch": [*map(node_name, workload.fetches)],
        "keep": [*map(node_name, workload.keep)],
        "feed": [*map(node_name, workload.feeds)],
        "tags": graph.tags,
        "signatures": workload.signatures,
        "is_partial": is_partial,
        "runs": [run._asdict() for run in runs_of(graph, workload)] if is_saved_model else [],
    }


def _call(request: Mapping[str, object], model: Path, python: StrPath | None) -> Any:
    try:
        program = python or find_python(None).program
        return call_worker("resolver.fold.worker.main", request, program)
    except WorkerError as error:
        if error.kind in ("ModuleNotFoundError", "ImportError"):
            raise InputError(
                f"folding needs TensorFlow, and {python or 'this Python'} says: {error}",
                INSTALL_TENSORFLOW,
            ) from error
        if error.kind == "Unsupported":
            flags = "--quantize and --optimize" if request["quantize"] else "--optimize"
            raise InputError(
                f"{model}: cannot optimize it: {error}", f"Leave out {flags}."
            ) from error
        raise InputError(
            f"{model}: TensorFlow could not fold it: {error}",
            "Give --python an interpreter whose TensorFlow loads this graph.",
        ) from error


def _accepted(result: Any, model: Path, tolerance: float, optimize: bool) -> dict[str, float]:
    """The difference of each compared output. Raises if the folded model fails or differs."""
    change = "optimizing" if optimize else "folding"
    advice = "Nothing was written. To leave a subgraph alone, name its constants with --feed."
    if optimize:
        advice = (
            f"Nothing was written. If that is only rounding, raise --tolerance from {tolerance:g}, "
            "or give real inputs with --inputs. Otherwise leave out --optimize."
        )
    if result.get("error"):
        raise FindingError(
            f"{model}: after {change}, it would not run: {result['error']}",
            "Nothing was written. Leave out --optimize." if optimize else advice,
        )
    if result.get("excess"):
        raise FindingError(
            f"{model}: quantizing would change the output {result['excess']}",
            f"Nothing was written. {approximation.advice(tolerance)} Or leave out --quantize.",
        )
    if result.get("mismatch"):
        raise FindingError(
            f"{model}: {change} would change the output {result['mismatch']}", advice
        )
    return dict(result.get("differences", {}))


def _require_compared(original: Any, model: Path) -> None:
    if gaps := _uncomparable(original):
        raise FindingError(
            f"{model}: the result cannot be compared with the original: {'; '.join(gaps)}",
            "Nothing was written. Give real inputs with --inputs, --keep an initializer that it "
            "needs, or accept it with --no-verify.",
        )


def _uncomparable(original: Any) -> list[str]:
    """Which outputs of the original give nothing to compare with, and why."""
    gaps = []
    if original["skipped"] or all(step["setup"] for step in original["steps"]):
        parts = [", ".join(original["skipped"]), original["error"]]
        gaps.append(": ".join(filter(None, parts)) or "it has no output")
    if non_finite := never_finite(original["steps"]):
        gaps.append(f"{', '.join(non_finite)}: no input gave a finite value")
    return gaps


def _not_compared(original: Any, differences: Mapping[str, float]) -> str:
    outputs = {tensor["name"] for step in original["steps"] for tensor in step["fetches"]}
    gaps = _uncomparable(original)
    if varying := sorted(outputs - set(differences)):
        gaps.append(f"{', '.join(varying)}: the values change from run to run")
    return "; ".join(gaps)
