"""Loads a model file: its graph, its signatures, and the setup that must run first."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tensorflow
from google.protobuf import text_format  # type: ignore[import-untyped,unused-ignore]
from tensorflow.core.protobuf import meta_graph_pb2, saved_model_pb2

from resolver.reference.worker.graphdefs import producer
from resolver.reference.worker.locate import op_libraries
from resolver.reference.worker.memmapped import with_embedded_weights

INITIALIZERS = ("saved_model_main_op", "legacy_init_op", "table_initializer")


class Model(NamedTuple):
    graph: Any
    """The GraphDef, with nothing left in a memory-mapped package."""
    setup: list[tuple[dict[str, bytes], list[str]]]
    """Feeds and targets of the runs that restore variables and fill tables."""
    signatures: list[list[str]]
    """The outputs of each signature. Empty if the file names none."""
    inputs: Sequence[tuple[str, str]] = ()
    """The inputs of all signatures, as pairs of a key and a tensor."""
    meta: Any = None
    """The MetaGraphDef that holds `graph`, if one does."""
    initializers: Sequence[str] = ()
    """The nodes that the last run of `setup` runs, after the variables are restored."""


def load_op_libraries() -> None:
    for path in op_libraries():
        try:
            tensorflow.load_op_library(path)
        except tensorflow.errors.OpError as error:
            raise OSError(f"{path}: {error.message.replace(path + ': ', '')}") from error


def load(request: Mapping[str, Any]) -> Model:
    """Read the `model` of a request. Its `format` and `tags` are as `ModelInfo` gives them."""
    load_op_libraries()
    path, form = Path(request["model"]), request["format"]
    if path.is_dir():
        path /= "saved_model.pbtxt" if form.endswith("_text") else "saved_model.pb"
    data = path.read_bytes()
    if form == "memmapped":
        return Model(with_embedded_weights(data), [], [])
    kinds = {
        "graphdef": tensorflow.compat.v1.GraphDef,
        "metagraph": meta_graph_pb2.MetaGraphDef,
        "saved_model": saved_model_pb2.SavedModel,
    }
    message = kinds[form.replace("_text", "")]()
    if form.endswith("_text"):
        wide = data[:2] in (b"\xff\xfe", b"\xfe\xff")
        text_format.Parse(data.decode("utf-16" if wide else "utf-8-sig"), message)
    else:
        message.ParseFromString(data)
    if form.startswith("graphdef"):
        return Model(message, [], [])
    meta = message
    if form.startswith("saved_model"):
        wanted = set(request["tags"] or ["serve"])
        tagged = [each for each in message.meta_graphs if set(each.meta_info_def.tags) == wanted]
        meta = (tagged or message.meta_graphs)[0]
    return _restored(meta, *checkpoint_and_assets(path, form))


def checkpoint_and_assets(path: Path, form: str) -> tuple[Path, Path]:
    """The prefix of a model's checkpoint, and the folder of its assets."""
    if form.startswith("metagraph"):
        return path.with_suffix(""), path.parent
    folder = path if path.is_dir() else path.parent
    return folder / "variables" / "variables", folder / "assets"


def asset_files(meta: Any) -> list[Any]:
    """The AssetFileDefs of a MetaGraph: the files whose paths a loader feeds."""
    files = list(meta.asset_file_def)
    if not files and "saved_model_assets" in meta.collection_def:
        packed = meta.collection_def["saved_model_assets"].any_list.value
        files = [meta_graph_pb2.AssetFileDef.FromString(item.value) for item in packed]
    return files


def _restored(meta: Any, checkpoint: Path, assets: Path) -> Model:
    feeds = {file.tensor_info.name: bytes(assets / file.filename) for file in asset_files(meta)}
    setup = []
    if meta.saver_def.restore_op_name and Path(f"{checkpoint}.index").exists():
        named = {meta.saver_def.filename_tensor_name: bytes(checkpoint)}
        setup.append(({**feeds, **named}, [meta.saver_def.restore_op_name]))
    signatures = {
        key: sorted({output.name for output in signature.outputs.values() if output.name})
        for key, signature in sorted(meta.signature_def.items())
    }
    signatures.pop("__saved_model_train_op", None)
    initializers = signatures.pop("__saved_model_init_op", [])
    for key in INITIALIZERS:
        if not initializers and key in meta.collection_def:
            initializers = list(meta.collection_def[key].node_list.value)
    initializers = [producer(name) for name in initializers]
    if initializers:
        setup.append((feeds, initializers))
    inputs = [
        (key, info.name)
        for name in signatures
        for key, info in sorted(meta.signature_def[name].inputs.items())
        if info.name
    ]
    return Model(meta.graph_def, setup, list(signatures.values()), inputs, meta, initializers)


def write_saved_model(meta: Any, folder: Path) -> None:
    message = saved_model_pb2.SavedModel(saved_model_schema_version=1, meta_graphs=[meta])
    (folder / "saved_model.pb").write_bytes(message.SerializeToString(deterministic=True))
