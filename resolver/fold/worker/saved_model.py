"""Folding one MetaGraph of a SavedModel into a new SavedModel."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from resolver.fold.worker.body import Body, keep_only
from resolver.fold.worker.checkpoint import State
from resolver.fold.worker.optimizer.draft import Draft
from resolver.fold.worker.optimizer.passes import optimize
from resolver.fold.worker.rewrite import Outcome, fold_graph, roots_of
from resolver.reference.worker.graphdefs import every_node, producer
from resolver.reference.worker.loading import INITIALIZERS, Model, asset_files, write_saved_model

_INIT, _TRAIN = "__saved_model_init_op", "__saved_model_train_op"
_LOADERS_READ = (*INITIALIZERS, "saved_model_assets")


def fold_saved_model(model: Model, request: dict[str, Any]) -> Outcome:
    source, output = Path(request["model"]), Path(request["output"])
    meta, graph = model.meta, model.graph
    _keep_signatures(meta, request)
    fed = _nodes(
        [
            *request["feed"],
            *(file.tensor_info.name for file in asset_files(meta)),
            *(x for each in meta.signature_def.values() for x in _tensors(each.inputs.values())),
        ]
    )
    saver = meta.saver_def
    saving = _nodes([saver.filename_tensor_name, saver.restore_op_name, saver.save_tensor_name])
    roots = fed | _roots(meta, saving, request)
    output.mkdir()
    if request["optimize"]:
        draft = Draft(graph, graph.node, roots, fed)
        state = State(model, draft)
        outcome = optimize(
            draft, state.variables(draft), request["max_growth"], request["quantize"]
        )
        saver = state.write(draft, output / "variables" / "variables")
        draft.embed()
        if saver:
            meta.saver_def.CopyFrom(saver)
        else:
            meta.ClearField("saver_def")
    else:
        fed |= _nodes([saver.filename_tensor_name])
        outcome = fold_graph(graph, roots | saving, fed, request["max_growth"])
        _copy(source / "variables", output / "variables")
    _drop_python_objects(meta)
    write_saved_model(meta, output)
    for name in ("assets", "assets.extra"):
        _copy(source / name, output / name)
    return outcome


def _keep_signatures(meta: Any, request: dict[str, Any]) -> None:
    kept = {*request["signatures"], _INIT, *([] if request["is_partial"] else [_TRAIN])}
    for key in set(meta.signature_def) - kept:
        del meta.signature_def[key]


def _roots(meta: Any, saving: set[str], request: dict[str, Any]) -> set[str]:
    body = Body(meta.graph_def)
    names = [x for each in meta.signature_def.values() for x in _tensors(each.outputs.values())]
    for key in set(INITIALIZERS) & set(meta.collection_def):
        names += meta.collection_def[key].node_list.value
    names += [name for name in body.nodes if name.startswith("metadata")]
    roots = _nodes([*names, *request["fetch"], *request["keep"]])
    if not request["signatures"] and not request["fetch"]:
        roots |= roots_of(body, request) - saving
    return roots


def _tensors(infos: Iterable[Any]) -> Iterator[str]:
    """The names in some TensorInfos. Sparse and ragged tensors have several."""
    for info in infos:
        sparse = info.coo_sparse
        yield info.name
        yield from (sparse.values_tensor_name, sparse.indices_tensor_name)
        yield sparse.dense_shape_tensor_name
        yield from _tensors(info.composite_tensor.components)


def _nodes(tensors: Iterable[str]) -> set[str]:
    return {producer(name) for name in tensors if name}


def _drop_python_objects(meta: Any) -> None:
    """Drop Python's object graph and collections, which name nodes that may be gone."""
    meta.ClearField("object_graph_def")
    for key in set(meta.collection_def).difference(_LOADERS_READ):
        del meta.collection_def[key]
    used = {node.op for node in every_node(meta.graph_def)}
    keep_only(meta.meta_info_def.stripped_op_list.op, lambda op: op.name in used)


def _copy(source: Path, destination: Path) -> None:
    """Copy a folder's content, but not its modes: the original may be read-only."""
    for path in sorted(source.iterdir()) if source.is_dir() else ():
        destination.mkdir(parents=True, exist_ok=True)
        (_copy if path.is_dir() else shutil.copyfile)(path, destination / path.name)
