"""What release 0.1 documented, and what it wrote, still works.

release_0_1/ holds the Python examples of that release's manual, named after their pages, and the
manifest of a real `build --out`. Never edit them. tests/index/test_store.py opens its index.
"""

import hashlib
import json
import pkgutil
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

from resolver.builder import ownership
from resolver.builder.delivery import deliver
from tests.support import EXAMPLES, run

RELEASED = Path(__file__).with_name("release_0_1")
PUBLIC_API = {
    "resolver": "resolve Workload make_plan ResolverError InputError BuildError FindingError",
    "resolver.buildfile": "check_build make_patch",
    "resolver.explain": "explain_text",
    "resolver.fold": "fold",
    "resolver.header": "check_header registry_of render_header",
    "resolver.library": "ask_library check_library",
    "resolver.rebuild": "Options Listener build rebuild rehearse report.measure report.write_page",
    "resolver.reference.tracing": "trace",
}


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    """`run_example(page)` gives an example's variables. Its folder has the files that it names."""
    shutil.copy(EXAMPLES / "mfcc.pb", tmp_path / "output_graph.pb")
    shutil.copytree(EXAMPLES / "word_scores", tmp_path / "saved_model")
    shutil.copytree(EXAMPLES / "native_client", tmp_path / "native_client")
    monkeypatch.chdir(tmp_path)
    return lambda page: runpy.run_path(str(RELEASED / f"{page}.py.txt"), run_name="__main__")


@pytest.mark.parametrize("module", PUBLIC_API)
def test_each_public_name_imports_from_its_path(module):
    for name in PUBLIC_API[module].split():
        assert callable(pkgutil.resolve_name(f"{module}:{name}")), name


def test_the_example_that_checks_and_patches(run_example, deepspeech_library):
    Path("libdeepspeech.so").symlink_to(deepspeech_library("0.9.3"))
    Path("ops_to_register.h").write_text(run("header", "output_graph.pb", "--tf", "2.3").stdout)
    build = Path("native_client/BUILD")
    needed = "//tensorflow/core/kernels:mfcc_op"
    assert needed in build.read_text()
    lines = build.read_text().splitlines(keepends=True)
    build.write_text("".join(line for line in lines if needed not in line))

    example = run_example("commands")
    plan = example["plan"]
    assert needed in plan.labels and needed in build.read_text()
    assert not example["check_build"](plan, build).missing
    assert not example["check_header"](plan, "ops_to_register.h").missing


def test_the_example_that_traces(run_example, tf_python):
    np.savez("example.npz", words=np.array([b"good", b"awful"]))
    example = run_example("planning")
    assert example["traced"].labels and not example["traced"].gaps
    assert set(example["traced"].needs.op_names) >= {"LookupTableFindV2"}


@pytest.mark.slow
def test_the_example_that_builds(run_example, static_bench, monkeypatch):
    monkeypatch.setenv("RESOLVER_CACHE", str(static_bench.cache))
    result = run_example("libtensorflow")["result"]
    assert result.verified
    assert Path("dist/lib/libtensorflow.so").read_bytes() == result.library.read_bytes()


@pytest.mark.slow
def test_the_example_that_folds_rebuilds_and_reports(run_example, static_bench, monkeypatch):
    monkeypatch.setenv("RESOLVER_CACHE", str(static_bench.cache))
    result = run_example("smallest-library")["result"]
    assert result.verified
    assert Path("folded.pb").is_file()
    assert result.library.name in Path("size.html").read_text()


def test_every_file_of_its_out_folder_is_recognized(tmp_path):
    """Short texts stand in for the files, so the library's digest is that of its stand-in."""
    text = (RELEASED / "manifest.json").read_text()
    manifest = json.loads(text)
    text = text.replace(manifest["library"]["sha256"], hashlib.sha256(b"old").hexdigest())
    deliver(tmp_path, {**dict.fromkeys(manifest["files"], "old"), "manifest.json": text})
    assert ownership.unchanged_files(tmp_path) == {*manifest["files"], "manifest.json"}
    ownership.require_replaceable(tmp_path, dict.fromkeys(manifest["files"], "new"))
