"""Checking the request, having TensorFlow fold, and keeping the result only if it agrees."""

import difflib
import os
import tempfile
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from resolver.errors import FindingError, InputError
from resolver.model import read_needs
from resolver.model.location import local_path
from resolver.model.reader import read_model
from resolver.reference.comparison import Mismatch, difference
from resolver.system.children import WorkerError, call_worker
from resolver.system.files import StrPath, require_not_input, write_atomically

MAX_GROWTH = 1 << 20
TOLERANCE = 1e-5

_FOLDABLE = ("graphdef", "graphdef_text", "memmapped")


@dataclass(frozen=True)
class Folded:
    """A graph that was folded, checked and written."""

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
    """The nodes that depend on constants alone and yet stay, with the reason."""
    compared: tuple[str, ...]
    """The outputs that were computed with both graphs."""
    difference: float
    """The largest absolute difference in them."""
    not_compared: str
    """Which outputs were not, and why. Empty if all were."""


def fold(
    model: StrPath,
    output: StrPath,
    *,
    fetch: Iterable[str] = (),
    keep: Iterable[str] = (),
    feed: Iterable[str] = (),
    max_growth: int = MAX_GROWTH,
    inputs: StrPath | None = None,
    python: StrPath | None = None,
) -> Folded:
    """Write `model`, folded, to `output`. The arguments mean what `resolver fold`'s flags mean."""
    model, output = Path(model), Path(output)
    form, nodes = _inspect(model)
    source = local_path(model)
    require_not_input(output, filter(None, [inputs]))
    if inputs is not None and not zipfile.is_zipfile(inputs):
        raise InputError(f"{inputs}: not an .npz file", "Give --inputs what numpy.savez wrote.")
    request = {
        "model": os.path.abspath(source),
        "format": form,
        "output_format": _output_format(model, form, output),
        "fetch": _node_names(fetch, nodes, model),
        "keep": _node_names(keep, nodes, model),
        "feed": _node_names(feed, nodes, model),
        "max_growth": max_growth,
        "inputs": inputs and os.path.abspath(inputs),
    }
    with tempfile.TemporaryDirectory(prefix="resolver-") as scratch:
        draft = Path(scratch, "folded")
        answer = _call({**request, "output": str(draft)}, model, python)
        differences = _compare(answer["original"], answer["result"], model)
        removed = set(read_needs([model]).op_names) - set(read_needs([draft]).op_names)
        data = draft.read_bytes()
    write_atomically(output, data)
    skipped, reason = answer["original"]["skipped"], answer["original"]["error"]
    gaps = [", ".join(skipped), reason] if skipped or not differences else []
    return Folded(
        path=output,
        computed=answer["folded"],
        nodes_before=answer["nodes"][0],
        nodes_after=answer["nodes"][1],
        size_before=source.stat().st_size,
        size_after=len(data),
        removed_ops=tuple(sorted(removed)),
        left=answer["left"],
        compared=tuple(differences),
        difference=max(differences.values(), default=0.0),
        not_compared=": ".join(filter(None, gaps)) or ("" if differences else "it has no output"),
    )


def _inspect(model: Path) -> tuple[str, list[str]]:
    """A model's format, and the names of its nodes."""
    if str(model) == "-" or (model.exists() and not (model.is_file() or model.is_dir())):
        raise InputError(f"{model}: cannot fold a stream", "Save the graph to a file first.")
    form, graphs = read_model(str(model))
    if form not in _FOLDABLE:
        raise InputError(
            f"{model}: only a GraphDef or a .pbmm can be folded, and this is a "
            + form.removesuffix("_text").replace("_", " "),
            "TFLite's converter has folded it already."
            if form == "tflite"
            else "Freeze it first, with TensorFlow's convert_variables_to_constants.",
        )
    return form, [node.name for node in graphs[0].nodes]


def _output_format(model: Path, form: str, output: Path) -> str:
    if output.is_dir():
        raise InputError(f"{output}: this is a folder", "Give -o the name of a file.")
    if output.exists() and output.samefile(model):
        raise InputError(f"{output}: this is the model itself", "Give -o another file.")
    if output.suffix.lower() != ".pbmm":
        return "graphdef_text" if output.suffix.lower() == ".pbtxt" else "graphdef"
    if form != "memmapped":
        raise InputError(
            f"{output}: only a .pbmm can be folded into a .pbmm",
            "Write a .pb, and convert it with convert_graphdef_memmapped_format.",
        )
    return form


def _node_names(given: Iterable[str], nodes: list[str], model: Path) -> list[str]:
    names = [name.partition(":")[0] for name in given]
    for name in sorted(set(names) - set(nodes)):
        close = difflib.get_close_matches(name, nodes, 1)
        raise InputError(
            f"{model}: has no node {name!r}",
            f"Did you mean {close[0]!r}?" if close else "Name a node of the graph's top level.",
        )
    return names


def _call(request: Mapping[str, object], model: Path, python: StrPath | None) -> Any:
    try:
        return call_worker("resolver.fold.worker.main", request, python)
    except WorkerError as error:
        if error.kind in ("ModuleNotFoundError", "ImportError"):
            raise InputError(
                f"folding needs TensorFlow, and {python or 'this Python'} says: {error}",
                "Run `pip install tensorflow-cpu`, or give --python an interpreter that has it.",
            ) from error
        raise InputError(
            f"{model}: TensorFlow could not fold it: {error}",
            "Give --python an interpreter whose TensorFlow loads this graph.",
        ) from error


def _compare(original: Any, result: Any, model: Path) -> dict[str, float]:
    """The difference in each output that the original graph gives."""
    expected, actual = (
        {tensor["name"]: tensor for step in record["steps"] for tensor in step["fetches"]}
        for record in (original, result)
    )
    differences = {}
    for name, tensor in expected.items():
        try:
            if name not in actual:
                raise Mismatch(f"it cannot be computed: {result['error']}")
            differences[name] = difference(tensor, actual[name], TOLERANCE)
        except Mismatch as mismatch:
            raise FindingError(
                f"{model}: folding would change the output {name}: {mismatch}",
                "Nothing was written. To leave a subgraph alone, name its constants with --feed.",
            ) from mismatch
    return differences
