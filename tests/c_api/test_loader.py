"""TF_LoadSessionFromSavedModel on whole and damaged models, against the official library."""

import os
import shutil
import stat
from dataclasses import replace

import numpy as np
import pytest

from tests.c_api.client import Request
from tests.c_api.comparing import assert_same, both
from tests.c_api.models import ASSET_TEXT
from tests.support import run

pytestmark = pytest.mark.slow

LOAD = "TF_LoadSessionFromSavedModel"
INIT, MAIN, ASSETS = "__saved_model_init_op", "saved_model_main_op", "saved_model_assets"
INDEX, DEBUG_INFO = "variables/variables.index", "debug/saved_model_debug_info.pb"
TEST_MODELS = "tensorflow/cc/saved_model/testdata"
X = np.float32([1, 2])
CALLS = {
    "tf1": ({"x": X}, ("a", "b")),
    "tf2": ({"serving_default_x": X}, ("StatefulPartitionedCall:0", "StatefulPartitionedCall:1")),
}


def constant(nodes):
    return next(node for node in nodes if node.op == "Const")


def function_constant(meta):
    return constant(node for each in meta.graph_def.library.function for node in each.node_def)


def add_recursion(meta):
    function = meta.graph_def.library.function.add()
    function.signature.name, function.signature.is_stateful = "again", True
    function.node_def.add(name="call", op="again")
    meta.graph_def.node.add(name="call", op="again")


def use_legacy_init_op(meta):
    meta.collection_def["legacy_init_op"].CopyFrom(meta.collection_def.pop(MAIN))


def asset_in_collection(meta):
    return meta.collection_def[ASSETS].any_list.value[0]


def shape_of(node):
    return node.attr["value"].tensor.tensor_shape


HARMLESS_EDITS = {
    "tf1 with a legacy init op": use_legacy_init_op,
    "tf1 with an unused legacy init op": lambda m: m.collection_def["legacy_init_op"].Clear(),
    "tf1 with a repeated tag": lambda m: m.meta_info_def.tags.append("serve"),
}
HARMFUL_EDITS = {
    "tf1 with two main ops": lambda m: m.collection_def[MAIN].node_list.value.append("x"),
    "tf1 with an empty main op": lambda m: m.collection_def[MAIN].Clear(),
    "tf1 with an asset of another type": lambda m: setattr(
        asset_in_collection(m), "type_url", "/X"
    ),
    "tf1 with a damaged asset": lambda m: setattr(asset_in_collection(m), "value", b"\x0a\x7f"),
    "tf1 with a constant of no value": lambda m: constant(m.graph_def.node).attr.pop("value"),
    "tf1 with a negative size": lambda m: shape_of(constant(m.graph_def.node)).dim.add(size=-1),
    "tf1 with an unknown op": lambda m: m.graph_def.node.add(name="new", op="NoSuchOp"),
    "tf1 with two nodes of one name": lambda m: m.graph_def.node.add(name="x", op="NoOp"),
    "tf1 with a missing input": lambda m: m.graph_def.node.add(name="n", op="NoOp", input=["^no"]),
    "tf1 pinned to a GPU": lambda m: setattr(m.graph_def.node[0], "device", "/gpu:0"),
    "tf1 with no graph": lambda m: m.ClearField("graph_def"),
    "tf2 with a recursive function": add_recursion,
    "tf2 with a function's constant of no value": lambda m: function_constant(m).attr.pop("value"),
    "tf2 with a function's constant of no rank": lambda m: setattr(
        shape_of(function_constant(m)), "unknown_rank", True
    ),
    "tf2 with an init signature of no output": lambda m: m.signature_def[INIT].Clear(),
    "tf2 with a missing init op": lambda m: setattr(
        m.signature_def[INIT].outputs[INIT], "name", "no"
    ),
    "tf2 with a missing restore op": lambda m: setattr(m.saver_def, "restore_op_name", "no"),
    "tf2 with an empty saver": lambda m: m.saver_def.Clear(),
    "tf2 with no saver": lambda m: m.ClearField("saver_def"),
    "tf2 with a missing asset node": lambda m: setattr(
        m.asset_file_def[0].tensor_info, "name", "no"
    ),
    "tf2 with other tags": lambda m: m.meta_info_def.tags.append("gpu"),
}


def make_unreadable(path):
    """Permissions would not stop root, but nobody can open a file of this kind."""
    os.mknod(path, stat.S_IFSOCK | 0o600)


# Each gets the path, at which there is no longer a file, and the bytes that the file had.
DAMAGED_FILES = {
    "no model": ("saved_model.pb", lambda path, old: None),
    "a folder for a model": ("saved_model.pb", lambda path, old: path.mkdir()),
    "an unreadable model": ("saved_model.pb", lambda path, old: make_unreadable(path)),
    "an empty model": ("saved_model.pb", lambda path, old: path.touch()),
    "half a model": ("saved_model.pb", lambda path, old: path.write_bytes(old[: len(old) // 2])),
    "a model with a tail": (
        "saved_model.pb",
        lambda path, old: path.write_bytes(old + b"\x12\x7f"),
    ),
    "a model and zeros": ("saved_model.pb", lambda path, old: path.write_bytes(old + bytes(9))),
    "a damaged graph": (
        "saved_model.pb",
        lambda path, old: path.write_bytes(old.replace(b"\x12\x05Const", b"\x17\x05Const")),
    ),
    "no index": (INDEX, lambda path, old: None),
    "an unreadable index": (INDEX, lambda path, old: make_unreadable(path)),
    "a folder for an index": (INDEX, lambda path, old: path.mkdir()),
    "half an index": (INDEX, lambda path, old: path.write_bytes(old[: len(old) // 2])),
    "no weights": ("variables/variables.data-00000-of-00001", lambda path, old: None),
    "damaged debug info": (DEBUG_INFO, lambda path, old: path.write_bytes(b"\x0a\x7f")),
}
SPELLINGS = ("with a slash", "as a URL", "as the current folder")


@pytest.fixture(scope="module")
def compared(library, official, saved_models, tmp_path_factory):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    folder = tmp_path_factory.mktemp("damaged")
    requests = {name: Request(str(saved_models / name), *call) for name, call in CALLS.items()}

    def copy(name, original):
        requests[name] = Request(str(folder / name), *CALLS[original])
        return shutil.copytree(saved_models / original, folder / name)

    for name, edit in (HARMLESS_EDITS | HARMFUL_EDITS).items():
        path = copy(name, name.split()[0]) / "saved_model.pb"
        model = SavedModel.FromString(path.read_bytes())
        edit(model.meta_graphs[0])
        path.write_bytes(model.SerializeToString())
    for name, (file, damage) in DAMAGED_FILES.items():
        path = copy(name, "tf2") / file
        path.parent.mkdir(exist_ok=True)
        path.touch()
        old = path.read_bytes()
        path.unlink()
        damage(path, old)
    whole = requests["tf2"]
    requests["with a slash"] = replace(whole, model=whole.model + "/")
    requests["as a URL"] = replace(whole, model="file://" + whole.model)
    requests["as the current folder"] = replace(whole, model="", directory=whole.model)
    requests["damaged run options"] = replace(whole, run_options=b"\x0a\x7f")
    return both(library, official, requests)


@pytest.mark.parametrize("name", [*CALLS, *HARMLESS_EDITS, *SPELLINGS])
def test_a_signature_reads_its_variable_and_its_asset(compared, name):
    ours, theirs = compared[name]
    assert_same(ours, theirs)
    assert (ours.outputs[1], ours.node_count) == (ASSET_TEXT, theirs.node_count)


@pytest.mark.parametrize("name", [*HARMFUL_EDITS, *DAMAGED_FILES, "damaged run options"])
def test_a_damaged_model_fails_as_in_the_official_library(compared, name):
    ours, theirs = compared[name]
    assert theirs.code
    assert_same(ours, theirs)
    assert ours.node_count == theirs.node_count


def test_an_index_that_snappy_compressed_is_read(library, official, tf_tree):
    model = tf_tree / TEST_MODELS / "OptimizerSlotVariableModule"
    ((ours, theirs),) = both(library, official, {"": Request(str(model))}).values()
    assert (ours.stage, theirs.stage) == ("done", "done"), ours.message


@pytest.mark.extended
def test_tensorflows_own_test_models_load_or_fail_alike(static_bench, official, tf_tree, tmp_path):
    data = tf_tree / TEST_MODELS
    folders = sorted(path.parent for path in data.rglob("saved_model.pb"))
    sound = [folder for folder in folders if folder.parent.name != "fuzz_generated"]
    result = run("build", *sound, "--no-verify", "--out", tmp_path, env=static_bench.environment)
    assert result.returncode == 0, result.stderr
    requests = {str(folder.relative_to(data)): Request(str(folder)) for folder in folders}
    for name in ("half_plus_two/00000123", "half_plus_two_main_op/00000123"):
        requests[name] = replace(requests[name], feeds={"x": np.float32([[4]])}, fetches=("y",))
    compared = both(tmp_path / "lib/libtensorflow.so.2", official, requests)
    assert {theirs.stage for _, theirs in compared.values()} == {"done", LOAD}
    for ours, theirs in compared.values():
        assert_same(ours, theirs)
        assert ours.node_count == theirs.node_count
