"""Patched workspaces, analysed by real Bazel against the 2.14.1 tree's own BUILD files."""

import difflib
import shutil
import subprocess
from collections import Counter

import pytest

from resolver import resolve
from resolver.buildfile import check_build, make_patch
from resolver.plan.selection import open_index
from tests import offline_bazel
from tests.offline_tree import offline_tree
from tests.support import EXAMPLES, node, write_graph

pytestmark = pytest.mark.slow

LIBRARY = "//native_client:libdeepspeech.so"
SLIM_CWISE = "//tensorflow/core/kernels:cwise_op_resolver_slim"


@pytest.fixture(scope="module")
def workspace(tf_tree, tmp_path_factory):
    return offline_tree(tf_tree, tmp_path_factory.mktemp("patched") / "tensorflow")


@pytest.fixture(scope="module")
def ask(bazel, workspace):
    """Bazel in the workspace, unable to download."""
    startup = [bazel, f"--output_user_root={workspace.parent / 'out'}", "--nohome_rc"]

    def run(command, *arguments):
        flags = (*offline_bazel.FLAGS, "--compilation_mode=opt", "--config=monolithic")
        line = [*startup, command, *flags, *arguments]
        result = subprocess.run(line, cwd=workspace, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr[-3000:]
        return result.stdout

    yield run
    subprocess.run([*startup, "shutdown"], cwd=workspace, capture_output=True)


@pytest.fixture
def build(workspace):
    shutil.copytree(EXAMPLES / "native_client", workspace / "native_client", dirs_exist_ok=True)
    return workspace / "native_client/BUILD"


@pytest.fixture
def plan(tmp_path):
    """The MFSC example, and ops whose own targets are private."""
    private = (node("a", "ResizeBilinear", T="DT_FLOAT"), node("b", "SpaceToDepth", T="DT_FLOAT"))
    return resolve([EXAMPLES / "mfsc.pb", write_graph(tmp_path / "g", *private)], tf="2.14")


def analysed(ask):
    """The labels that the library links, once Bazel has accepted it."""
    ask("build", "--nobuild", LIBRARY)
    lines = ask("cquery", "--notool_deps", f"deps({LIBRARY})").splitlines()
    return {line.split()[0].removeprefix("@") for line in lines}


def files_of(labels):
    return {label[2:].replace(":", "/") for label in labels}


def reformatted(buildifier, data):
    """The lines that buildifier would add or remove. Some of TensorFlow's own files have a few."""
    result = subprocess.run(
        [buildifier, "-type=build"], input=data, capture_output=True, check=True
    )
    diff = difflib.unified_diff(data.decode().splitlines(), result.stdout.decode().splitlines())
    return [line for line in diff if line.startswith(("+", "-"))][2:]


def test_a_plain_patch_analyses_and_links_what_the_index_says(ask, build, plan):
    make_patch(plan, build).write()
    linked = files_of(analysed(ask))
    index = open_index("2.14")
    deps = [*plan.labels, "//tensorflow/core:core_cpu", "//tensorflow/core:direct_session"]
    promised = {s for target in index.closure(deps) for s in target.srcs if index.registers(s)}
    assert {p.kernel.source for p in plan.provisions} <= promised <= linked


def test_a_slim_patch_analyses_and_registers_nothing_twice(ask, workspace, build, plan, buildifier):
    patch = make_patch(plan, build, slim=True)
    subprocess.run(["git", "apply"], input=patch.diff(workspace), cwd=workspace, check=True)
    assert make_patch(plan, build, slim=True).files == ()
    assert check_build(plan, build).missing == ()
    labels = analysed(ask)
    assert SLIM_CWISE in labels
    assert "//tensorflow/core/kernels/image:image" not in labels
    assert {p.kernel.source for p in plan.provisions} <= files_of(labels)
    assert "tensorflow/core/kernels/cwise_op_zeta.cc" not in files_of(labels)
    libraries = Counter(label.removesuffix("_resolver_slim") for label in labels)
    assert [label for label, count in libraries.items() if count > 1] == []
    for change in patch.files:
        before, after = (reformatted(buildifier, data) for data in (change.before, change.after))
        assert after == before, change.path


def test_a_slim_target_grows_with_the_model_and_gives_way_to_the_whole(
    workspace, build, plan, tmp_path
):
    make_patch(plan, build, slim=True).write()
    more = resolve(write_graph(tmp_path / "more", node("a", "Atan", T="DT_FLOAT")), tf="2.14")
    assert make_patch(more, build).removed == (SLIM_CWISE,)
    make_patch(more, build, slim=True).write()
    kernels = (workspace / "tensorflow/core/kernels/BUILD").read_text()
    rule = kernels.partition('name = "cwise_op_resolver_slim"')[2].partition("\n)")[0]
    assert '"cwise_op_atan.cc"' in rule
    assert '"cwise_op_div.cc"' in rule
    assert check_build(plan, build).missing == check_build(more, build).missing == ()
