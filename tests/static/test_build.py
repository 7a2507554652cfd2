"""Static builds with the machine's own GCC, which takes three times as long as the pinned Clang."""

import re
import subprocess
import sys

import pytest

from tests.rebuild.bench import copy_client, create_model
from tests.support import EXAMPLES, ROOT, run

pytestmark = pytest.mark.extended

SYSTEM = re.compile(r"lib(c|m|dl|pthread|rt|gcc_s|stdc\+\+|z)\.so\.\d+|ld-linux.*")


def build(bench, model, folder, *more):
    options = ("--runtime", "static", "--prune", "--tolerance", "1e-5", "--out", folder / "out")
    result = bench.rebuild([model], copy_client(folder), *options, *more)
    assert result.returncode == 0, result.stderr
    assert re.search(r": runs; [1-9]", result.stdout), result.stdout
    return result, folder / "out" / "libdeepspeech.so"


def elf(*arguments):
    return subprocess.check_output(["readelf", "--wide", *arguments], text=True)


def export_prefixes(library):
    exported = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return {line.split()[-1][:3] for line in exported.splitlines()}


def test_the_library_is_small_stripped_and_self_contained(static_bench, shared, tmp_path):
    model = shared / "deepspeech" / "v0.9.3-mfsc" / "output_graph.pb"
    page = tmp_path / "report.html"
    options = ("--memmapped", "--max-size", "3MB", "--report", page)
    result, library = build(static_bench, model, tmp_path, *options)

    assert library.stat().st_size <= 3_000_000
    assert {path.name for path in library.parent.glob("*.so*")} == {library.name}
    needed = re.findall(r"Shared library: \[(.*)\]", elf("--dynamic", library))
    assert needed and all(map(SYSTEM.fullmatch, needed))
    assert ".symtab" not in elf("--sections", library)
    assert export_prefixes(library) == {"DS_"}

    (tmp_path / "a.c").write_text("void DS_LastError(void); int main(void) { DS_LastError(); }")
    subprocess.run(["cc", "-fuse-ld=bfd", "a.c", library], cwd=tmp_path, check=True)

    loaded = create_model(library, model.with_suffix(".pbmm"))
    assert loaded.returncode == 0 and "unknown op" not in loaded.stderr
    assert run("check", model, "--library", library).returncode == 0
    assert run("check", EXAMPLES / "mfcc.pb", "--library", library).returncode == 1
    assert "The largest items:" in result.stdout
    assert "tensorflow/core/common_runtime/executor.cc" in page.read_text()


@pytest.fixture(scope="module")
def other_models(tmp_path_factory, tf_python):
    folder = tmp_path_factory.mktemp("models")
    script = ROOT / "tests" / "rebuild" / "make_models.py"
    subprocess.run([sys.executable, script, folder], check=True, capture_output=True)
    return folder


@pytest.mark.parametrize(
    "name",
    [
        "convolution.pb",
        "functions.pb",
        "lookup_table.pb",
        "strings.pb",
        "saved_model",
        "c_api_kernel.pb",
        "mutable_table.pb",
    ],
)
def test_other_models_build_and_match_tensorflow(static_bench, other_models, name, tmp_path):
    result, library = build(static_bench, other_models / name, tmp_path)
    assert "not computed" not in result.stderr
    assert export_prefixes(library) == {"DS_"}
