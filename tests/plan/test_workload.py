"""--signature, --tags, --feed, --fetch and --keep: only what will be run counts."""

import pytest

from resolver import InputError, Workload, resolve
from resolver.check.header.registry import registry_of
from resolver.model import read_needs
from resolver.plan import Origin
from tests.support import function, node, run, run_json, write_graph

KERNELS = "//tensorflow/core/kernels:"
FLOAT = {"T": "DT_FLOAT"}
CLASSIFIER = (
    node("contents", "Placeholder", dtype="DT_STRING"),
    node("decode", "DecodeJpeg", "contents"),
    node("image", "Cast", "decode", SrcT="DT_UINT8", DstT="DT_FLOAT"),
    node("net/logits", "Relu", "image", **FLOAT),
    node("loss", "L2Loss", "net/logits", **FLOAT),
)


@pytest.fixture
def classifier(tmp_path):
    return write_graph(tmp_path / "classifier.pbtxt", *CLASSIFIER)


def running(path, **workload):
    needs = read_needs(path, workload=Workload(**workload))
    return {need.op for need in needs.items if not need.dormant}


def test_what_lies_before_a_feed_or_after_a_fetch_drops_out(classifier):
    assert running(classifier, feeds=("image:0",), fetches=("net/logits",)) == {"Relu"}
    assert running(classifier, feeds=("decode",)) == {"Cast", "Relu", "L2Loss"}
    assert running(classifier, feeds=("image",), fetches=("image:0",), keep=("decode",)) == {
        "Placeholder",
        "DecodeJpeg",
    }


def test_a_fed_node_still_runs_for_its_other_outputs_and_its_control_edges(tmp_path):
    nodes = (node("x", "Placeholder"), node("u", "Unique", "x", **FLOAT))
    for reference, runs in (("u", False), ("u:0", False), ("u:1", True), ("^u", True)):
        path = write_graph(tmp_path / "g", *nodes, node("y", "NoOp", reference))
        assert ("Unique" in running(path, feeds=("u",), fetches=("y",))) == runs, reference


def test_metadata_and_initializers_count_without_being_named(tmp_path):
    path = write_graph(
        tmp_path / "g",
        *CLASSIFIER,
        node("metadata_size", "Size", "contents", T="DT_STRING"),
        node("zeros", "ZerosLike", "image", **FLOAT),
        node("state/assign", "Assign", "zeros", "zeros", **FLOAT),
        node("initialize_state", "NoOp", "^state/assign"),
        node("vocabulary", "PartitionedCall", f='func { name: "fill" }'),
        function("fill", node("import", "LookupTableImportV2")),
    )
    ops = running(path, feeds=("image",), fetches=("net/logits",))
    assert {"Size", "Assign", "ZerosLike", "LookupTableImportV2"} <= ops
    assert "L2Loss" not in ops


def test_loading_keeps_definitions_but_no_kernels(classifier):
    plan = resolve(classifier, tf="2.14", workload=Workload(feeds=("image",), fetches=("loss",)))
    (decode,) = (p for p in plan.provisions if p.need.op == "DecodeJpeg")
    assert (decode.origin, decode.kernel, decode.certain) == (Origin.LOADING, None, True)
    assert decode.op_target in plan.labels
    assert not [label for label in plan.labels if "decode" in label]
    registry = registry_of(plan)
    assert "DecodeJpeg" in registry.ops
    assert not [name for name in registry.classes if "Decode" in name]
    assert "Cast, DecodeJpeg never run" in plan.notes[0]


def test_a_session_places_nodes_that_never_run_unless_told_to_prune_first(tf):
    """The reason for the note on `place_pruned_graph`. MaxPool3D has no kernel for half."""
    v1, config = tf.compat.v1, tf.compat.v1.ConfigProto()
    with tf.Graph().as_default():
        tf.nn.max_pool3d(v1.placeholder(tf.half, [1, 2, 2, 2, 1]), 1, 1, "SAME")
        one = tf.constant(1)
        with pytest.raises(tf.errors.InvalidArgumentError, match="No OpKernel"):
            v1.Session(config=config).run(one)
        config.graph_options.place_pruned_graph = True
        assert v1.Session(config=config).run(one) == 1


def test_an_op_that_never_runs_is_a_gap_only_if_loading_needs_its_definition(tmp_path):
    def gaps(*nodes):
        path = write_graph(tmp_path / "g", *CLASSIFIER, *nodes)
        plan = resolve(path, tf="2.14", workload=Workload(fetches=("loss",)))
        return [(gap.need.op, gap.kind) for gap in plan.gaps]

    assert gaps(node("p", "PyFunc"), node("m", "MaxPool3D", T="DT_HALF")) == []
    assert gaps(node("call", "f"), function("f", node("mine", "Mine"))) == []
    assert gaps(node("mine", "Mine")) == [("Mine", "missing-op-def")]


def test_a_signature_needs_loading_and_its_own_nodes(saved):
    served = running(saved, signatures=("serving_default",))
    assert {"RestoreV2", "LookupTableImportV2", "Relu"} <= served
    assert not served & {"StringToNumber", "SaveV2", "ResourceApplyAdam", "ApplyAdam", "ReluGrad"}
    # One signature's input is an inner tensor of the other.
    assert "StringToNumber" in running(saved, signatures=("serving_default", "parse"))
    assert "ReluGrad" in running(saved, signatures=("train",))


def test_the_metagraph_for_serving_counts_unless_tags_choose_another(saved):
    assert "Erf" not in running(saved)
    assert "Left out: serve,tpu." in read_needs(saved).notes[0]
    tagged = read_needs(saved, workload=Workload(tags=("tpu", "serve")))
    assert "Erf" in tagged.op_names
    assert (tagged.models[0].tags, tagged.notes) == (("serve", "tpu"), ())


def test_without_a_metagraph_for_serving_all_count(tf, saved, tmp_path):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    message = SavedModel.FromString((saved / "saved_model.pb").read_bytes())
    message.meta_graphs[0].meta_info_def.tags[:] = ["train"]
    (tmp_path / "saved_model.pb").write_bytes(message.SerializeToString())
    assert "Erf" in running(tmp_path)


def test_each_name_applies_to_the_models_that_have_it(saved, classifier, tmp_path):
    other = write_graph(tmp_path / "other", node("a", "Atan", **FLOAT))
    workload = Workload(signatures=("serving_default",), fetches=("image:0",))
    needs = read_needs([saved, classifier, other], workload=workload)
    assert [model.workload for model in needs.models] == [
        Workload(signatures=("serving_default",)),
        Workload(fetches=("image:0",)),
        Workload(),
    ]
    ops = {need.op for need in needs.items if not need.dormant}
    assert {"DecodeJpeg", "Atan"} <= ops
    assert "L2Loss" not in ops


@pytest.mark.parametrize(
    ("workload", "hint"),
    [
        (Workload(signatures=("serve",)), "parse, serving_default, train"),
        (Workload(tags=("tpu",)), "serve; serve,tpu"),
        (Workload(fetches=("logits:0",)), "'net/logits'"),
        (Workload(keep=("los",)), "'loss'"),
        (Workload(feeds=("image:x",)), "'image'"),
        (Workload(feeds=("numbers",)), "key for the tensor x:0"),
    ],
)
def test_a_wrong_name_gets_the_right_ones(saved, classifier, workload, hint):
    with pytest.raises(InputError, match="none has a") as error:
        read_needs([saved, classifier], workload=workload)
    assert hint in error.value.hint


def test_ops_lists_the_signatures(saved):
    assert "serving_default  numbers=x:0" in run("ops", saved).stdout
    (model,) = run_json("ops", saved)[1]["models"]
    assert model["tags"] == ["serve"]
    assert model["signatures"]["train"] == {
        "inputs": {"numbers": "x:0"},
        "outputs": {"y": "step:0"},
    }


def test_the_saving_that_a_flag_would_bring_is_announced(saved, classifier):
    whole = run("ops-to-targets", saved, "--format", "labels")
    served = run("ops-to-targets", saved, "--format", "labels", "--signature", "serving_default")
    (line,) = (line for line in whole.stderr.splitlines() if "would save" in line)
    promised = line.partition("--signature serving_default would save ")[2].rstrip(".").split(", ")
    dropped = set(whole.stdout.split()) - set(served.stdout.split())
    assert "training_ops" in promised
    assert {KERNELS + name for name in promised} <= dropped
    assert "would save" not in served.stderr
    assert "--feed and --fetch may save image." in run("header", classifier).stderr


@pytest.mark.parametrize(
    "command",
    [
        ("ops",),
        ("ops-to-targets",),
        ("why", "Relu"),
        ("header",),
        ("patch", "--build", "BUILD"),
        ("check", "--build", "BUILD"),
        ("rebuild", "--build", "BUILD"),
        ("fold", "-o", "folded.pb"),
        ("explain", "log", "--model"),
    ],
    ids=lambda command: command[0],
)
def test_every_command_takes_the_flags(command, classifier, tmp_path):
    rule = f'cc_library(name = "a", deps = ["{KERNELS}relu_op"])\n'
    (tmp_path / "BUILD").write_text(rule)
    (tmp_path / "log").write_text(
        "No OpKernel was registered to support Op 'Relu' with these attrs"
    )
    flags = (
        "--feed",
        "image",
        "--fetch",
        "loss",
        "--keep",
        "loss",
        "--tags",
        "a",
        "--signature",
        "b",
    )
    result = run(*command, classifier, *flags, cwd=tmp_path)
    assert result.returncode == 2
    assert "has no MetaGraph with exactly the tags a" in result.stderr


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([node("a", "Relu", "layer/BiasAdd:1")], "'layer/BiasAdd:1', which names no node"),
        ([node("a", "NoOp", "^gone")], "gone', which names no node"),
        ([node("a", "While", body='func { name: "f" }')], "calls the function 'f'"),
        ([node("a", "Case", branches='list { func { name: "f" } }')], "calls the function 'f'"),
        ([node("a", "f"), function("f", node("b", "Neg", "c:y:0"))], "of function 'f' reads"),
        ([node("a", "f"), function("f", node("b", "If", g='func { name: "g" }'))], "function 'g'"),
    ],
)
def test_a_graph_that_lacks_a_part_is_refused(tmp_path, nodes, cause):
    with pytest.raises(InputError, match=cause):
        read_needs(write_graph(tmp_path / "g", *nodes))


def test_damage_that_tensorflow_never_meets_is_tolerated(tmp_path):
    unused = function("f", node("b", "If", "c:y:0", g='func { name: "g" }'))
    gradient = node("a", "SymbolicGradient", f='func { name: "MatMul" }')
    assert running(write_graph(tmp_path / "g", gradient, unused)) == {"SymbolicGradient"}
