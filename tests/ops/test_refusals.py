"""What is said, before anything is compiled, about ops that TensorFlow's tree has no kernel for."""

import pytest

from tests.rebuild.bench import copy_client
from tests.support import EXAMPLES, node, run, run_json, write_graph

_XLA = "//tensorflow/compiler/jit:xla_cpu_jit"
_CUSTOM = EXAMPLES / "custom_op/model.pbtxt"


@pytest.fixture
def refusal(tmp_path):
    """The message of `build` or `rebuild`, with an empty cache that must stay without a build."""

    def refuse(command, code, *arguments):
        where = ("--build", copy_client(tmp_path), "--tf", "2.14") if command == "rebuild" else ()
        cache = tmp_path / "cache"
        words = (command, *arguments, *where, "--offline", "--out", tmp_path / "dist")
        result = run(*words, env={"RESOLVER_CACHE": str(cache)})
        assert result.returncode == code, result.stderr
        assert not (cache / "workspaces").exists()
        return " ".join(result.stderr.split())

    return refuse


def _graph_with(folder, op):
    return write_graph(folder / "model.pbtxt", node("y", op, T="DT_FLOAT", Tindices="DT_INT32"))


@pytest.mark.parametrize("command", ["build", "rebuild"])
@pytest.mark.parametrize(
    ("op", "advice"),
    [
        ("XlaCallModule", "native_serialization=False and enable_xla=False"),
        ("XlaGather", "only by compiling it with XLA"),
        ("RunningMax", "Give --op-source each C++ file"),
        ("WordpieceTokenizeWithOffsets", "--op-library tensorflow_text/python/ops/_wordpiece"),
    ],
)
def test_an_op_without_a_kernel_is_refused_with_the_way_out(refusal, tmp_path, command, op, advice):
    message = refusal(command, 1, _graph_with(tmp_path, op))
    assert op in message
    assert advice in message
    assert "TF_LoadLibrary" not in message


@pytest.mark.parametrize(
    ("flag", "name", "cause"),
    [
        ("--op-source", "absent.cc", "cannot read it"),
        ("--op-source", "op.so", "--op-library"),
        ("--op-source", "op.h", "a header alone"),
        ("--op-library", "absent.so", "cannot read it"),
        ("--op-library", "op.cc", "not a shared library"),
    ],
)
def test_a_wrong_file_is_named(refusal, tmp_path, flag, name, cause):
    if not name.startswith("absent"):
        (tmp_path / name).write_text("// Text")
    message = refusal("build", 2, _CUSTOM, flag, tmp_path / name)
    assert name in message
    assert cause in message


def test_the_workspace_runtime_takes_no_sources(refusal):
    source = _CUSTOM.with_name("running_max_op.cc")
    message = refusal("rebuild", 2, _CUSTOM, "--op-source", source, "--runtime", "workspace")
    assert "--runtime static" in message


@pytest.mark.parametrize("release", ["1.15", "2.14", "2.21"])
def test_no_label_is_offered_for_an_op_that_needs_xla(tmp_path, release):
    model = _graph_with(tmp_path, "XlaDynamicUpdateSlice")
    code, document = run_json("ops-to-targets", model, "--tf", release)
    (gap,) = document["unresolved"]
    assert (code, gap["op"]) == (1, "XlaDynamicUpdateSlice")
    assert "`resolver build`" in str(gap)
    assert _XLA in str(gap)


def test_rebuild_adds_no_label_of_xla_to_a_client(tmp_path):
    model, build = _graph_with(tmp_path, "XlaDynamicUpdateSlice"), copy_client(tmp_path)
    result = run("rebuild", model, "--build", build, "--tf", "2.14", "--dry-run")
    assert result.returncode == 0, result.stderr
    assert "Would generate this workspace" in result.stdout
    assert "/compiler/" not in result.stdout
