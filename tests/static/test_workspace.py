"""The static runtime as far as Bazel's analysis. test_build.py compiles it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import resolver
from resolver.rebuild.runtimes.static import PACKAGES, static_runtime
from resolver.system.folders import synchronize
from resolver.tensorflow_tree.wheel import find_wheel
from tests.rebuild.bench import copy_client, snapshot
from tests.support import EXAMPLES, run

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
    return lambda model: static_runtime(
        static_bench.tree, resolver.resolve([model], tf="2.14"), include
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
        word
        for word in (package / "BUILD").read_text().split('"')
        if word.startswith(("tree/", "third_party/")) and not {"*", "%"} & set(word)
    ]
    assert len(named) > 250
    assert [name for name in named if not (package / name).exists()] == []


def test_the_core_takes_only_the_c_and_cpp_libraries_headers_from_the_system(runtime_for, tmp_path):
    synchronize(package := tmp_path / "package", runtime_for(EXAMPLES / "mfsc.pb").files)
    build = (package / "BUILD").read_text()

    def listed(name):
        return re.findall(r'"(.*?)"', re.search(rf"\b{name} = \[(.*?)\]", build, re.S)[1])

    sources = {*re.findall(r'"(tree/[^"*]*\.cc)"', build), *(p.name for p in package.glob("*.cc"))}
    flags = [f"-D{name}" for name in listed("defines")] + [f"-I{p}" for p in listed("includes")]
    # Without the system's folders, every header that the package lacks is listed by its bare name.
    rule = subprocess.run(
        ["g++", "-std=c++17", "-nostdinc", "-M", "-MG", "-I.", *flags, "-xc++", "-"],
        input="".join(f'#include "{source}"\n' for source in sorted(sources)),
        cwd=package,
        capture_output=True,
        text=True,
    ).stdout
    absent = {word for word in rule.split()[1:] if not (package / word).exists()} - {"\\"}
    generated = {
        proto.removesuffix("proto") + suffix
        for protos, suffix in (("PROTOS", "pb.h"), ("TEXT_PROTOS", "pb_text.h"))
        for proto in listed(protos)
    }
    assert {"vector", "tensorflow/core/framework/graph.pb.h"} <= absent
    system = re.compile(r"((sys|linux|asm|bits|netinet|arpa)/)?[\w.]+")
    assert [name for name in absent - generated if not system.fullmatch(name)] == []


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


def refusal(bench, folder, **environment):
    words = bench.arguments([EXAMPLES / "mfsc.pb"], copy_client(folder), "--runtime", "static")
    result = run(*words, env={"RESOLVER_CACHE": str(folder / "cache"), **environment})
    assert result.returncode == 3
    assert not (folder / "cache" / "workspaces").exists()
    return result.stderr


def test_missing_source_packages_are_named_before_the_build(static_bench, third_party, tmp_path):
    (folder := tmp_path / "cache" / third_party.name).mkdir(parents=True)
    for package in PACKAGES:
        if package.name not in ("protobuf", "re2"):
            (folder / package.archive).symlink_to(third_party / package.archive)
    message = refusal(static_bench, tmp_path)
    assert "source packages: protobuf, re2\n" in message
    assert "--tar-only protobuf re2`" in message and str(folder) in message


def test_a_damaged_archive_is_refused(static_bench, third_party, tmp_path):
    (folder := tmp_path / "cache" / third_party.name).mkdir(parents=True)
    for package in PACKAGES:
        (folder / package.archive).write_bytes(b"half a download")
    assert f"{PACKAGES[0].archive}: its SHA-256 is not" in refusal(static_bench, tmp_path)


def test_a_missing_linker_is_named_before_the_build(static_bench, tmp_path):
    (programs := tmp_path / "bin").mkdir()
    for name in ("gcc", "g++", "objcopy"):
        (programs / name).symlink_to(Path(shutil.which(name)).resolve())
    message = refusal(static_bench, tmp_path, PATH=os.fspath(programs))
    assert "`apt-get install lld" in message


def test_a_tree_of_another_layout_is_refused(tmp_path):
    plan = resolver.resolve([EXAMPLES / "mfsc.pb"], tf="2.14")
    with pytest.raises(resolver.InputError, match="does not know the layout"):
        static_runtime(tmp_path, plan, tmp_path)
