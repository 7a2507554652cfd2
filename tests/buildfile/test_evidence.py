"""Prose and a similar name are never evidence. A fork's tree is, and so is one kind of comment."""

import pytest

import resolver
from resolver.buildfile import make_patch
from tests.buildfile.workspace import BASE, library, select


def with_line(line):
    return library(f"[\n{BASE},\n{line}\n]")


@pytest.mark.parametrize(
    "line",
    [
        '"//audio:framing",  # Pad',
        '"@vendor//tensorflow_ops:pad_op",  # Pad',
        '"c:padding",  # Pad',
        '"k:fused_pad_op",',
        '"k:fused_pad_op",  # Pad and trim',
        '"k:fused_pad_op",  # Faster Pad',
        '"k:fused_pad_op",  # Pad, Experimental',
        '"k:relu_op",  # Pad',
    ],
)
def test_neither_counts_nor_goes(client, line):
    assert client.build(with_line(line)).check()["found"] == ["Pad"]
    client.patch()
    assert line.split(",")[0] in client.text()
    assert '"k:pad_op"' in client.text()


@pytest.mark.parametrize(
    "line", ['"@glog",  # Log', '"k:mine",  # Log to stderr', '"k:my_tile_ops",']
)
def test_prune_leaves_what_it_does_not_know(client, line):
    client.build(with_line(line)).patch("--prune")
    assert line.split(",")[0] in client.text()


def test_a_forks_label_is_trusted_for_a_list_of_ops_with_a_note(client):
    document = client.build(with_line('"k:mine",  # Pad, Tile')).check()
    assert document["found"] == []
    assert "trusted for the ops in its comment: Pad, Tile" in document["notes"][0]


@pytest.mark.parametrize("deps", ['[\n"k:mine",  # Less, Tile\n]', '["k:mine"]  # Less, Tile\n'])
def test_a_replaced_label_leaves_all_its_ops_behind(client, deps):
    client.model("Sqrt").build(library(f"[{BASE}] + {deps}"))
    assert "cwise_op replaces" in client.patch()
    assert "k:mine" not in client.text()
    assert client.model("Sqrt", "Less", "Tile").check()["found"] == []


def test_a_label_with_custom_ops_is_not_replaced(client):
    client.model("Sqrt").build(with_line('"k:mine",  # Less, MyFusedOp'))
    assert "also provides MyFusedOp" in client.patch(code=2)


@pytest.mark.parametrize(
    ("comment", "found"),
    [("MyOp", ["Pad"]), ("MyOp, Pad", ["Pad"]), ("Needed by MyOp", ["MyOp", "Pad"])],
)
def test_any_label_may_vouch_for_a_custom_op_and_for_no_other(client, comment, found):
    client.model("MyOp", "Pad").write("my/BUILD", 'cc_library(name = "ops", srcs = ["a.cc"])')
    assert client.build(with_line(f'"//my:ops",  # {comment}')).check()["found"] == found


def test_the_forks_own_tree_outweighs_its_comment(client):
    subset = 'tf_kernel_library(name = "mine", srcs = ["cwise_op_less.cc"])'
    client.write("tensorflow/core/kernels/BUILD", subset)
    client.model("Less", "Pad").build(with_line('"k:mine",  # Pad\n"c:math_ops_op_lib",'))
    assert client.check()["found"] == ["Pad"]
    client.model("Sqrt").patch()
    assert "k:mine" not in client.text()


def test_a_target_with_files_of_the_forks_own_stays(client):
    subset = 'tf_kernel_library(name = "mine", srcs = ["cwise_op_less.cc", "secret.cc"])'
    client.write("tensorflow/core/kernels/BUILD", subset).build(with_line('"k:mine",'))
    assert "left as it is" in client.patch("--prune")
    assert "k:mine" in client.text()


STOCK_KERNELS = 'tf_kernel_library(name = "cwise_op", prefix = "cwise_op")'


def test_a_label_that_the_checkout_lacks_gives_way_to_stock_targets(client):
    client.write("tensorflow/core/kernels/BUILD", STOCK_KERNELS).model("Less")
    client.build(with_line('"k:speech_cwise_ops",  # Less, Tile\n"c:math_ops_op_lib",'))
    assert client.check()["found"] == ["Less"]
    said = client.patch()
    assert f"client/BUILD:5:1: {client.root} has no //tensorflow/core/kernels:speech_cwise" in said
    assert "kernels:cwise_op, //tensorflow/core/kernels:tile_ops in its place" in said
    assert "twice" not in said
    assert "speech_cwise_ops" not in client.text()
    assert client.model("Less", "Tile").check()["found"] == []


def test_a_label_that_the_checkout_lacks_is_named_even_if_nothing_replaces_it(client):
    client.write("tensorflow/core/kernels/BUILD", STOCK_KERNELS).build(with_line('"k:mine",'))
    assert "kernels:mine, so Bazel refuses this dep there. Remove it" in client.patch()
    assert "k:mine" in client.text()


def test_a_label_that_a_macro_of_the_checkout_may_make_is_still_trusted(client):
    client.write("tensorflow/core/kernels/BUILD", 'subsets(names = ["mine"])')
    assert client.build(with_line('"k:mine_cpu",  # Pad')).check()["found"] == []


def test_a_setting_that_the_checkout_lacks_is_named_in_any_attribute(client):
    client.write("tensorflow/core/kernels/BUILD", STOCK_KERNELS)
    client.write("tensorflow/BUILD", 'config_setting(name = "windows")')
    options = 'linkopts = select({"//tensorflow:windows": [], "//tensorflow:rpi3": []}),\n'
    said = client.build(library(f"[{BASE}]", more=options)).patch()
    assert f"client/BUILD:3:52: {client.root} has no //tensorflow:rpi3, so Bazel refuses" in said
    assert "windows" not in said


def test_a_patch_tells_the_deps_that_a_linux_build_registers_with(client):
    """The probe of the workspace runtime links these, and must not get cwise_op for `mine`."""
    arms = select(windows='["k:relu_op"]', linux='["k:tile_ops"]')
    client.build(library(f'[\n{BASE}, "@glog",\n"k:mine",  # Less\n] + {arms}'))
    plan = resolver.resolve(client.model("Less", "Pad").root / "model.pbtxt", tf="2.14")
    labels = make_patch(plan, client.root / "client/BUILD").registering
    names = {label.partition(":")[2] for label in labels}
    assert {"mine", "constant_op", "tile_ops", "pad_op", "no_op_op_lib"} <= names
    assert names.isdisjoint({"cwise_op", "relu_op", "glog"})
