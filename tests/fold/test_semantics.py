"""What folding changes and what it leaves, as TensorFlow sees the two graphs."""

import json
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from resolver.fold import fold

FEEDS = {"x:0": [0.5, -1.0, 2.0], "pair:0": [1.0, 2.0], "flag:0": True}
SAME = """plain constant_output uses_metadata metadata_rate uses_split two_outputs uses_guard waits
    stateless_random uses_default uses_fill uses_large uses_reduced beside uses_pinned branch
    untaken loop uses_text scalar_text as_half as_bfloat16 as_double as_uint8 as_int16 as_uint64
    as_bool as_complex64 as_qint8 negative_zeros not_finite empty pure gradient"""
RUNS = {
    **{name: (f"{name}:0", FEEDS) for name in SAME.split()},
    "second output": ("two_outputs:1", FEEDS),
    "other branch": ("branch:0", FEEDS | {"flag:0": False}),
    "default fed": ("uses_default:0", FEEDS | {"default:0": [0.0, 0.0, 0.0]}),
    "guard fails": ("uses_guard:0", FEEDS | {"x:0": [500.0, 0.0, 0.0]}),
}


@pytest.fixture(scope="module")
def awkward(fold_graphs, tf_python):
    model, output = fold_graphs / "awkward.pb", fold_graphs / "awkward folded.pb"
    result = fold(model, output)
    script = Path(__file__).with_name("inspect_graph.py")
    described = subprocess.check_output(
        [tf_python, script, model, output, json.dumps([*RUNS.values()])]
    )
    before, after = json.loads(described)
    return SimpleNamespace(
        result=result,
        before=before["nodes"],
        after=after["nodes"],
        values=dict(zip(RUNS, zip(before["results"], after["results"], strict=True), strict=True)),
    )


@pytest.mark.parametrize("run", RUNS)
def test_outputs_are_exactly_the_same(awkward, run):
    before, after = awkward.values[run]
    assert after == before
    assert (before == "InvalidArgumentError") == (run == "guard fails")


@pytest.mark.parametrize("name", ["chain", "constant_output", "text", "uniform", "reduced"])
def test_a_constant_takes_the_name_of_the_node_that_it_replaces(awkward, name):
    assert awkward.before[name]["op"] != "Const"
    assert awkward.after[name]["op"] == "Const"


def test_new_constants_have_only_the_attributes_that_every_release_knows(awkward):
    old = {name for name, node in awkward.before.items() if node["op"] == "Const"}
    for name, node in awkward.after.items():
        if node["op"] == "Const" and name not in old:
            assert node["attrs"] == ["dtype", "value"]
        else:
            assert set(node["attrs"]) <= set(awkward.before[name]["attrs"])


def test_inputs_outputs_and_metadata_stay(awkward):
    read = {
        reference.lstrip("^").partition(":")[0]
        for node in awkward.before.values()
        for reference in node["inputs"]
    }
    assert set(awkward.before) - read | {"x", "metadata_rate"} <= set(awkward.after)
    assert awkward.after["split/output_1"]["op"] == "Placeholder"


def test_control_edges_stay(awkward):
    assert awkward.after["after_guard"]["op"] == "Const"
    assert any("check" in edge for edge in awkward.after["after_guard"]["inputs"])
    assert "^awaited" in awkward.after["waits"]["inputs"]


def test_devices_stay(awkward):
    assert awkward.after["pinned"]["op"] == "Const"
    assert awkward.after["pinned"]["device"] == "/device:GPU:0"


@pytest.mark.parametrize(
    "op",
    [
        "Assert",
        "AssignVariableOp",
        "Cos",
        "PlaceholderWithDefault",
        "RandomUniform",
        "RandomUniformInt",
        "ReadFile",
        "StatefulPartitionedCall",
        "StatelessRandomNormalV2",
        "Switch",
    ],
)
def test_what_may_differ_between_runs_is_left_alone(awkward, op):
    before, after = (
        {name for name, node in nodes.items() if node["op"] == op}
        for nodes in (awkward.before, awkward.after)
    )
    assert after == before != set()


def test_pure_calls_and_loop_invariants_are_folded(awkward):
    assert {"Digamma", "PartitionedCall", "Log", "Pow", "Split"} <= set(awkward.result.removed_ops)


def test_the_file_does_not_blow_up(awkward):
    assert awkward.result.size_after < awkward.result.size_before + 1000
    for name in ("large", "dequantized"):
        assert awkward.after[name]["op"] != "Const"
        assert "would add" in awkward.result.left[name]


def test_a_constant_that_fails_in_an_untaken_branch_stays(awkward):
    (reason,) = (why for name, why in awkward.result.left.items() if "Gather" in name)
    assert "5 is not in [0, 1)" in reason


def test_random_outputs_are_compared_too(awkward):
    assert {"random:0", "coin:0", "noisy:0", "uses_variable:0"} <= set(awkward.result.compared)
    assert awkward.result.difference == 0


def test_an_output_that_would_block_is_named_and_not_run(awkward):
    assert awkward.result.not_compared.startswith("blocks: a queue would wait forever;")
