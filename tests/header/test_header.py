"""`resolver header`, as g++ reads it, beside TensorFlow's own tool."""

import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from resolver import resolve
from resolver.check.header.registry import Registry, registry_of, render_header
from resolver.host.quoting import string_literal
from resolver.model import read_needs
from resolver.plan.selection import open_index
from tests.support import EXAMPLES, function, node, run, write_graph

DIVIDE = "BinaryOp<CPUDevice, functor::div<float>>"


def confirm(header, ops=(), classes=(), refused_ops=(), refused_classes=(), more=""):
    """Have g++ evaluate the macros at compile time, as C++11."""
    claims = [
        f"static_assert({sign}SHOULD_REGISTER_{macro}({literal}), {literal});"
        for sign, macro, names in (
            ("", "OP", ops),
            ("", "OP_KERNEL", classes),
            ("!", "OP", refused_ops),
            ("!", "OP_KERNEL", refused_classes),
        )
        for literal in map(string_literal, names)
    ]
    command = ["g++", "-std=c++11", "-pedantic", "-Wall", "-Werror", "-fsyntax-only", "-xc++", "-"]
    source = "\n".join([header, *claims, more])
    result = subprocess.run(command, input=source, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[:3000]


def header(*arguments):
    result = run("header", "--tf", "2.14", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_it_admits_what_tensorflows_tool_admits_and_refuses_unused_dtypes(shared, tf):
    from tensorflow.python.tools.selective_registration_header_lib import get_ops_and_kernels

    listed = json.loads((shared / "models/expected.json").read_text())
    graphs = [shared / "models" / m["path"] for m in listed if m["format"].startswith("graphdef")]
    graphs += [*shared.glob("deepspeech/*/*.pb"), *shared.glob("hard-cases/*.pb")]
    index, compared = open_index("2.14"), 0
    for graph in graphs:
        needs = read_needs(graph)
        form = "textproto" if needs.models[0].format.endswith("text") else "rawproto"
        try:
            pairs = get_ops_and_kernels(form, [str(graph)], "")
        except (TypeError, ValueError, RuntimeError, tf.errors.OpError):
            continue
        plan = resolve(graph, tf=index)
        never = {need.op for need in needs.items if need.dormant == "other-device"}
        pairs = [
            (op, name) for op, name in pairs if op not in never | {g.need.op for g in plan.gaps}
        ]
        used = " ".join(str(need.types) for need in needs.items)
        unused = [] if "DT_DOUBLE" in used else ["BinaryOp<CPUDevice, functor::mul<double>>"]
        ours = render_header(registry_of(plan))
        confirm(ours, [op for op, _ in pairs], [n for _, n in pairs if n], ["Zeta"], unused)
        compared += 1
    assert compared >= 20


def test_it_covers_functions_and_what_the_runtime_inserts(tmp_path):
    model = write_graph(
        tmp_path / "g", node("a", "f"), function("f", node("d", "RealDiv", T="DT_FLOAT"))
    )
    confirm(
        header("--graphs", f"{model},{EXAMPLES / 'mfcc.pbmm'}", "--proto_fileformat", "textproto"),
        ["RealDiv", "_Arg", "_Retval", "NoOp", "_FusedMatMul", "ImmutableConst", "_Send"],
        [DIVIDE, DIVIDE.replace("<", "< "), "ArgOp", "RetvalOp", "SendOp"],
        ["Real", "RealDivX", ""],
        [DIVIDE.replace("float", "double")],
        'static_assert(!SHOULD_REGISTER_OP_GRADIENT, "");',
    )


def test_default_ops():
    model = EXAMPLES / "mfcc.pb"
    confirm(header(model, "--default_ops", ""), ["NoOp"], refused_ops=["_Send"])
    confirm(
        header("--default_ops", "all"),
        ["Any"],
        ["thing"],
        more='static_assert(SHOULD_REGISTER_OP_GRADIENT, "");',
    )
    confirm(header(model, f"--default_ops=RealDiv:{DIVIDE},A:B"), ["RealDiv", "A"], [DIVIDE, "B"])
    assert run("header", model, "--default_ops", "NoOp").returncode == 2


@pytest.mark.parametrize(
    "data",
    [
        json.dumps([["RealDiv", DIVIDE], ["Pad", None]]).encode(),
        json.dumps(["RealDiv", "Pad"], indent=1).replace("\n", "\r\n").encode("utf-8-sig"),
        "# café\r\nRealDiv\r\n\tPad".encode("utf-16"),
    ],
    ids=["pairs", "names", "lines"],
)
def test_ops_lists(tmp_path, data):
    (tmp_path / "ops").write_bytes(data)
    text = header("--graphs", tmp_path / "ops", "--proto_fileformat", "ops_list")
    confirm(text, ["RealDiv", "Pad", "_Arg"], [DIVIDE, "PadOp<CPUDevice, double, int32>"], ["Mul"])


def test_it_exits_1_rather_than_drop_an_op(tmp_path):
    model = write_graph(tmp_path / "g", node("a", "MaxPool3D", T="DT_HALF"))
    (tmp_path / "ops").write_text("NoSuchOp")
    for arguments in ([model], [tmp_path / "ops", "--proto_fileformat", "ops_list"]):
        result = run("header", *arguments, "-o", tmp_path / "out.h")
        assert (result.returncode, (tmp_path / "out.h").exists()) == (1, False)


def test_class_strings_come_from_the_tree_being_built(tmp_path):
    model = write_graph(tmp_path / "g", node("a", "MatMul", T="DT_FLOAT"))
    confirm(header(model), classes=["BatchMatMulOp<CPUDevice, float, float, float, true>"])
    confirm(
        run("header", model, "--tf", "1.15").stdout, classes=["MatMulOp<CPUDevice, float, false>"]
    )


def test_thousands_of_entries_hit_no_compiler_limit():
    index = open_index("2.14")
    classes = sorted({kernel.class_name for kernel in index.all_kernels()} | {"Long" * 400})
    assert len(classes) > 8000
    text = render_header(Registry(frozenset(index.op_names), frozenset(classes)))
    confirm(text, index.op_names[::20], [*classes[::40], "Long" * 400], ["Nope"], ["Nope"])


NAMES = st.sets(st.text('ab<> ?/"\\\n*é', min_size=1, max_size=6), max_size=12)


@settings(max_examples=15)
@given(NAMES, NAMES)
def test_any_text_stays_text_and_is_found_exactly(admitted, others):
    known = {name.replace(" ", "") for name in admitted}
    refused = [name for name in others if name.replace(" ", "") not in known]
    text = render_header(Registry(frozenset(admitted), frozenset(admitted)))
    confirm(text, admitted, admitted, refused, refused)
