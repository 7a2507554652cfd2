"""Each cause, and the cure that suits each kind of runtime."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from resolver.explain import explain_text
from resolver.index.history.ops import known_ops
from tests.explain import texts as t
from tests.explain.cases import CASES, GPU_ONLY, NEW, ORPHAN
from tests.support import run, run_json


def summary(finding):
    return f"{finding.op or '-'} {finding.cause} {finding.runtime}"


@pytest.mark.parametrize("name", CASES)
def test_cause_and_cure(name):
    text, expected, *words = CASES[name]
    finding = explain_text(text)[0]
    assert summary(finding) == expected
    assert [each for each in words if each not in finding.advice] == [], finding.advice
    if finding.runtime.is_stock:
        assert not re.search(r"(?i)add //|deps", finding.advice)


@given(st.sampled_from(list(CASES)), st.integers(30, 100))
def test_wrapping_changes_no_cause(name, width):
    text, expected, *_ = CASES[name]
    assert summary(explain_text(re.sub(f"(.{{{width}}})", "\\1\n", text))[0]) == expected


@settings(max_examples=100)
@given(
    op=st.sampled_from(sorted(known_ops())) | st.sampled_from(["Mine", "GatherTree", "IO>A", "f"]),
    dtype=st.sampled_from(["", "T=DT_FLOAT", "T=DT_STRING, dtype=DT_INT8"]),
    listed=st.sampled_from(["", GPU_ONLY, "device='CPU'; T in [DT_HALF]"]),
    device=st.sampled_from(["CPU", "GPU", "DML", "XLA_GPU_JIT"]),
    runtime=st.sampled_from(["", t.PYTHON, t.JAVA, t.SERVING, t.ANDROID, t.MAKEFILE, t.BAZEL]),
)
def test_any_op_in_any_wording_gets_whole_sentences(op, dtype, listed, device, runtime):
    errors = (t.no_kernel(op, dtype, listed), t.undefined(op), t.not_on(device, op), t.flex(op))
    for error in (*errors, t.twice(op, device)):
        (finding,) = explain_text(error + runtime)
        assert finding.op == op
        assert re.fullmatch(r"\S+( \S+)+\.", finding.advice), finding.advice
        assert not re.search(r" [.,](?!so)|\[\]", finding.advice), finding.advice


def test_a_small_delegate_is_offered_unless_the_log_is_from_a_phone():
    def is_offered(runtime):
        advice = explain_text(t.flex("Erf") + runtime)[0].advice
        return "`resolver build model.tflite --as flex --out dist`" in advice

    assert list(map(is_offered, ["", t.PYTHON, t.BAZEL])) == [True] * 3
    assert list(map(is_offered, [t.ANDROID, t.FLUTTER])) == [False] * 2


def test_requires_is_suggested_only_if_some_release_has_the_attribute():
    def advice(text):
        return explain_text(text)[0].advice

    unknown = "NodeDef mentions attr '{}' not in Op<name=TensorArrayV3; signature=size:int32>"
    assert "resolver requires" in advice(unknown.format("identical_element_shapes"))
    assert "resolver requires" not in advice(unknown.format("from_a_fork"))


@pytest.mark.parametrize(("folder", "count"), [("errors-advice", 16), ("errors-new", 11)])
def test_public_reports_get_the_right_advice(shared, folder, count):
    known = json.loads((shared / folder / "expected.json").read_text())
    assert len(known) == count
    for name, answer in known.items():
        finding = explain_text((shared / folder / name).read_bytes())[0]
        said = " ".join([finding.advice, *finding.targets])
        assert (finding.op or None) == answer["op"], name
        assert finding.cause in answer.get("causes", [answer.get("cause")]), name
        assert [p for p in answer["mentions"] if not re.search(p, said, re.I)] == [], name
        assert [p for p in answer["never"] if re.search(p, said, re.I)] == [], name


@pytest.mark.parametrize("marked", ["'**Pad**'", "**'Pad'**", "'__Pad__'", "'`Pad`'", "*Pad*"])
def test_markdown_marks_change_nothing(marked):
    text = t.no_kernel("Pad")
    assert explain_text(text.replace("'Pad'", marked)) == explain_text(text)


@pytest.mark.parametrize(
    ("text", "last_needed"),
    [
        (t.no_kernel("MaxPool3D", "T=DT_HALF", "device='CPU'; T in [DT_FLOAT]"), "DT_HALF"),
        (t.no_kernel("CudnnRNN", kernels=GPU_ONLY), "CudnnRNN"),
        (t.undefined("NormalizeUTF8"), "NormalizeUTF8"),
        (t.METAL + t.not_on("'GPU'", "Qr"), "'GPU"),
        (t.uncompilable("XLA_CPU_JIT", "AsString"), "AsString"),
        (t.flex("Erf"), "Erf"),
    ],
)
def test_a_paste_may_end_anywhere(text, last_needed):
    whole = explain_text(text)[0]
    for end in range(text.index(last_needed) + len(last_needed), len(text)):
        finding = explain_text(text[:end])[0]
        assert (finding.op, finding.cause) == (whole.op, whole.cause), text[:end]


def test_a_name_that_the_paste_cuts_is_not_taken_for_a_custom_op():
    (finding,) = explain_text("Op type not registered 'DisableCo")
    assert (finding.op, "Paste the whole error" in finding.advice) == ("", True)


@pytest.mark.parametrize(
    "warning",
    [
        ORPHAN,
        "".join(ORPHAN.replace("Fact", f"Op{number}") for number in range(1200)),
        "NodeDef mentions attribute a which is not in the op definition: Op<name=Abs; signature\n",
        "E tensorflow/core/grappler/optimizers/meta_optimizer.cc:9] remapper failed: " + NEW,
    ],
    ids=["orphan", "many", "attribute", "grappler"],
)
def test_the_fatal_error_comes_before_warnings(warning):
    first, second, *_ = explain_text(warning + t.no_kernel("Pad"))
    assert (first.op, first.warning, second.warning) == ("Pad", False, True)


@pytest.mark.parametrize(
    "text",
    [
        "main.o: undefined reference to `cv::imread(std::string const&)'",
        "ImportError: /v/torch/lib/libc10.so: undefined symbol: _ZN3c105ErrorC1Ev",
        "undefined reference to `google::protobuf::Message::Clear()'",
        "KeyError: 'Softmax'",
        "Op with name dense_1 was not found",
        "Cast string to float is not supported",
        "MaxPoolingV2Op only supports NHWC or NCHW_VECT_C. Got: NCHW",
        "Could not find variable w. This could mean that [[{{node w/Read/ReadVariableOp}}]]",
        "./a.go:1:2: could not determine kind of name for C.sqlite3_open",
        "a.c:3:8: error: 'TF_FLOAT' undeclared (first use in this function)",
    ],
)
def test_an_error_that_is_not_understood_is_no_finding(text):
    assert explain_text(text) == []


def test_the_command_names_the_symbol_and_the_runtime():
    text = t.BAZEL + CASES["gnu"][0]
    code, document = run_json("explain", input=text)
    (finding,) = document["findings"]
    assert (code, finding["symbol"], finding["runtime"]) == (1, "tensorflow::ConcatCPU", "bazel")
    assert run("explain", input=text).stdout.startswith("tensorflow::ConcatCPU: link-error")
