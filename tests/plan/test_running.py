"""Running a workload in TensorFlow: the record that a library must match, and --trace."""

import base64
import json

import pytest

from benchmarks.exactness import zoo_workload
from resolver import InputError, Workload, make_plan
from resolver.model import read_needs
from resolver.plan import Origin
from resolver.plan.selection import open_index
from resolver.reference.recording import reference
from resolver.reference.running import request_for
from resolver.reference.tracing import trace
from resolver.reference.wheel import find_python
from tests.support import run, run_json


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("RESOLVER_CACHE", str(tmp_path_factory.getbasetemp() / "running-cache"))


@pytest.fixture
def record(tf):
    """The recorder's answer. It runs in this process, which saves starting TensorFlow again."""
    from resolver.reference.worker import recorder

    def call(path, inputs=None, **workload):
        (model,) = read_needs(path, workload=Workload(**workload)).models
        return recorder.main(request_for(model, inputs))

    return call


def outline(steps):
    def names(tensors):
        return sorted(tensor["name"] for tensor in tensors)

    return [(names(s["feeds"]), names(s["fetches"]) + s["targets"], s["setup"]) for s in steps]


def test_a_reference_runs_only_the_chosen_metagraph_and_signature(saved, tf_python):
    (model,) = read_needs(saved, workload=Workload(("other",), ("serve", "tpu"))).models
    recorded = reference(model, find_python(tf_python), None)
    assert recorded.model.tags == ("serve", "tpu")
    assert [step["setup"] for step in recorded.steps][:3] == [True, True, False]
    assert outline(recorded.steps)[-1] == (["x:0"], ["Erf:0"], False)


def test_feeds_cut_the_recorded_run_and_initializers_are_setup(tf, record, tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph:
        image = tf.io.decode_jpeg(v1.placeholder(tf.string, [], "file"), 3, name="image")
        scale = v1.get_variable("scale", initializer=2.0)
        logits = tf.multiply(tf.cast(image, tf.float32), scale, name="logits")
        tf.nn.l2_loss(logits, name="loss")
        v1.global_variables_initializer()
    (path := tmp_path / "g.pb").write_bytes(graph.as_graph_def().SerializeToString())
    answer = record(path, feeds=("image",), fetches=("logits",))
    assert outline(answer["steps"])[:2] == [
        ([], ["init"], True),
        (["image:0"], ["logits:0"], False),
    ]


@pytest.mark.parametrize("key", ["numbers", "x", "x:0"])
def test_inputs_are_named_by_key_node_or_tensor(saved, record, tmp_path, key):
    import numpy

    numpy.savez(tmp_path / "in.npz", **{key: numpy.float32([3, 4]), "stray": 1})
    answer = record(saved, tmp_path / "in.npz", signatures=("serving_default",))
    (output,) = answer["steps"][-1]["fetches"]
    assert numpy.frombuffer(base64.b64decode(output["data"]), "f").tolist() == [3, 8]
    assert answer["input_files"] == {str(tmp_path / "in.npz"): {"unused": ["stray"], "error": ""}}


@pytest.mark.extended
def test_the_zoos_inputs_give_the_zoos_outputs(shared, record):
    import numpy

    for name, known in json.loads((shared / "zoo/expected.json").read_text()).items():
        workload = zoo_workload(known)._asdict()
        answer = record(
            shared / "zoo" / known["path"], shared / f"zoo/{name}/inputs.npz", **workload
        )
        assert not answer["skipped"], name
        assert list(answer["input_files"].values()) == [{"unused": [], "error": ""}], name
        outputs = numpy.load(shared / f"zoo/{name}/outputs.npz")
        for tensor in answer["steps"][-1]["fetches"]:
            wanted = outputs[known["fetches"][tensor["name"]]]
            assert tuple(tensor["shape"]) == wanted.shape, name
            if wanted.dtype.kind in "fi":
                found = numpy.frombuffer(base64.b64decode(tensor["data"]), wanted.dtype)
                numpy.testing.assert_allclose(found, wanted.ravel(), 1e-3, 1e-4, err_msg=name)


@pytest.fixture(scope="module")
def gradient(tf, tmp_path_factory):
    """The gradient of Sin, whose body, with its Cos, exists only at run time."""
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [2], "x")
        function = tf.compat.v1.NameAttrList(name="Sin")
        function.attr["T"].type = tf.float32.as_datatype_enum
        (slope,) = tf.raw_ops.SymbolicGradient(input=[x, x], Tout=[tf.float32], f=function)
        tf.cond(x[0] > 9, lambda: tf.math.erf(slope), lambda: slope, name="y")
    path = tmp_path_factory.mktemp("gradient") / "g.pb"
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return path


def test_a_trace_adds_to_the_plan_and_takes_nothing_away(gradient):
    needs, index = read_needs(gradient), open_index("2.14")
    predicted, traced = make_plan(needs, index), make_plan(trace(needs), index)
    assert "Cos" not in {p.need.op for p in predicted.provisions}
    assert "Cos" in {p.need.op for p in traced.provisions if p.origin is Origin.TRACED}
    assert all(p.kernel in [q.kernel for q in traced.provisions] for p in predicted.provisions)
    assert any("--trace" in note for note in predicted.notes)
    assert not traced.notes


def test_why_tells_traced_needs_from_predicted_ones(gradient):
    def told(op):
        chains = run_json("why", op, gradient, "--trace")[1]["chains"]
        return [(chain["origin"], chain["traced"]) for chain in chains]

    assert told("Cos") == [("traced", True)]
    assert told("Greater") == [("model", True)]
    assert "traced     TensorFlow instantiated it" in run("why", "Cos", gradient, "--trace").stdout


def test_a_trace_that_cannot_run_is_an_error(tf, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.debugging.check_numerics(tf.compat.v1.placeholder(tf.float32, []) / 0.0, "never")
    (path := tmp_path / "g.pb").write_bytes(graph.as_graph_def().SerializeToString())
    with pytest.raises(InputError, match="none of its outputs could be computed") as error:
        trace(read_needs(path))
    assert "--inputs" in error.value.hint


def test_inputs_without_a_trace_are_refused(gradient):
    result = run("ops-to-targets", gradient, "--inputs", "in.npz")
    assert (result.returncode, "Add --trace" in result.stderr) == (2, True)


def test_the_log_is_read_past_nested_attributes_and_raw_values(tf):
    from resolver.reference.worker.tracer import kernels_in

    lead = "I op_kernel.cc:1698] Instantiating kernel for node: "
    log = [
        lead + '{{node c}} = Const[dtype=DT_STRING, value=Tensor<values: ], T=DT_HALF, ">]()',
        lead + '{{node m}} = Map[T=[DT_INT32, ..., DT_BOOL], _kernel="a,]", f=g[U=DT_HALF]](c)',
        lead + 'old = Pool[data_format="NCHW", ksize=[1, 2], on=true](m)',
    ]
    assert [tuple(kernel.values()) for kernel in kernels_in(log)] == [
        ("Const", {"dtype": "DT_STRING"}, {}, "", "c"),
        ("Map", {"T": ["DT_INT32", "DT_BOOL"]}, {}, "a,]", "m"),
        ("Pool", {}, {"data_format": "NCHW", "on": True}, "", "old"),
    ]
