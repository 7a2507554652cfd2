"""`setup`, `cache`, `example` and `--offline`, as far as they need no download."""

import subprocess
import sys

import pytest

from resolver import InputError
from resolver.builder.delivery import deliver
from resolver.host.cache import created, locked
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
        ("bazel-cache/cas/ab/abcd", 3000),
        ("workspaces/static-0123456789abcdef/output/b", 200),
        ("notes.txt", 9),
    ):
        (cache / path).parent.mkdir(parents=True, exist_ok=True)
        (cache / path).write_bytes(bytes(size))
    (link := cache / "workspaces/static-0123456789abcdef/tree").symlink_to(tmp_path / "tree")
    (cache / "workspaces/static-0123456789abcdef/output").chmod(0o555)
    sizes = {part["name"]: part["size"] for part in run_json("cache")[1]["parts"]}
    assert sizes == {
        "downloads": 0,
        "objects": 3000,
        "builds": 200 + link.lstat().st_size,
        "indexes": 0,
    }

    with locked(cache / "workspaces/static-0123456789abcdef/logs"):
        refused = run("cache", "clean")
    assert (refused.returncode, "a build is using it" in refused.stderr) == (2, True)
    assert run("cache", "clean", "objects").stdout.startswith("Freed 3.0 kB")
    assert (cache / "workspaces/static-0123456789abcdef/output/b").exists()
    assert run("cache", "clean").returncode == 0
    assert [path.name for path in cache.iterdir()] == ["notes.txt"]
    assert (tmp_path / "tree/theirs.cc").exists()
    assert run("cache", "cleen").returncode == 2


OURS = """provisioned/zig-0.17.1/.complete provisioned/system-linux-armhf.lock
    provisioned/bazel-6.5.0/half provisioned/bazel-6.5.0.lock third-party/re2_2022.tar.gz
    third-party/re2_2022.tar.gz.lock third-party/a-1.conda.part third-party/a-1.conda.lock
    static/tree-{0}/a static/tree-{0}.lock bazel-installs/{0}/.complete bazel-cache/ac/0f/{0}
    workspaces/own-{0}/logs/a bazel-root/install/{0}{0}/a references/{0}/.complete
    runners/{0}/.complete compile-times/static.json compile-times/static.json.lock
    libraries/wheel-{0}/a.so indexes/{0}0123-{0}4567.index.gz"""
THEIRS = """provisioned/tensorflow-2.14.1/edited.cc third-party/zlib-1.3.tar.gz third-party/lib/a.c
    third-party/yarn.lock static/style.css static/app-{0}/a.js bazel-installs/a bazel-cache/a
    workspaces/thesis/a.tex bazel-root/a references/paper.pdf references/{0}0/a runners/ci.sh
    compile-times/mine.json libraries/libmine.so example/a.py indexes/mine.index.gz"""


@pytest.mark.parametrize("shared_with", ["", THEIRS])
def test_cleaning_a_shared_folder_removes_all_of_ours_and_none_of_theirs(cache, shared_with):
    theirs = shared_with.format("0123456789abcdef").split()
    deliver(cache, dict.fromkeys(theirs, "mine"))
    before = set(cache.rglob("*"))
    assert run_json("cache")[1]["size"] == 0
    deliver(cache, dict.fromkeys(OURS.format("0123456789abcdef").split(), ""))
    assert run("cache", "clean").returncode == 0
    assert set(cache.rglob("*")) == before


def test_a_users_folder_is_not_emptied_to_make_room_for_a_download(cache):
    deliver(cache, {"provisioned/tensorflow-2.14.1/edited.cc": "mine"})
    for _ in range(2):
        with pytest.raises(InputError, match="did not make"):
            created(cache / "provisioned/tensorflow-2.14.1", lambda folder: None)
    assert (cache / "provisioned/tensorflow-2.14.1/edited.cc").exists()


def test_the_example_is_written_whole_and_over_nothing(tmp_path):
    assert run("example", tmp_path / "demo").returncode == 0
    assert (tmp_path / "demo/mfsc.pb").read_bytes() == (EXAMPLES / "mfsc.pb").read_bytes()
    (build := tmp_path / "demo/native_client/BUILD").write_text("edited")
    assert run("example", tmp_path / "demo").returncode == 2
    assert build.read_text() == "edited"
