"""`resolver verify` and `check --library`, on a library that was built for other models."""

import shlex
import shutil
import subprocess
import zipfile

import numpy as np
import pytest

from tests.c_api import models
from tests.support import run

pytestmark = pytest.mark.slow

GRAPH = ("--feed", "x,flag", "--fetch", "y")


@pytest.fixture
def verify(static_bench):
    return lambda *arguments, **more: run(
        "verify", *arguments, env=static_bench.environment, **more
    )


@pytest.fixture(scope="module")
def retrained(tf, saved_models, tmp_path_factory):
    model = tf.saved_model.load(str(saved_models / "tf2"))
    model.factor.assign(-7.5)
    folder = tmp_path_factory.mktemp("retrained") / "model"
    tf.saved_model.save(model, str(folder), model.signatures)
    return folder


@pytest.fixture(scope="module")
def with_new_ops(tf, tmp_path_factory):
    def body(tf, x, flag):
        return tf.math.lgamma(x) * tf.math.digamma(x)

    path = tmp_path_factory.mktemp("new") / "new ops.pb"
    path.write_bytes(models.graph(tf, body))
    return path


def test_a_retrained_model_passes_and_the_folder_is_only_read(verify, library, retrained, tmp_path):
    dist = library.parents[1]
    before = {path: path.lstat().st_mtime_ns for path in dist.rglob("*")}
    np.savez(tmp_path / "inputs.npz", x=np.float32([1, 2]))
    flags = ("--signature", "serving_default", "--inputs", tmp_path / "inputs.npz")
    result = verify(retrained, *flags, "--library", dist)
    assert result.returncode == 0, result.stderr
    assert (
        "model: runs; 2 outputs are equal to Python TensorFlow 2.14.1's in 1 run" in result.stdout
    )
    assert {path: path.lstat().st_mtime_ns for path in dist.rglob("*")} == before


def test_a_node_that_never_runs_needs_no_kernel(library, tf, tmp_path):
    (graph := tmp_path / "pinned.pb").write_bytes(models.graph(tf, models.every_pin))
    for given in (library, shutil.copy(library, tmp_path)):
        result = run("check", graph, *GRAPH, "--library", given)
        assert (result.returncode, "may insert" in result.stderr) == (0, False), result
    assert "Erfc" in run("check", graph, "--library", library).stdout


def test_every_new_op_is_named_with_the_command_that_adds_it(verify, library, with_new_ops):
    result = verify(with_new_ops, *GRAPH, "--library", "dist", cwd=library.parents[2])
    assert (result.returncode, "Lgamma" in result.stdout, "Digamma" in result.stdout) == (1, 1, 1)
    assert shlex.split(result.stdout.rpartition("): ")[2]) == [
        *("resolver", "build", str(with_new_ops), "--feed", "x", "--feed", "flag", "--fetch", "y"),
        *("--platform", "linux-x86_64", "--out", "dist"),
    ]


def test_the_official_library_runs_them(verify, official, with_new_ops):
    result = verify(with_new_ops, *GRAPH, "--library", official)
    assert (result.returncode, ": runs; 1 output is" in result.stdout) == (0, True), result.stderr


def test_files_beside_a_library_are_not_taken_for_the_runners(
    verify, library, with_new_ops, tmp_path
):
    shutil.copy(library, tmp_path)
    for name in ("request", "runner", "model"):
        (tmp_path / name).write_text("mine")
    assert verify(with_new_ops, *GRAPH, "--library", tmp_path / library.name).returncode == 1
    assert {(tmp_path / name).read_text() for name in ("request", "runner", "model")} == {"mine"}


def test_what_is_no_libtensorflow_is_bad_input(verify, with_new_ops, tmp_path):
    (tmp_path / "a.c").write_text("int answer(void) { return 42; }")
    subprocess.run(["cc", "-shared", "a.c", "-o", "other.so"], cwd=tmp_path, check=True)
    (tmp_path / "empty").mkdir()
    zipfile.ZipFile(tmp_path / "a.whl", "w").close()
    for name, said in (
        ("other.so", "does not have TensorFlow's C API"),
        ("a.c", "not a shared library"),
        ("a.whl", "not a wheel with exactly one library"),
        ("empty", "has no libtensorflow"),
        ("absent.so", "No such file"),
    ):
        result = verify(with_new_ops, "--library", tmp_path / name)
        assert (result.returncode, said in result.stderr) == (2, True), result.stderr


def test_the_manifest_claims_only_kernels_that_the_library_registers(library):
    from resolver.check.library.manifest import manifest_of
    from resolver.library import ask_library

    def kernels(index):
        return {
            (each.op, each.device, str(sorted((k, sorted(v)) for k, v in each.constraints.items())))
            for each in index.all_kernels()
        }

    claimed = kernels(manifest_of(library).registry())
    assert len(claimed) > 20
    assert claimed - kernels(ask_library(library)) == set()
