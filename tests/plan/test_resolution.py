"""From needs to targets and gaps."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resolver import dtypes, resolve
from resolver.model import Need
from resolver.plan.folding import foldable_targets
from resolver.plan.gaps import serving_kernels
from resolver.plan.selection import open_index
from tests.support import EXAMPLES, node, run_json, write_graph

KERNELS = "//tensorflow/core/kernels:"
# What DeepSpeech lists by hand at 896ac9d, with cwise_op for its fork's subset of that target.
_KERNELS_BY_HAND = """
    spectrogram_op bias_op cast_op concat_op constant_op shape_ops gather_nd_op identity_op
    immutable_constant_op cwise_op matmul_op reduction_ops mfcc_op no_op pack_op sequence_ops
    relu_op reshape_op softmax_op tile_ops transpose_op
"""
_OP_LIBRARIES_BY_HAND = ("audio_ops", "math_ops", "array_ops", "no_op", "nn_ops")
BY_HAND = {
    *(KERNELS + name for name in _KERNELS_BY_HAND.split()),
    *(f"//tensorflow/core:{name}_op_lib" for name in _OP_LIBRARIES_BY_HAND),
    *("//tensorflow/contrib/rnn:lstm_ops_kernels", "//tensorflow/contrib/rnn:lstm_ops_op_lib"),
}


@pytest.fixture
def plan_of(tmp_path):
    return lambda *nodes, tf="2.14", **options: resolve(
        write_graph(tmp_path / "g", *nodes), tf=tf, **options
    )


def inserted(plan):
    return {(p.need.op, *p.need.types.values()) for p in plan.provisions if p.origin != "model"}


def test_every_deepspeech_graph_resolves_with_no_flags(shared):
    graphs = sorted(shared.glob("deepspeech/*/output_graph.*"))
    assert len(graphs) == 12
    for graph in graphs:
        code, document = run_json("ops-to-targets", graph)
        assert (code, document["unresolved"]) == (0, [])


def test_the_stock_graph_gives_deepspeechs_own_list_and_mfsc_adds_five(shared):
    mfcc, mfsc = (
        resolve(shared / f"deepspeech/896ac9d-{kind}/output_graph.pbmm", tf="1.14")
        for kind in ("mfcc", "mfsc")
    )
    # The session's own ops come with DeepSpeech's dep on the session.
    listed = {dep.label for dep in mfcc.deps if not {"_Arg", "_Send"} & set(dep.inserted)}
    assert listed == BY_HAND
    added = {
        KERNELS + n for n in ("gather_op", "pad_op", "split_op", "split_v_op", "strided_slice_op")
    }
    assert set(mfsc.labels) - set(mfcc.labels) == added
    assert [d.label for d in mfsc.deps if "RealDiv" in d.ops and d.role == "kernel"] == [
        KERNELS + "cwise_op"
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ctc_loss_v2", [("CTCLossV2", "device-mismatch")]),
        ("ctc_loss_public_api", []),
        ("maxpool3d_half", [("MaxPool3D", "type-mismatch")]),
        ("count_nonzero_sum_int64", []),
        ("dataset_numpy_function", [("PyFunc", "python-only")]),
    ],
)
def test_hard_cases(shared, name, expected):
    code, document = run_json("ops-to-targets", shared / f"hard-cases/{name}.pb")
    assert [(gap["op"], gap["kind"]) for gap in document["unresolved"]] == expected
    assert (code, document["tensorflow"]) == (1 if expected else 0, "2.14.1")


def test_public_models_resolve_but_for_tensorrt(shared):
    for model in json.loads((shared / "models/expected.json").read_text()):
        plan = resolve(shared / "models" / model["path"])
        assert {gap.need.op for gap in plan.gaps} == {"TRTEngineOp"} & set(model["ops"]), model[
            "path"
        ]


@given(data=st.data())
def test_the_lookup_finds_the_class_that_tensorflow_finds(tf, data):
    from tensorflow.python.util._pywrap_kernel_registry import TryFindKernelClass

    index = open_index("2.14")
    ops = [
        "Mul",
        "Sum",
        "GatherV2",
        "Cast",
        "MaxPool3D",
        "Assert",
        "Range",
        "Pack",
        "Bitcast",
        "Conv2D",
    ]
    for op in ops:
        op_def = index.op(op)
        types = {
            name: data.draw(st.sampled_from(attr.allowed or dtypes.BY_NUMBER[1:24]))
            for name, attr in op_def.attrs.items()
            if attr.kind == "type"
        }
        made = tf.compat.v1.NodeDef(name="n", op=op, device="/cpu:0")
        for name, dtype in types.items():
            made.attr[name].type = dtype
        theirs = TryFindKernelClass(made.SerializeToString()).decode()
        ours = [kernel.class_name for kernel in serving_kernels(Need(op, types), index, "CPU")]
        assert ours == ([theirs] if theirs else []), (op, types)


def test_all_gaps_come_in_one_run_with_a_node_and_advice(plan_of):
    plan = plan_of(
        node("pool", "MaxPool3D", T="DT_HALF"),
        node("loss", "CTCLossV2"),
        node("callback", "EagerPyFunc"),
        node("mine", "My>Op"),
        node("odd", "MatMul", T="DT_FLOAT", _kernel='s: "nonesuch"'),
    )
    said = {gap.need.examples[0].node: (gap.kind, gap.message + gap.advice) for gap in plan.gaps}
    for name, kind, words in (
        ("pool", "type-mismatch", "T in [DT_BFLOAT16, DT_FLOAT]"),
        ("loss", "device-mismatch", "Run it on GPU"),
        ("callback", "python-only", "Take the Python callback out"),
        ("mine", "missing-op-def", "link the custom op's library"),
        ("odd", "missing-kernel", "'nonesuch'"),
    ):
        assert said[name][0] == kind
        assert words in said[name][1]


def test_default_attributes_are_filled_in(plan_of):
    (total,) = (p for p in plan_of(node("s", "Sum", T="DT_FLOAT")).provisions if p.need.op == "Sum")
    assert total.need.types == {"T": "DT_FLOAT", "Tidx": "DT_INT32"}


def test_a_dtype_that_the_op_refuses_is_a_gap_though_its_kernel_takes_any(plan_of):
    assert [gap.kind for gap in plan_of(node("b", "Bitcast", T="DT_STRING")).gaps] == [
        "type-mismatch"
    ]


def test_constraints_on_other_attributes_count(plan_of):
    def gaps(layout):
        return plan_of(node("s", "SpaceToDepth", T="DT_FLOAT", data_format=f's: "{layout}"')).gaps

    assert not gaps("NHWC")
    assert "data_format='NCHW'" in gaps("NCHW")[0].message


def test_device_pins(plan_of):
    def devices(plan):
        return {p.device for p in plan.provisions if p.origin == "model" and p.certain}

    assert devices(plan_of(node("r", "Relu", T="DT_FLOAT"), device="gpu")) == {"GPU"}
    assert devices(plan_of(node("r", "Relu", T="DT_FLOAT", device="/cpu:0"), device="gpu")) == {
        "CPU"
    }
    assert devices(plan_of(node("m", "Mfcc"), device="gpu")) == {"CPU"}
    pinned = node("m", "Mfcc", device="/job:a/device:GPU:1")
    assert [gap.kind for gap in plan_of(pinned, device="gpu").gaps] == ["device-mismatch"]
    assert "allow_soft_placement" in plan_of(pinned).notes[0]


def test_private_targets_get_their_public_label(plan_of):
    assert KERNELS + "rnn_ops" in plan_of(node("l", "BlockLSTM", T="DT_FLOAT")).labels


def test_what_a_session_inserts(plan_of):
    constant = node("c", "Const", dtype="DT_FLOAT")
    always = {("NoOp",), ("_Arg",), ("_Retval",)}
    assert inserted(plan_of(constant)) == always
    folded = node("e", "Exp", "c", T="DT_FLOAT")
    assert inserted(plan_of(constant, folded)) == {*always, ("_Send",), ("_Recv",)}
    assert ("ImmutableConst",) in inserted(plan_of(constant, memmapped=True))
    assert {("_Send",), ("_HostRecv",)} <= inserted(plan_of(constant, device="gpu"))


def test_control_flow_is_lowered_when_it_asks_to_be(plan_of):
    lowered = plan_of(node("w", "While", T=["DT_INT64"], _lower_using_switch_merge="b: true"))
    assert {("Switch", "DT_INT64"), ("Enter", "DT_INT64"), ("LoopCond",)} <= inserted(lowered)
    assert KERNELS + "control_flow_ops" not in plan_of(node("w", "While", T=["DT_INT64"])).labels


def test_an_op_that_is_always_rewritten_needs_its_replacements(plan_of):
    plan = plan_of(node("a", "AccumulateNV2", T="DT_FLOAT"))
    assert not plan.gaps
    assert {("TemporaryVariable", "DT_FLOAT"), ("AssignAdd", "DT_FLOAT")} <= inserted(plan)


def test_the_best_bundled_version_is_chosen(tmp_path):
    def chosen(*parts):
        return resolve(write_graph(tmp_path / "g", *parts)).index.name

    assert chosen(node("a", "NoOp")) == "2.21"
    assert chosen(node("a", "NoOp"), "versions { producer: 134 }") == "1.15"
    assert chosen(node("a", "NoOp"), "versions { producer: 99999 }") == "2.21"
    assert chosen(node("a", "DisableCopyOnRead"), "versions { producer: 27 }") == "2.14"
    assert chosen(node("a", "GatherTree", T="DT_INT32")) == "1.15"


def test_the_targets_that_folding_would_remove(plan_of):
    assert KERNELS + "sequence_ops" in foldable_targets(resolve(EXAMPLES / "mfsc.pb"))
    random = node("r", "RandomUniform", "c", T="DT_INT32", dtype="DT_FLOAT")
    after = node("t", "Relu", "r", T="DT_FLOAT")
    assert foldable_targets(plan_of(node("c", "Const", dtype="DT_INT32"), random, after)) == []
