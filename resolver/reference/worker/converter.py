"""Writes a model in a format that TensorFlow's C API reads: a binary GraphDef or SavedModel."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

from resolver.reference.worker.loading import (
    asset_files,
    checkpoint_and_assets,
    load,
    write_saved_model,
)

MAIN_OP = "resolver/main_op"


def main(request: dict[str, Any]) -> str:
    """Write to the path `output`, with `.pb` added for a GraphDef, and give the file's name."""
    source, output = Path(request["model"]), Path(request["output"])
    model = load(request)
    output.parent.mkdir(parents=True, exist_ok=True)
    if not model.setup and not request["format"].startswith("saved_model"):
        output = output.with_name(output.name + ".pb")
        output.write_bytes(model.graph.SerializeToString(deterministic=True))
        return output.name
    meta = model.meta
    meta.meta_info_def.tags[:] = list(meta.meta_info_def.tags) or ["serve"]
    if model.initializers and "__saved_model_init_op" not in meta.signature_def:
        # A loader runs exactly one main op, and knows no collection of table initializers.
        main_op = meta.graph_def.node.add(name=MAIN_OP, op="NoOp")
        main_op.input.extend("^" + name for name in model.initializers)
        meta.collection_def["saved_model_main_op"].node_list.value[:] = [main_op.name]
    checkpoint, assets = checkpoint_and_assets(source, request["format"])
    copies = {assets / file.filename: f"assets/{file.filename}" for file in asset_files(meta)}
    for file in checkpoint.parent.iterdir() if checkpoint.parent.is_dir() else ():
        if file.name.startswith((f"{checkpoint.name}.index", f"{checkpoint.name}.data-")):
            copies[file] = "variables/variables" + file.name[len(checkpoint.name) :]
    output.mkdir()
    for file, name in copies.items():
        if ".." in Path(name).parts:
            raise ValueError(f"its asset {file} lies outside its folder")
        (output / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, output / name)
    write_saved_model(meta, output)
    return output.name
