"""What `rebuild` says before it builds anything."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest

from resolver.host.folders import synchronize
from tests.rebuild.bench import copy_client, snapshot
from tests.support import EXAMPLES, ROOT, run

MFSC = EXAMPLES / "mfsc.pb"


@pytest.fixture
def attempt(tmp_path, tf_tree, tf_python, bazel):
    build = copy_client(tmp_path / "project")
    before = snapshot(tmp_path / "project")

    def attempt(*more, model=MFSC, **environment):
        tools = ("--tf", "2.14", "--source", tf_tree, "--bazel", bazel)
        environment["RESOLVER_CACHE"] = str(tmp_path / "cache")
        return run("rebuild", model, "--build", build, *tools, *more, env=environment)

    yield attempt
    assert snapshot(tmp_path / "project") == before


def test_a_dry_run_prints_a_script_and_needs_no_bazel(attempt, tmp_path):
    flags = ["--remote_cache=http://127.0.0.1:1", "--copt=-DNAME=a b", "-j", "3"]
    result = attempt("--dry-run", "--bazel", "absent", "--out", tmp_path / "out", "--", *flags)
    assert result.returncode == 0, result.stderr
    assert "#   + //tensorflow/core/kernels:" in result.stdout
    words = shlex.split(result.stdout.splitlines()[-1])
    assert words[0] == "absent"
    assert words[-6:-1] == [*flags, "//native_client:libdeepspeech.so"]
    assert not (tmp_path / "out").exists()
    assert not (tmp_path / "cache" / "workspaces").exists()


@pytest.mark.parametrize(
    ("more", "environment", "code", "said"),
    [
        (["--bazel", "absent"], {}, 3, "leave it out"),
        (["--bazel", "true"], {}, 3, "asked for Bazel's version"),
        ([], {"CC": "absent"}, 3, "apt-get install g++"),
        (["--python", "absent"], {}, 2, "--python"),
        (["--python", "false"], {}, 2, "does not behave as Python does"),
        (["--source", EXAMPLES], {}, 2, "not a TensorFlow source tree"),
        (["--tf", "2.3", "--runtime", "workspace"], {}, 2, "the index describes 2.3"),
        (["--platform", "linux-mips"], {}, 2, "linux-aarch64"),
        (["--platform", "linux-armv7", "--runtime", "wheel"], {}, 2, "--runtime static"),
        (["--sysroot", "/"], {}, 2, "--cc"),
        (["--cc", "absent"], {}, 3, "--cc is absent"),
        (["--", "--cpu=aarch64"], {}, 2, "--platform"),
        (["--device", "gpu"], {}, 2, "--runtime workspace"),
        (["--runtime", "workspace"], {}, 2, "not inside a Bazel workspace"),
        (["--out", MFSC], {}, 2, "not a folder"),
        (["--max-size", "large"], {}, 2, "not a size"),
        (["--inputs", MFSC], {}, 2, "not an .npz file"),
    ],
)
def test_the_cause_and_the_next_step_are_named(more, environment, code, said, attempt):
    result = attempt(*more, **environment)
    assert (result.returncode, said in result.stderr) == (code, True), result.stderr


def test_an_op_that_no_kernel_serves_stops_it(attempt, tmp_path):
    model = tmp_path / "model.pbtxt"
    model.write_text('node { name: "x" op: "NoSuchOp" }')
    result = attempt(model=model)
    assert (result.returncode, "NoSuchOp is a custom op, and no source" in result.stderr) == (
        1,
        True,
    )


@pytest.mark.parametrize(
    ("path", "old", "new", "said"),
    [
        ("public/version.h", "PATCH_VERSION 1", "PATCH_VERSION 0", "no wheel of TensorFlow 2.14.0"),
        ("framework/op_kernel.h", "class OpKernel {", "class OpKernel { int x;", "op_kernel.h dif"),
    ],
)
def test_a_tree_that_is_not_the_wheels_is_compiled_itself(
    path, old, new, said, attempt, tf_tree, tmp_path
):
    path = "tensorflow/core/" + path
    changed = (tf_tree / path).read_text().replace(old, new)
    synchronize(tmp_path / "tree", {"tensorflow": tf_tree / "tensorflow", path: changed})
    refused = attempt("--source", tmp_path / "tree", "--runtime", "wheel")
    assert (refused.returncode, said in refused.stderr) == (2, True), refused.stderr
    assert "--runtime static" in refused.stderr
    chosen = attempt("--source", tmp_path / "tree", "--dry-run")
    assert "/workspaces/static-" in chosen.stdout


def test_a_tree_whose_wheel_never_existed_gives_way_to_the_pinned_core(attempt, tf_tree, tmp_path):
    path = "tensorflow/core/public/version.h"
    old = (tf_tree / path).read_text().replace("MAJOR_VERSION 2", "MAJOR_VERSION 1")
    synchronize(tmp_path / "tree", {path: old.replace("MINOR_VERSION 14", "MINOR_VERSION 13")})
    for runtime in ((), ("--runtime", "static")):
        result = attempt("--tf", "1.14", "--source", tmp_path / "tree", "--dry-run", *runtime)
        assert result.returncode == 0, result.stderr
        assert "tree is not compiled" in result.stderr
        assert "# Would fetch the source of TensorFlow 2.14.1" in result.stdout


def test_a_bazel_that_is_too_old_is_refused(attempt, tmp_path):
    script = tmp_path / "bazel"
    script.write_text("#!/bin/sh\necho bazel 5.4.0\n")
    script.chmod(0o755)
    result = attempt("--bazel", script)
    assert (result.returncode, "need 6 to 9" in result.stderr) == (3, True)


def test_a_read_only_folder_is_named_before_the_build(tf_tree, tf_python, bazel, tmp_path):
    build = copy_client(tmp_path)
    build.parent.chmod(0o555)
    # Root writes anywhere, unless it gives that power up.
    humble = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if humble and not shutil.which(humble[0]):
        pytest.skip("root cannot be kept out of a folder without setpriv")
    tools = ["--tf", "2.14", "--source", tf_tree, "--bazel", bazel]
    command = [*humble, sys.executable, "-m", "resolver", "rebuild", MFSC, "--build", build, *tools]
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    build.parent.chmod(0o755)
    assert (result.returncode, "is read-only" in result.stderr) == (2, True), result.stderr


def test_the_example_script_sets_up_its_own_tools(tf_tree, tf_python, tmp_path):
    command = [sys.executable, "-m", "tools.rebuild_example", MFSC, "--runtime", "wheel"]
    result = subprocess.run([*command, "--dry-run"], capture_output=True, text=True, cwd=ROOT)
    assert result.returncode == 0, result.stderr
    words = shlex.split(result.stdout.splitlines()[-1])
    assert os.access(words[0], os.X_OK)
    assert "//native_client:libdeepspeech.so" in words
