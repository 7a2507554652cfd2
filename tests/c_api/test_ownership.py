"""`build --out` replaces and removes only what an earlier build left as it is."""

import hashlib
import json
import os
import time

import pytest

from resolver import InputError
from resolver.builder import ownership
from resolver.builder.delivery import Link, deliver
from tests.support import EXAMPLES, run

FILES = {
    "lib/libtensorflow.so.2": "a library",
    "lib/libtensorflow.so": Link("libtensorflow.so.2"),
    "include/c_api.h": "a header",
    "models/old.pb": "a model",
}


@pytest.fixture(params=["with digests", "without digests"])
def out(request, tmp_path):
    """An earlier build's folder. The first release wrote no digest but the library's."""
    manifest = {
        "format": 1,
        "library": {"size": 9, "sha256": hashlib.sha256(b"a library").hexdigest()},
        "versions": {"resolver": "0.1.0"},
        "files": sorted(FILES),
    }
    if request.param == "with digests":
        manifest["sha256"] = {name: ownership.sha256(FILES[name]) for name in FILES}
    deliver(tmp_path, {**FILES, "manifest.json": json.dumps(manifest)})
    return tmp_path


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("manifest.json", '{"name": "a web app", "files": ["index.html"]}'),
        ("manifest.json", '{"format": 1, "versions": ["1.0"], "files": ["index.html"]}'),
        ("manifest.json", "[1, 2]"),
        ("manifest.json", "// not JSON"),
        ("lib/libtensorflow.so.2", "the official library"),
    ],
)
def test_another_programs_file_is_refused_before_anything_is_built(tmp_path, name, text):
    deliver(tmp_path / "out", {name: text, "index.html": "mine"})
    arguments = (EXAMPLES / "mfsc.pb", "--out", tmp_path / "out", "--offline")
    result = run("build", *arguments, env={"RESOLVER_CACHE": str(tmp_path / "empty")})
    assert (result.returncode, name in result.stderr) == (2, True), result.stderr
    assert (tmp_path / "out" / name).read_text() == text
    assert (tmp_path / "out/index.html").exists()


def test_an_earlier_builds_files_may_be_replaced(out):
    ownership.require_replaceable(out, dict.fromkeys(FILES, "newer"))
    assert ownership.unchanged_files(out) == {*FILES, "manifest.json"}


@pytest.mark.parametrize("name", [*FILES, "models/theirs.pb"])
def test_a_file_that_the_user_wrote_is_neither_replaced_nor_removed(out, name):
    (out / name).unlink(missing_ok=True)
    (out / name).write_text("mine")
    os.utime(out / name, (time.time() + 60,) * 2)
    assert name not in ownership.unchanged_files(out)
    with pytest.raises(InputError, match=name):
        ownership.require_replaceable(out, {name: "newer"})
    ownership.require_replaceable(out, {name: "mine"})
