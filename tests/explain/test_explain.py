"""`resolver explain`."""

import html
import io
import json
import re
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from resolver.explain import explain_text
from resolver.explain.cleaning import BLOCK
from resolver.explain.symptoms import read_log
from tests.explain import texts
from tests.explain.texts import no_kernel
from tests.support import EXAMPLES, ROOT, node, run, run_json, write_graph

KERNELS = "//tensorflow/core/kernels:"


def prefixed(prefix):
    return lambda text: "".join(
        prefix.replace("#", str(number % 10)) + line
        for number, line in enumerate(text.splitlines(True))
    )


def wrapped(width):
    return lambda text: re.sub(f"(.{{{width}}})", "\\1\n", text)


PREFIXES = [
    str,
    prefixed("01-02 03:04:05.67#  1234  1240 E native  : "),
    prefixed("E/AndroidRuntime( 123#): "),
    prefixed("ERROR\t2021-01-01 00:00:0# +0000\tmaster-replica-0\t\t"),
    prefixed("2021-01-01T00:00:0#.123456789Z stderr F "),
    prefixed("serving_1  | "),
    prefixed("Jan  2 03:04:0# box speech[77]: "),
    prefixed("> "),
]
MARKS = [
    lambda text: re.sub(r"'([^'\n]*)'", "\u2018\\1\u2019", text),
    lambda text: re.sub(r'"([^"\n]*)"', "\u201c\\1\u201d", text),
    lambda text: text.replace("<no registered kernels>", ""),
    lambda text: re.sub(r"(OpKernel|DT_\w+|Op type)", "\x1b[1;31m\\1\x1b[0m", text),
    html.escape,
]
LINE_ENDS = st.one_of(
    st.just(str),
    st.just(lambda text: text.replace("\n", " ")),
    st.just(lambda text: text.replace("\n", "")),
    st.just(lambda text: text.replace("\n", "\r\n")),
    st.integers(40, 132).map(wrapped),
)
ESCAPES = [str, lambda text: json.dumps({"error": text}), lambda text: json.dumps(json.dumps(text))]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"]


def first(text):
    found = explain_text(text)
    return {"op": found[0].op, "types": found[0].types, "kind": found[0].kind} if found else None


@pytest.fixture(scope="module")
def reports(shared):
    known = json.loads((shared / "errors/expected.json").read_text())
    assert len(known) == 25
    return {
        name: ((shared / "errors" / name).read_text("utf-8"), answer if answer["op"] else None)
        for name, answer in known.items()
    }


def test_every_report_gives_its_finding(reports):
    for name, (text, answer) in reports.items():
        assert first(text) == answer, name


@settings(max_examples=120)
@given(
    marks=st.lists(st.sampled_from(MARKS), unique=True, max_size=3),
    layout=st.permutations(["prefix", "lines"]),
    prefix=st.sampled_from(PREFIXES),
    lines=LINE_ENDS,
    escape=st.sampled_from(ESCAPES),
    encoding=st.sampled_from(ENCODINGS),
)
def test_pasting_damage_changes_nothing(reports, marks, layout, prefix, lines, escape, encoding):
    for name, (text, answer) in reports.items():
        for damage in (
            *marks,
            *({"prefix": prefix, "lines": lines}[step] for step in layout),
            escape,
        ):
            text = damage(text)
        found = read_log(io.BytesIO(text.encode(encoding))).symptoms
        shown = [(each.op, each.types, each.kind.value) for each in found[:1]]
        kind = answer and answer["kind"].replace("python-only", "missing-op-def")
        assert shown == ([(answer["op"], answer["types"], kind)] if answer else []), (name, text)


@pytest.mark.parametrize(
    ("name", "cause", "words"),
    [
        ("realdiv-curly", "missing-kernel", [KERNELS + "cwise_op", "resolver check"]),
        (
            "maxpool3d-curly",
            "type-mismatch",
            ["No dep helps", "DT_BFLOAT16, DT_FLOAT", "XLA", "mixed_float16"],
        ),
        ("sum-gpu-int64", "type-mismatch", ["only on CPU", "DT_HALF, DT_INT32", "1.14, 1.15, 2.3"]),
        ("ctclossv2-metal", "device-mismatch", ["CUDA", "Metal", "on CPU"]),
        ("serving-pyfunc", "python-only", ["tf.numpy_function", "tf.py_func", "native library"]),
        ("rpi-switch-bool", "type-mismatch", ["Slim mobile builds"]),
        ("serving-json-tftext", "add-on-package", ["tensorflow-text", "In C", "Serving"]),
        (
            "deepspeech-attr-skew",
            "version-skew",
            ["identical_element_shapes", "newer than its runtime"],
        ),
        ("deepspeech-audiospectrogram", "missing-op-def", ["audio_ops_op_lib", "spectrogram_op"]),
        ("deepspeech-unknown-op", "unknown-op-warning", ["harmless", "dataset_ops_op_lib"]),
        ("ios-runtime-arg", "missing-kernel", ["runtime inserts", "function_ops"]),
        ("flex-cpp", "flex-missing", ["flex:delegate"]),
    ],
)
def test_cause_and_cure(reports, name, cause, words):
    finding = explain_text(reports[name + ".txt"][0])[0]
    assert finding.cause == cause
    assert [each for each in words if each not in finding.advice] == []


def test_errors_that_tensorflow_really_raises(tf):
    def raised(action):
        with pytest.raises(Exception, match=r"registered|device") as caught:
            action()
        return first(str(caught.value))

    def in_session(text):
        from google.protobuf import text_format

        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            tf.import_graph_def(text_format.Parse(text, tf.compat.v1.GraphDef()), name="")
            session.run("n")

    half = node("x", "Placeholder", dtype="DT_HALF") + node("n", "Cholesky", "x", T="DT_HALF")
    expected = {"op": "Cholesky", "types": {"T": "DT_HALF"}, "kind": "type-mismatch"}
    assert raised(lambda: in_session(half)) == expected
    assert raised(lambda: tf.linalg.cholesky(tf.eye(2, dtype=tf.half))) == expected
    assert raised(lambda: in_session(node("n", "Mine")))["kind"] == "missing-op-def"


def test_refusals_that_tensorflow_really_raises(tf):
    from tensorflow.python.eager import context, execute

    image, one = tf.ones([1, 2, 2, 2]), [1, 1, 1, 1]
    nchw = {"strides": one, "padding": "SAME", "data_format": "NCHW"}
    layout = "device-mismatch"
    actions = {
        ("MaxPool", layout): lambda: tf.raw_ops.MaxPool(input=image, ksize=one, **nchw),
        ("AvgPool", layout): tf.function(
            lambda: tf.raw_ops.AvgPool(value=image, ksize=one, **nchw)
        ),
        ("Conv2D", layout): tf.function(
            lambda: tf.raw_ops.Conv2D(input=image, filter=image, **nchw)
        ),
        ("DepthToSpace", layout): lambda: tf.nn.depth_to_space(image, 2, data_format="NCHW"),
        ("TopK", "removed-op"): tf.function(lambda: tf.raw_ops.TopK(input=image, k=1)),
        ("Mine", "missing-op-def"): lambda: execute.execute(b"Mine", 1, [], (), context.context()),
    }
    for expected, action in actions.items():
        with pytest.raises((tf.errors.OpError, NotImplementedError)) as caught:
            action()
        assert [(each.op, each.cause) for each in explain_text(str(caught.value))] == [expected]


def test_the_words_of_our_own_library_are_those_that_are_recognised():
    source = (ROOT / "native/c_api/error_advice.cc").read_text()
    assert texts.REDUCED.strip() in re.sub(r'"\s+"', "", source)


def test_a_node_pinned_to_a_device_without_its_kernel():
    text = (
        "Cannot assign a device for operation n: Could not satisfy explicit device specification "
        "'/device:GPU:0' because no supported kernel for GPU devices is available.\nOp: Mfcc\n"
        "Node attrs: dct_coefficient_count=13\nRegistered kernels:\n  device='CPU'\n"
    )
    (finding,) = explain_text(text)
    assert (finding.op, finding.device, finding.kind, finding.cause) == (
        "Mfcc",
        "GPU",
        *["device-mismatch"] * 2,
    )


def test_an_op_that_grappler_inserted():
    for text in (no_kernel("_FusedMatMul"), no_kernel("Square", name="ArithmeticOptimizer/x")):
        assert "Grappler inserted" in explain_text(text)[0].advice
    assert "Grappler" not in explain_text(no_kernel("Square"))[0].advice


def test_a_model_newer_than_the_runtime_that_the_log_names():
    (finding,) = explain_text(
        "TensorFlow: v1.15.0-24\nOp type not registered 'DisableCopyOnRead' in"
    )
    assert finding.cause == "version-skew"
    assert "came in TensorFlow 2.10." in finding.advice


@pytest.mark.parametrize("width", range(20, 60, 6))
def test_an_undefined_op_in_the_words_of_the_old_python_importer(width):
    text = wrapped(width)("ValueError: No op named DecodeBmp in defined operations.")
    (finding,) = explain_text(text)
    assert (finding.op, finding.kind) == ("DecodeBmp", "missing-op-def")


@pytest.mark.parametrize("name", ["swish_f32", "__inference_call_123"])
def test_a_lost_function_is_not_taken_for_a_custom_op(name):
    (finding,) = explain_text(f"Op type not registered '{name}' in binary")
    assert "name of a function" in finding.advice and "custom" not in finding.advice


def test_no_version_is_said_to_lack_an_attribute_of_an_op_that_is_not_named():
    (finding,) = explain_text("NodeDef mentions attr 'index_type' not in Op")
    assert finding.kind == "version-skew" and "No release" not in finding.advice
    (finding,) = explain_text("NodeDef mentions attr 'index_type' not in Op<name=Fill; signature")
    assert "came in TensorFlow 1.6." in finding.advice


def test_every_error_is_found_and_repeats_are_folded():
    found = explain_text((no_kernel("Pad") + "noise\n" + no_kernel("Log")) * 3)
    assert [(each.op, each.count) for each in found] == [("Pad", 3), ("Log", 3)]


@settings(max_examples=20)
@given(st.integers(-300, 10), st.sampled_from(["x" * 79 + "\n", "x "]))
def test_an_error_across_the_edge_of_a_block(offset, filler):
    noise = (filler * BLOCK)[: BLOCK + offset]
    text = noise + no_kernel("Mul", "T=DT_INT64", "device='CPU'; T in [DT_FLOAT]") + noise * 2
    (symptom,) = read_log(io.BytesIO(text.encode())).symptoms
    assert (symptom.op, symptom.kind, symptom.count) == ("Mul", "type-mismatch", 1)


def test_memory_does_not_grow_with_the_log():
    log = io.BytesIO(("Op type not registered 'A' " + "x" * 5000).encode() * 2000)
    tracemalloc.start()
    (symptom,) = read_log(log).symptoms
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (symptom.count, peak < 5 << 20) == (2000, True)


def test_the_command(tmp_path):
    code, document = run_json("explain", input=no_kernel("RealDiv"))
    (finding,) = document["findings"]
    assert (code, finding["device"], finding["targets"]) == (1, "CPU", [KERNELS + "cwise_op"])
    listed = run("explain", "--model", EXAMPLES / "mfsc.pb", input=no_kernel("RealDiv"))
    assert KERNELS + "pad_op" in listed.stdout
    unrelated = run("explain", write_graph(tmp_path / "log", "Segmentation fault"))
    assert (unrelated.returncode, "not recognised" in unrelated.stdout) == (0, True)
    assert run("explain", tmp_path / "absent").returncode == 2
