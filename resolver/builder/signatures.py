"""How a program calls each model: the name, dtype and shape of every input and output."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from resolver import dtypes
from resolver.host.cache import digest
from resolver.host.processes import WorkerError, call_worker
from resolver.model import ModelInfo, wire
from resolver.model.graph import Graph, node_name, tensor_name
from resolver.model.location import local_path, model_file
from resolver.model.reader import read_model
from resolver.model.workload import choose_graphs, runs_of
from resolver.reference.running import cache_folder, cached_answer, request_for, why_not_runnable
from resolver.reference.wheel import Python

GRAPH = "graph"
"""The name of the signature that is made from a workload's feeds and fetches."""

_NUMPY_NAMES = {"DT_FLOAT": "float32", "DT_DOUBLE": "float64", "DT_HALF": "float16"}
# Field numbers of saved_model.proto, meta_graph.proto and tensor_shape.proto.
_META_GRAPHS, _SIGNATURES, _KEY, _VALUE, _INPUTS, _OUTPUTS = 2, 5, 1, 2, 1, 2
_NAME, _DTYPE, _SHAPE, _DIMENSION, _SIZE, _UNKNOWN_RANK = 1, 2, 3, 2, 1, 3


@dataclass(frozen=True)
class Tensor:
    name: str
    """Its node and port, as in `serving_default_x:0`."""
    dtype: str
    shape: tuple[int, ...] | None
    """None if the rank is unknown. A size that is unknown is -1."""
    has_default: bool = False

    def __str__(self) -> str:
        dtype = _NUMPY_NAMES.get(self.dtype) or self.dtype.removeprefix("DT_").lower()
        if self.shape is None:
            return f"{dtype} of any shape"
        return f"{dtype} [{', '.join('?' if size < 0 else str(size) for size in self.shape)}]"


@dataclass(frozen=True)
class Signature:
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]
    targets: Sequence[str] = ()
    """The nodes that are run only for their effects."""


@dataclass(frozen=True)
class Signatures:
    """The ways to call one model that the library was built for."""

    by_name: Mapping[str, Signature] = field(default_factory=dict)
    setup: Sequence[str] = ()
    """The nodes of a GraphDef that must run first, to initialize variables and fill tables."""


def read_signatures(models: Sequence[ModelInfo], python: Python) -> dict[str, Signatures]:
    """The signatures of each model that a session can load, by the model's path."""
    found: dict[str, Signatures] = {}
    pending: list[tuple[ModelInfo, Graph]] = []
    for model in models:
        if not why_not_runnable(model):
            graphs = read_model(model.path)[1]
            graph = choose_graphs(graphs, model.tags)[0]
            # Importing TensorFlow takes seconds, and most SavedModels state all that is needed.
            if stated := _stated(model, graph, graphs.index(graph)):
                found[model.path] = stated
            else:
                pending.append((model, graph))
    return found | (_inferred(pending, python) if pending else {})


def _wanted(model: ModelInfo) -> dict[str, dict[str, Any]]:
    """The keys and the names of the tensors, for each signature that the workload asks for."""
    workload = model.workload
    wanted = {
        each.name: {"inputs": dict(each.inputs), "outputs": dict(each.outputs)}
        for each in model.signatures
        if each.outputs and (each.name in workload.signatures or not workload.is_partial)
    }
    if workload.fetches or not wanted:
        name = GRAPH + "_" * (GRAPH in wanted)
        wanted[name] = {"inputs": {}, "outputs": {each: each for each in workload.fetches}}
    return wanted


def _stated(model: ModelInfo, graph: Graph, position: int) -> Signatures | None:
    """The signatures as a binary SavedModel states them. None if something is missing there."""
    if model.format != "saved_model" or model.workload.feeds or model.workload.fetches:
        return None
    defaulted = {node.name for node in graph.nodes if node.op == "PlaceholderWithDefault"}
    with open(model_file(str(local_path(model.path)))[0], "rb") as stream:
        meta_graph = list(wire.Source(stream).whole().each(_META_GRAPHS))[position]
        stated = {
            name: Signature(
                dict(_tensors(definition, _INPUTS, defaulted)),
                dict(_tensors(definition, _OUTPUTS, defaulted)),
            )
            for name, definition in _entries(meta_graph, _SIGNATURES)
        }
    wanted = _wanted(model)
    is_complete = all(
        name in stated
        and stated[name].inputs.keys() == parts["inputs"].keys()
        and stated[name].outputs.keys() == parts["outputs"].keys()
        for name, parts in wanted.items()
    )
    return Signatures({name: stated[name] for name in wanted}) if is_complete else None


def _entries(message: wire.Span, number: int) -> list[tuple[str, wire.Span]]:
    """The entries of a map field, in the order of their keys."""
    entries = {
        wire.as_text(key.read()): value
        for entry in message.each(number)
        for key in entry.each(_KEY)
        for value in entry.each(_VALUE)
    }
    return [(key, entries[key]) for key in sorted(entries)]


def _tensors(
    definition: wire.Span, number: int, defaulted: set[str]
) -> Iterator[tuple[str, Tensor]]:
    """The dense tensors of a SignatureDef whose dtype and shape it states."""
    for key, info in _entries(definition, number):
        parts = dict(wire.fields(info.read()))
        if {_NAME, _SHAPE} <= parts.keys() and isinstance(dtype := parts.get(_DTYPE), int):
            name, shape = wire.as_text(parts[_NAME]), _shape(wire.as_bytes(parts[_SHAPE]))
            plain = dtypes.from_number(dtype).removesuffix("_REF")
            yield key, Tensor(tensor_name(name), plain, shape, node_name(name) in defaulted)


def _shape(message: bytes) -> tuple[int, ...] | None:
    fields = list(wire.fields(message))
    if dict(fields).get(_UNKNOWN_RANK):
        return None
    dimensions = (dict(wire.fields(wire.as_bytes(each))) for n, each in fields if n == _DIMENSION)
    return tuple(wire.signed(next(wire.packed(each.get(_SIZE, 0)))) for each in dimensions)


def _inferred(pending: Sequence[tuple[ModelInfo, Graph]], python: Python) -> dict[str, Signatures]:
    assert python.wheel
    requests = [
        {
            **request_for(model, None),
            "signatures": {
                name: {**parts, "feeds": model.workload.feeds}
                for name, parts in _wanted(model).items()
            },
            # The loader of a SavedModel runs its setup itself.
            "setup": []
            if graph.setup or model.format.startswith("saved_model")
            else [run.fetches[0] for run in runs_of(graph, model.workload) if run.setup],
        }
        for model, graph in pending
    ]
    folders = [cache_folder("signatures", model, None, python.wheel) for model, _ in pending]
    try:
        answers = cached_answer(
            folders[0].with_name(digest([folder.name for folder in folders], requests)),
            lambda: call_worker(
                "resolver.builder.worker.tensors", {"models": requests}, python.program
            ),
        )
    except WorkerError:
        # Verification says why TensorFlow cannot load a model.
        return {}
    return {
        model.path: Signatures(
            {name: _signature(**parts) for name, parts in answer["signatures"].items()},
            tuple(answer["setup"]),
        )
        for (model, _), answer in zip(pending, answers, strict=True)
        if answer
    }


def _signature(inputs: dict[str, Any], outputs: dict[str, Any], targets: list[str]) -> Signature:
    def tensors(records: dict[str, Any]) -> dict[str, Tensor]:
        return {
            key: Tensor(
                each["name"],
                dtypes.from_number(each["dtype"]),
                None if each["shape"] is None else tuple(each["shape"]),
                each["has_default"],
            )
            for key, each in sorted(records.items())
        }

    return Signature(tensors(inputs), tensors(outputs), tuple(targets))
