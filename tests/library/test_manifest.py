"""`check --library` on what this machine cannot load, with a manifest of the first release."""

import hashlib
import json

import pytest

from tests.in_process import run_here
from tests.support import EXAMPLES, ROOT, node, write_graph

MODEL = (EXAMPLES / "word_scores", "--signature", "serving_default")
ARCHIVE = b"!<arch>\n"


@pytest.fixture
def dist(tmp_path):
    """`dist(ops)`: an --out folder whose archive also has these ops."""

    def make(ops=(), **changes):
        manifest = json.loads((ROOT / "tests/install/release_0_1/manifest.json").read_text())
        manifest["sha256"] = {"lib/libtensorflow.a": hashlib.sha256(ARCHIVE).hexdigest()}
        manifest["ops"].update(ops)
        (tmp_path / "dist/lib").mkdir(parents=True, exist_ok=True)
        (tmp_path / "dist/lib/libtensorflow.a").write_bytes(ARCHIVE)
        (tmp_path / "dist/manifest.json").write_text(json.dumps(manifest | changes))
        return tmp_path / "dist"

    return make


def graph(folder, op, dtype, **attrs):
    given = node("x", "Placeholder", dtype=dtype)
    return write_graph(folder / "graph.pbtxt", given, node("y", op, "x", **attrs))


@pytest.mark.parametrize("name", ["", "lib", "lib/libtensorflow.a"])
def test_its_own_model_passes(name, dist):
    result = run_here("check", *MODEL, "--library", dist() / name)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_advice_repeats_the_flags_of_the_build(dist):
    platform = {"name": "linux-aarch64-musl", "march": "armv8.2-a"}
    folder = dist(platform=platform, flags={"eager": True, "select": "types", "as": ["static"]})
    result = run_here("check", MODEL[0], "--library", "dist", cwd=folder.parent)
    assert (result.returncode, "SaveV2" in result.stdout) == (1, True)
    assert "as its build did with --signature serving_default" in result.stdout
    assert result.stdout.endswith(
        "--platform linux-aarch64-musl --eager --as static --march armv8.2-a --out dist\n"
    )


@pytest.mark.parametrize(
    ("op", "dtype", "attrs", "code"),
    [
        ("Sqrt", "DT_FLOAT", {"T": "DT_FLOAT"}, 0),
        ("Sqrt", "DT_DOUBLE", {"T": "DT_DOUBLE"}, 1),
        ("Cast", "DT_FLOAT", {"SrcT": "DT_FLOAT", "DstT": "DT_INT32"}, 0),
        ("Cast", "DT_FLOAT", {"SrcT": "DT_FLOAT", "DstT": "DT_FLOAT"}, 0),
        ("Cast", "DT_INT32", {"SrcT": "DT_INT32", "DstT": "DT_FLOAT"}, 1),
        ("ZeroOut", "DT_INT32", {"T": "DT_INT32"}, 0),
        ("ZeroOut", "DT_FLOAT", {"T": "DT_FLOAT"}, 1),
    ],
)
def test_dtypes_count(op, dtype, attrs, code, dist, tmp_path):
    ops = {"Sqrt": ["T=DT_FLOAT"], "Cast": ["DstT=DT_INT32, SrcT=DT_FLOAT"]}
    folder = dist(ops | {"ZeroOut": ["T=DT_INT32"]})
    result = run_here("check", graph(tmp_path, op, dtype, **attrs), "--library", folder)
    assert result.returncode == code, result.stdout + result.stderr


def test_a_manifest_of_another_file_is_not_believed(dist):
    (library := dist() / "lib/libtensorflow.a").write_bytes(ARCHIVE + b"changed")
    result = run_here("check", *MODEL, "--library", library)
    assert (result.returncode, "does not describe this file" in result.stderr) == (2, True)


@pytest.mark.parametrize("text", ["", "[]", '{"name": "a web app"}', '{"format": 1, "library": 3}'])
def test_another_programs_manifest_is_not_believed(text, dist):
    ((folder := dist()) / "manifest.json").write_text(text)
    result = run_here("check", *MODEL, "--library", folder)
    assert (result.returncode, "a static archive" in result.stderr) == (2, True)
