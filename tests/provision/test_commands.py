"""`setup`, `cache`, `example` and `--offline`, as far as they need no download."""

import subprocess
import sys

import pytest

from resolver.cache import locked
from tests.support import EXAMPLES, run, run_json


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RESOLVER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("command", ["rebuild", "build", "setup"])
def test_offline_one_message_lists_all_that_is_missing(command, cache, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    assert run("example", tmp_path / "demo").returncode == 0
    model = tmp_path / "demo/mfsc.pb"
    arguments = {
        "rebuild": [model, "--build", tmp_path / "demo/native_client", "--runtime", "static"],
        "build": [model, "--out", tmp_path / "out"],
        "setup": [],
    }[command]
    python = ("--python", tmp_path / "bare/bin/python")
    result = run(command, *arguments, *python, "--offline", env={"PATH": "/usr/bin:/bin"})
    assert (result.returncode, result.stderr.count("error:")) == (3, 1), result.stderr
    for thing in (
        "source of TensorFlow 2.14.1",
        "a Python with",
        "source of protobuf",
        "resolver setup",
    ):
        assert thing in result.stderr
    assert not cache.exists() or not list(cache.glob("provisioned/*"))


def test_the_cache_is_measured_and_freed_and_nothing_else_is_touched(cache, tmp_path):
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/theirs.cc").write_bytes(bytes(70))
    for path, size in (
        ("bazel-cache/cas/a", 3000),
        ("workspaces/w/output/b", 200),
        ("notes.txt", 9),
    ):
        (cache / path).parent.mkdir(parents=True, exist_ok=True)
        (cache / path).write_bytes(bytes(size))
    (link := cache / "workspaces/w/tree").symlink_to(tmp_path / "tree")
    (cache / "workspaces/w/output").chmod(0o555)
    sizes = {part["name"]: part["size"] for part in run_json("cache")[1]["parts"]}
    assert sizes == {
        "downloads": 0,
        "objects": 3000,
        "builds": 200 + link.lstat().st_size,
        "indexes": 0,
    }

    with locked(cache / "workspaces/w/logs"):
        refused = run("cache", "clean")
    assert (refused.returncode, "a build is using it" in refused.stderr) == (2, True)
    assert run("cache", "clean", "objects").stdout.startswith("Freed 3.0 kB")
    assert (cache / "workspaces/w/output/b").exists()
    assert run("cache", "clean").returncode == 0
    assert [path.name for path in cache.iterdir()] == ["notes.txt"]
    assert (tmp_path / "tree/theirs.cc").exists()
    assert run("cache", "cleen").returncode == 2


def test_the_example_is_written_whole_and_over_nothing(tmp_path):
    assert run("example", tmp_path / "demo").returncode == 0
    assert (tmp_path / "demo/mfsc.pb").read_bytes() == (EXAMPLES / "mfsc.pb").read_bytes()
    (build := tmp_path / "demo/native_client/BUILD").write_text("edited")
    assert run("example", tmp_path / "demo").returncode == 2
    assert build.read_text() == "edited"
