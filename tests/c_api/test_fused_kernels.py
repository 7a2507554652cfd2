"""The fused kernels of optimized and quantized models, against the official library.

That runs the same optimized model, and ignores its hints.
"""

import json
import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from resolver import kernel_hints
from tests.c_api import layered_models
from tests.c_api.client import Request, outcomes
from tests.c_api.comparing import assert_same, both
from tests.support import run

pytestmark = pytest.mark.slow

SIGNATURE = ("--signature", "serving_default")


class Model:
    def __init__(self, folder):
        from tensorflow.core.protobuf import saved_model_pb2

        saved = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
        (self.meta,) = saved.meta_graphs
        self.folder, self.signature = folder, self.meta.signature_def["serving_default"]
        self.nodes = {node.name: node for node in self.meta.graph_def.node}

    def request(self, inputs, outputs=None, **more):
        feeds = {self.signature.inputs[key].name: value for key, value in inputs.items()}
        fetches = [self.signature.outputs[key].name for key in outputs or self.output_keys]
        return Request(str(self.folder), feeds, tuple(fetches), **more)

    @property
    def output_keys(self):
        return sorted(self.signature.outputs)

    def hinted(self, *hints):
        wanted = {hint.encode() for hint in hints}
        name = kernel_hints.ATTRIBUTE
        return [n for n in self.nodes.values() if name in n.attr and n.attr[name].s in wanted]

    def variable(self, *shape):
        """The names of a stored variable's read, of its assignment, and of the assigned tensor."""
        (handle,) = (
            node.name
            for node in self.nodes.values()
            if node.op == "VarHandleOp"
            and [axis.size for axis in node.attr["shape"].shape.dim] == list(shape)
        )
        users = {node.op: node for node in self.nodes.values() if handle in node.input}
        assignment = users["AssignVariableOp"]
        return users["ReadVariableOp"].name, assignment.name, assignment.input[1]


@pytest.fixture(scope="module")
def folder(tf, tmp_path_factory):
    """It has the models `floats` and `bytes`, and inputs for both."""
    folder = tmp_path_factory.mktemp("fused")
    np.savez(folder / "inputs.npz", **layered_models.inputs(20))
    layered_models.save(tf, folder / "all", layered_models.products, layered_models.others)
    layered_models.save(tf, folder / "products", layered_models.products)
    for model, name, *how in (
        ("all", "floats", "--optimize"),
        ("products", "bytes", "--quantize", "int8"),
    ):
        result = run(
            "fold", model, "-o", name, *how, *SIGNATURE, "--inputs", "inputs.npz", cwd=folder
        )
        assert result.returncode == 0, result.stderr
    return folder


def build(bench, folder, out, *options):
    arguments = ("floats", "bytes", *SIGNATURE, "--inputs", "inputs.npz", "--out", out, *options)
    result = run("build", *arguments, cwd=folder, env=bench.environment)
    assert result.returncode == 0, result.stderr
    return folder / out / "lib/libtensorflow.so.2"


@pytest.fixture(scope="module")
def fused(static_bench, folder):
    return build(static_bench, folder, "dist")


@pytest.fixture(scope="module")
def floats(folder):
    return Model(folder / "floats")


@pytest.fixture(scope="module")
def quantized(folder):
    return Model(folder / "bytes")


def threads(tf, count):
    return tf.compat.v1.ConfigProto(intra_op_parallelism_threads=count).SerializeToString()


def check(fused, official, requests):
    found = both(fused, official, requests)
    for key, (ours, theirs) in found.items():
        try:
            assert_same(ours, theirs, tolerance=1e-4)
        except AssertionError as error:
            raise AssertionError(key) from error
    return {key: ours for key, (ours, _) in found.items()}


def test_every_hinted_node_is_fused(fused, floats, quantized, tf):
    options = tf.compat.v1.RunOptions(output_partition_graphs=True).SerializeToString()
    requests = {
        m: m.request(layered_models.inputs(2), run_options=options) for m in (floats, quantized)
    }
    found = outcomes(fused, {model.folder.name: each for model, each in requests.items()})
    kinds = ("packed", "int8", "depthwise", "pooling", "elementwise")
    counts = {kind: len(floats.hinted(kind)) + len(quantized.hinted(kind)) for kind in kinds}
    assert counts["packed"] >= 12 and counts["int8"] >= 6 and counts["elementwise"] >= 6
    assert (counts["depthwise"], counts["pooling"]) == (3, 2)
    for model in requests:
        (graph,) = tf.compat.v1.RunMetadata.FromString(
            found[model.folder.name].metadata
        ).partition_graphs
        assert not [node.name for node in graph.node if kernel_hints.ATTRIBUTE in node.attr]
        assert sum(node.op == "_ResolverFused" for node in graph.node) == len(model.hinted(*kinds))
        assert "ReadVariableOp" not in {node.op for node in graph.node}


def test_the_nodes_of_a_fused_graph_run_one_after_the_other(fused, floats, tf):
    options = tf.compat.v1.RunOptions(trace_level="SOFTWARE_TRACE").SerializeToString()
    config = tf.compat.v1.ConfigProto(
        intra_op_parallelism_threads=2, inter_op_parallelism_threads=4
    )
    given = layered_models.inputs(200, 30, 31)
    request = floats.request(given, run_options=options, config=config.SerializeToString())
    metadata = tf.compat.v1.RunMetadata.FromString(outcomes(fused, {"": request})[""].metadata)
    (device,) = metadata.step_stats.dev_stats
    spans = sorted(
        (node.all_start_nanos, node.all_start_nanos + node.op_end_rel_nanos)
        for node in device.node_stats
    )
    assert len(spans) > 20
    assert all(end <= start for (_, end), (start, _) in pairwise(spans))


def test_the_manifest_says_which_model_needs_this_library_and_its_error(fused):
    manifest = json.loads((fused.parents[1] / "manifest.json").read_text())
    quantized = [model["quantized"] for model in manifest["models"]]
    assert quantized == [None, {"type": "int8", "needs_this_library": True}]
    plain, rough = (model["quantization"] for model in manifest["verification"]["models"])
    assert plain is None and 0.001 < rough["error"] < 0.02
    assert (fused.parents[1] / "licenses/xnnpack/LICENSE").is_file()


def test_all_batch_sizes_and_thread_counts_give_the_official_results(fused, official, floats, tf):
    sizes = [(0,), (1, 2, 2), (2, 3, 40), (3,), (5,), (13,), (200, 30, 31)]
    requests = {size: floats.request(layered_models.inputs(*size)) for size in sizes}
    expected = outcomes(official, requests)
    assert {outcome.stage for outcome in expected.values()} == {"done"}
    for count in (1, 3):
        configured = {k: replace(each, config=threads(tf, count)) for k, each in requests.items()}
        for size, found in outcomes(fused, configured).items():
            assert_same(found, expected[size], tolerance=1e-4)


def test_nan_infinity_and_wrong_shapes_give_the_official_results(fused, official, floats):
    requests = {}
    for special in (np.nan, np.inf, -np.inf):
        given = layered_models.inputs(4)
        for array in given.values():
            array[1, 2] = special
        # What an LSTM's gates or a maximum make of NaN is not defined.
        outputs = [key for key in floats.output_keys if not re.search("i..o|pooled", key)]
        requests[special] = floats.request(given, outputs)
    for name, key in [("rows", "deep"), ("images", "strided"), ("images", "depthwise")]:
        given = layered_models.inputs(4)
        requests[key, "narrow"] = floats.request({**given, name: given[name][..., 1:]}, [key])
        requests[key, "flat"] = floats.request({**given, name: given[name][0]}, [key])
    mixed = {**layered_models.inputs(4), "rows": layered_models.inputs(3)["rows"]}
    requests |= {key: floats.request(mixed, [key]) for key in ("broadcast", "ifco")}
    requests["one row"] = floats.request({**mixed, "rows": mixed["rows"][:1]}, ["broadcast"])
    check(fused, official, requests)


def test_weights_that_are_assigned_restored_or_fed_give_the_new_result(
    fused, official, floats, tf, tmp_path
):
    read, assignment, assigned = floats.variable(901, 1203)
    old = layered_models.weights(901, 1203)
    new = np.ascontiguousarray(old[::-1])
    checkpoint = tf.train.load_checkpoint(str(floats.folder / "variables/variables"))
    keys = sorted(checkpoint.get_variable_to_shape_map())
    doubled = [checkpoint.get_tensor(key) * 2 for key in keys]
    prefix = bytes(tmp_path / "retrained")
    tf.raw_ops.SaveV2(
        prefix=prefix, tensor_names=keys, shape_and_slices=[""] * len(keys), tensors=doubled
    )

    plain = floats.request(layered_models.inputs(9), ["deep"])
    saver = floats.meta.saver_def
    run_it, look = (plain.feeds, plain.fetches), ({}, [read])
    assign = ({assigned: new}, [], [assignment])
    restore = ({saver.filename_tensor_name: prefix}, [], [saver.restore_op_name])
    requests = {
        "unchanged": replace(plain, earlier=(run_it,)),
        "assigned": replace(plain, earlier=(run_it, assign)),
        "restored": replace(plain, earlier=(run_it, restore)),
        "fed": replace(plain, earlier=(run_it,), feeds={**plain.feeds, read: new}),
        "fed before": replace(plain, earlier=(({**plain.feeds, read: new}, plain.fetches),)),
        "read, then assigned": replace(plain, earlier=(run_it, look, run_it, assign)),
        "read first": replace(plain, earlier=(look, run_it), fetches=(*plain.fetches, read)),
        "read last": replace(plain, earlier=(run_it,), fetches=(read,)),
        "assigned, then read": replace(plain, earlier=(run_it, assign), fetches=(read,)),
    }
    found = {key: each.outputs[-1] for key, each in check(fused, official, requests).items()}
    for key in ("assigned", "restored", "fed", "read, then assigned"):
        assert not np.allclose(found[key], found["unchanged"], atol=0.1)
    np.testing.assert_array_equal(found["read last"], old)
    np.testing.assert_array_equal(found["assigned, then read"], new)


def test_a_node_inside_a_fusion_can_be_fetched_and_fed(fused, official, floats):
    plain = floats.request(layered_models.inputs(3), ["norm", "gelu", "broadcast"])
    inner = [node.name for node in floats.hinted("absorbed")]
    (values,) = check(fused, official, {"all": replace(plain, fetches=tuple(inner))}).values()
    earlier = ((plain.feeds, plain.fetches),)
    requests = {
        name: replace(plain, feeds={**plain.feeds, name: np.abs(value) + 1}, earlier=earlier)
        for name, value in list(zip(inner, values.outputs, strict=True))[::7]
    }
    check(fused, official, requests)


def test_int8_results_are_near_the_float_ones(fused, quantized, floats, tf):
    sizes = [(1, 2, 2), (2,), (5,), (7,), (200, 30, 31)]
    given = {(size, count): layered_models.inputs(*size) for size in sizes for count in (1, 3)}
    keys = quantized.output_keys
    expected = outcomes(fused, {key: floats.request(each, keys) for key, each in given.items()})
    found = outcomes(
        fused,
        {key: quantized.request(each, config=threads(tf, key[1])) for key, each in given.items()},
    )
    for key in given:
        for name, ours, theirs in zip(keys, found[key].outputs, expected[key].outputs, strict=True):
            assert np.linalg.norm(ours - theirs) <= 0.03 * np.linalg.norm(theirs), (key, name)


def test_a_first_layer_resolves_small_features_beside_a_huge_one(fused, official, quantized):
    """With the same weights, the official library rounds no input at all."""
    given = layered_models.inputs(9)
    given["steps"][..., 0] = given["rows"][:, 0] = given["images"][:, 0, 0, 0] = 300
    requests = {"": quantized.request(given, ["leaky_relu", "dilated", "ifco"])}
    ((ours, theirs),) = both(fused, official, requests).values()
    for found, expected in zip(ours.outputs, theirs.outputs, strict=True):
        assert np.median(np.abs(found - expected)) < 0.005


def test_int8_spoils_only_the_rows_that_are_not_finite(fused, quantized):
    given = layered_models.inputs(4)
    given["rows"][0], given["rows"][1, 3], given["rows"][2, 44] = 0, np.nan, -np.inf
    (outcome,) = outcomes(fused, {"": quantized.request(given, ["transposed"])}).values()
    assert np.isnan(outcome.outputs[0]).all(axis=1).tolist() == [False, True, True, False]
    assert np.isfinite(outcome.outputs[0][[0, 3]]).all()


def test_int8_weights_can_be_read_after_they_were_packed(fused, official, quantized):
    plain = quantized.request(layered_models.inputs(2))
    layers = quantized.hinted("int8")
    assert quantized.variable(901, 1203), "the weights must be stored, or none are unpacked"
    weights = tuple(node.input[4 if "LSTM" in node.op else 1] for node in layers)
    request = replace(plain, earlier=((plain.feeds, plain.fetches),), fetches=weights)
    check(fused, official, {"dequantized": request})


@pytest.mark.extended
@pytest.mark.parametrize("platform", ["linux-aarch64", "linux-armv7"])
def test_they_verify_on_arm(static_bench, folder, platform):
    build(static_bench, folder, platform, "--platform", platform)
