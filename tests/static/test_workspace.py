"""The static runtime as far as Bazel's analysis. test_build.py compiles it."""

import os
import re
import shutil
import subprocess

import pytest

import resolver
from resolver.builder.tf_2_14.core_package import static_package
from resolver.builder.tf_2_14.layout import EIGEN_DEFINES
from resolver.builder.toolchain import zig
from resolver.builder.toolchain.compilers import PACKAGE, system_compiler
from resolver.host.downloads import Fetcher
from resolver.host.folders import synchronize
from resolver.reference.wheel import find_wheel
from tests.rebuild.bench import copy_client, snapshot
from tests.support import EXAMPLES

COMMON = "tensorflow/core/common_runtime"
CALL = """
node { name: "flag" op: "Placeholder" attr { key: "dtype" value { type: DT_BOOL } } }
node {
  name: "choice" op: "StatelessIf" input: "flag"
  attr { key: "Tcond" value { type: DT_BOOL } }
  attr { key: "Tin" value { list {} } }
  attr { key: "Tout" value { list {} } }
  attr { key: "then_branch" value { func { name: "nothing" } } }
  attr { key: "else_branch" value { func { name: "nothing" } } }
}
library { function { signature { name: "nothing" } } }
"""


@pytest.fixture
def runtime_for(static_bench, monkeypatch):
    monkeypatch.setenv("RESOLVER_CACHE", str(static_bench.cache))
    include = find_wheel(None).include
    return lambda model: static_package(
        static_bench.tree,
        resolver.resolve([model], tf="2.14"),
        include,
        system_compiler(),
        Fetcher(),
    )


@pytest.mark.slow
def test_bazel_accepts_the_workspace_and_every_file_that_it_names_exists(
    static_bench, runtime_for, tmp_path
):
    build = copy_client(tmp_path)
    before = snapshot(tmp_path)
    models = [EXAMPLES / "mfsc.pbmm"]
    result = static_bench.rebuild(models, build, "--runtime", "static", flags=["--nobuild"])
    assert result.returncode == 0, result.stderr
    assert "analysis passed" in result.stdout
    assert snapshot(tmp_path) == before

    # Analysis does not look for source files.
    files = runtime_for(models[0]).files
    synchronize(package := tmp_path / "package", files)
    named = [
        word if "/" in word and word.startswith(("tree/", "batches/")) else f"tree/{word}"
        for word in (package / "BUILD").read_text().split('"')
        if word.endswith(".cc") and word.startswith(("tree/", "batches/", "tensorflow/"))
        if "*" not in word
    ]
    assert len(named) > 180
    assert [name for name in named if not (package / name).exists()] == []


@pytest.mark.parametrize(
    ("file", "libraries"),
    [
        ("kernels/cwise_op_log.cc", set()),
        ("kernels/regex_replace_op.cc", {"re2", "re2-tables"}),
        ("kernels/string_lower_op.cc", {"icu"}),
        ("kernels/image/decode_image_op.cc", {"libjpeg-turbo", "libpng", "zlib"}),
        ("lib/gif/gif_io.cc", {"giflib"}),
    ],
)
def test_a_library_is_compiled_only_for_a_kernel_that_includes_it(file, libraries, runtime_for):
    extras = runtime_for(EXAMPLES / "mfsc.pb").optional_libraries([f"tensorflow/core/{file}"])
    assert {e.label.rpartition("/")[2] for e in extras if "/third_party/" in e.label} == libraries


def test_the_core_is_the_same_for_every_model_and_only_functions_bring_passes(
    runtime_for, tmp_path
):
    (tmp_path / "call.pbtxt").write_text(CALL)
    speech, call = runtime_for(EXAMPLES / "mfsc.pb"), runtime_for(tmp_path / "call.pbtxt")
    for field in ("files", "flags", "copts", "provided", "include_dirs"):
        assert getattr(speech, field) == getattr(call, field)
    assert f"{COMMON}/lower_functional_ops.cc" in set(call.sources) - set(speech.sources)
    assert f"{COMMON}/direct_session.cc" in speech.provided
    assert not speech.provided & set(call.sources)
    assert [path for path in speech.provided if "/kernels/" in path or "/eager/" in path] == []
    assert not speech.companions


def test_a_machine_without_lld_gets_the_pinned_one(static_bench, monkeypatch, tmp_path):
    monkeypatch.setenv("RESOLVER_CACHE", str(static_bench.cache))
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in ("gcc", "g++", "as"):
        (tmp_path / name).symlink_to(shutil.which(name, path=os.defpath))
    compiler = zig.with_lld(system_compiler(), Fetcher())
    synchronize(tmp_path / "work" / PACKAGE, compiler.files)
    command = [
        *compiler.command,
        *compiler.link_flags,
        "-shared",
        "-Wl,--version",
        "-xc",
        os.devnull,
    ]
    assert "LLD" in subprocess.check_output(command, cwd=tmp_path / "work", text=True)


def test_a_tree_of_another_layout_is_refused(tmp_path):
    plan = resolver.resolve([EXAMPLES / "mfsc.pb"], tf="2.14")
    with pytest.raises(resolver.InputError, match="does not know the layout"):
        static_package(tmp_path, plan, tmp_path, system_compiler(), Fetcher())


def test_eigen_is_configured_as_tensorflows_convolutions_ask(tf_tree):
    build = (tf_tree / "tensorflow/tsl/framework/convolution/BUILD").read_text()
    for_power_pc = {"EIGEN_ALTIVEC_USE_CUSTOM_PACK=0"}
    asked = set(re.findall(r'"(EIGEN_\w+=\d+)"', build)) - for_power_pc
    assert asked and asked <= set(EIGEN_DEFINES)
