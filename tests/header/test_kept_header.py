"""`resolver check --header`, on TensorFlow's headers and on ours. g++ says what they admit."""

import json
import subprocess

import pytest

from resolver.check.header.registry import Registry, render_header
from resolver.check.header.review import read_header
from tests.in_process import run_here
from tests.support import EXAMPLES, node, write_graph

OPS = ("Const", "NoOp", "Pad", "Relu")
CLASSES = ("ConstantOp", "NoOp", "PadOp<CPUDevice, float, int32>", "ReluOp<CPUDevice, float>")
OLDEST = """
#ifndef OPS_TO_REGISTER
#define OPS_TO_REGISTER
constexpr inline bool ShouldRegisterOp(const char op[]) {
  return false
     || (strcmp(op, "Pad") == 0)
  ;
}
#define SHOULD_REGISTER_OP(op) ShouldRegisterOp(op)
const char kNecessaryOpKernelClasses[] = ","
"PadOp<CPUDevice, float>,"
;
#define SHOULD_REGISTER_OP_KERNEL(clz) (strstr(kNecessaryOpKernelClasses, "," clz ",") != nullptr)
#define SHOULD_REGISTER_OP_GRADIENT false
#endif
"""
EDITS = {
    "none": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "commented": lambda text: text.replace('"ConstantOp",', '/* "ConstantOp", */ "A",'),
    "line-comment": lambda text: text.replace('|| isequal(op, "Pad")', '// || isequal(op, "Pad")'),
    "no-comma": lambda text: text.replace('"ConstantOp",', '"Z", "ConstantOp"'),
    "out-of-order": lambda text: text.replace('"Const",', '"Zeta",'),
    "past-the-count": lambda text: text.replace('"Const",', '"Abs", "Const",'),
}


@pytest.fixture(scope="module")
def tool(tf):
    from tensorflow.python.tools import selective_registration_header_lib

    return selective_registration_header_lib


def check(tmp_path, text, model=EXAMPLES / "mfcc.pb"):
    (tmp_path / "ops.h").write_text(text)
    flags = ("--header", tmp_path / "ops.h", "--tf", "2.14", "--format", "json")
    return run_here("check", model, *flags)


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("author", ["tensorflow", "resolver"])
def test_a_header_is_read_as_the_compiler_reads_it(tool, tmp_path, author, edit):
    theirs = tool.get_header_from_ops_and_kernels(set(zip(OPS, CLASSES, strict=True)), False)
    ours = render_header(Registry(frozenset(OPS), frozenset(CLASSES)))
    path = tmp_path / "ops.h"
    path.write_text(EDITS[edit](theirs if author == "tensorflow" else ours) + "\n")
    header = read_header(path)
    claims = [
        f'static_assert(SHOULD_REGISTER_{macro}("{name}") == {int(table.admits(name))}, "{name}");'
        for macro, table, names in (("OP", header.ops, OPS), ("OP_KERNEL", header.classes, CLASSES))
        for name in (*names, "Zeta")
    ]
    command = ["g++", "-fsyntax-only", "-include", path, "-xc++", "-"]
    subprocess.run(command, input="\n".join(claims), text=True, check=True)


def test_the_oldest_form(tmp_path):
    (tmp_path / "ops.h").write_text(OLDEST)
    header = read_header(tmp_path / "ops.h")
    assert (header.ops.names, header.classes.names) == (("Pad",), ("PadOp<CPUDevice,float>",))


@pytest.mark.parametrize("author", ["tensorflow", "resolver"])
def test_a_header_passes_for_its_model_and_fails_for_another(tool, tmp_path, author):
    text = tool.get_header([str(EXAMPLES / "mfcc.pb")])
    if author == "resolver":
        text = run_here("header", EXAMPLES / "mfcc.pb", "--tf", "2.14").stdout
    assert check(tmp_path, text).returncode == 0
    other = write_graph(
        tmp_path / "g", node("a", "Relu", T="DT_HALF"), node("b", "Pad", T="DT_HALF")
    )
    found = [
        (m["op"], m["kind"]) for m in json.loads(check(tmp_path, text, other).stdout)["missing"]
    ]
    assert found == [("Pad", "missing-op-def"), ("Relu", "missing-kernel")]


def test_a_header_that_admits_everything_passes(tmp_path):
    assert check(tmp_path, render_header(None)).returncode == 0


@pytest.mark.parametrize(
    "text",
    [
        "",
        OLDEST.replace("|| (strcmp", "|| !(strcmp"),
        OLDEST.replace("const char kNec", "#ifdef SMALL\n#endif\nconst char kNec"),
    ],
    ids=["empty", "negated", "conditional"],
)
def test_a_header_whose_meaning_is_unsure_is_refused(tmp_path, text):
    result = check(tmp_path, text)
    assert (result.returncode, "cannot interpret this header" in result.stderr) == (2, True)


def test_the_help_names_the_folder_of_the_header_that_includes_it(tf_tree):
    (includer,) = (
        path
        for path in tf_tree.glob("tensorflow/core/framework/**/*.h")
        if '#include "ops_to_register.h"' in path.read_text(errors="replace")
    )
    folder = includer.parent.relative_to(tf_tree)
    assert f"2.14 and later   {folder}/\n" in run_here("header", "--help").stdout
