"""`resolver check --build`."""

import shlex
import shutil
from pathlib import Path

import pytest

from tests.buildfile.workspace import BASE, library
from tests.support import EXAMPLES, ROOT, node, run, run_json, write_graph

HERE = Path(__file__).parent
KERNELS = "//tensorflow/core/kernels:"


@pytest.fixture
def build(tmp_path):
    return shutil.copytree(EXAMPLES / "native_client", tmp_path / "native client") / "BUILD"


def test_it_passes_then_fails_then_names_the_command_that_mends_it(build):
    assert (
        run("check", EXAMPLES / "mfcc.pb", EXAMPLES / "mfcc.pbmm", "--build", build).returncode == 0
    )
    failed = run("check", EXAMPLES / "mfsc.pb", "--build", build)
    assert failed.returncode == 1
    (cure,) = (line for line in failed.stdout.splitlines() if line.startswith("To mend it"))
    assert run(*shlex.split(cure.partition("run: resolver ")[2])).returncode == 0
    code, document = run_json("check", EXAMPLES / "mfsc.pb", "--build", build)
    assert (code, document["missing"], document["unused"]) == (0, [], [KERNELS + "mfcc_op"])


def test_everything_missing_is_listed_with_its_targets(build, tmp_path):
    model = write_graph(
        tmp_path / "g",
        node("a", "Pad", T="DT_FLOAT"),
        node("b", "AsString", T="DT_FLOAT"),
        node("c", "PyFunc"),
    )
    code, document = run_json("check", model, "--build", build)
    assert code == 1
    assert [(item["op"], item["kind"], item["targets"]) for item in document["missing"]] == [
        (
            "AsString",
            "missing-op-def",
            [KERNELS + "as_string_op", "//tensorflow/core:string_ops_op_lib"],
        ),
        ("Pad", "missing-kernel", [KERNELS + "pad_op"]),
        ("PyFunc", "python-only", []),
    ]
    assert document["missing"][1]["types"] == {"T": "DT_FLOAT", "Tpaddings": "DT_INT32"}


def test_what_grappler_only_may_insert_is_a_note(build, tmp_path):
    chain = (
        node("x", "Placeholder"),
        node("a", "Sin", "x", T="DT_FLOAT"),
        node("b", "Cos", "a", T="DT_FLOAT"),
    )
    result = run("check", write_graph(tmp_path / "g", *chain), "--build", build)
    assert result.returncode == 0
    assert "may insert _UnaryOpsComposition" in result.stderr


def test_deps_of_the_tflite_arm_do_not_count(tmp_path):
    arms = {":tflite": ["//tensorflow/core:all_kernels"], "//conditions:default": []}
    (tmp_path / "BUILD").write_text(f'cc_binary(name = "a.so", deps = select({arms}))')
    assert run("check", HERE / "model.pbtxt", "--build", tmp_path).returncode == 1


def test_a_custom_op_is_trusted_to_the_dep_that_names_it(tmp_path):
    (tmp_path / "BUILD").write_text('cc_binary(name = "a", deps = [\n"//my:ops",  # MyOp\n])')
    assert (
        run("check", write_graph(tmp_path / "g", node("a", "MyOp")), "--build", tmp_path).returncode
        == 0
    )


def test_github_annotations(build):
    arguments = ("check", EXAMPLES / "mfsc.pb", "--build", "native client/BUILD")
    result = run(*arguments, cwd=build.parent.parent, env={"GITHUB_ACTIONS": "true"})
    errors = [line for line in result.stdout.splitlines() if line.startswith("::error ")]
    assert any("Pad (" in line for line in errors)
    assert all(line.startswith("::error file=native client/BUILD,line=") for line in errors)
    assert "::" not in run(*arguments, cwd=build.parent.parent).stdout


def test_the_pre_commit_hook_runs_check(build):
    lines = (ROOT / ".pre-commit-hooks.yaml").read_text().splitlines()
    (entry,) = (line.split()[2:] for line in lines if line.startswith("  entry: resolver "))
    assert run(*entry, EXAMPLES / "mfsc.pb", "--build", build).returncode == 1


def test_it_needs_one_thing_to_check():
    assert run("check", EXAMPLES / "mfcc.pb").returncode == 2


@pytest.mark.parametrize(("op_library", "found"), [(', "c:math_ops_op_lib"', True), ("", False)])
def test_a_certain_insertion_is_missing_once_its_op_is_defined(client, op_library, found):
    nodes = [node("x", "Placeholder", dtype="DT_FLOAT"), node("a", "Relu", "x", T="DT_FLOAT")]
    nodes += [node("b", "Elu", "a", T="DT_FLOAT"), node("y", "Identity", "b", T="DT_FLOAT")]
    write_graph(client.root / "model.pbtxt", *nodes)
    deps = f'{BASE}, "k:identity_op", "k:relu_op"{op_library}'
    client.build(library(f"[{deps}]"))
    assert client.check()["found"] == ["_UnaryOpsComposition"] * found
    client.patch()
    assert client.check()["found"] == []


@pytest.mark.parametrize(
    ("name", "code"), [("xla_device_no_jit_rewrite_registration", 1), ("xla_cpu_jit", 0)]
)
def test_an_op_of_xla_needs_the_compiler_and_not_only_its_kernel(build, tmp_path, name, code):
    model = write_graph(
        tmp_path / "g", node("a", "XlaDynamicUpdateSlice", T="DT_FLOAT", Tindices="DT_INT32")
    )
    session = '"//tensorflow/core:direct_session",'
    dep = f'"//tensorflow/compiler/jit:{name}",'
    build.write_text(build.read_text().replace(session, session + dep))
    assert run("check", model, "--build", build, "--tf", "2.14").returncode == code
