"""A generated workspace builds and runs C++ on each release of Bazel, with no network."""

import subprocess

import pytest

from resolver.builder.compile import scaffold
from resolver.builder.products.client import macros
from resolver.builder.toolchain.compilers import system_compiler
from resolver.host.folders import synchronize

BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_binary")

genrule(name = "write", outs = ["number.c"], cmd = "echo 'int number = NUMBER;' >$@")

cc_library(
    name = "number",
    srcs = ["number.c"],
    local_defines = select({"@platforms//os:linux": ["NUMBER=42"]}),
)

cc_binary(name = "program", srcs = ["main.cc"], deps = [":number"])
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "release",
    [pytest.param("7.7.1", marks=pytest.mark.extended), "9.0.0"],
)
def test_the_workspace_builds(release, bazel_release, tmp_path):
    compiler, folder = system_compiler(), tmp_path / "workspace"
    files = {
        "client/BUILD": BUILD,
        "client/main.cc": 'extern "C" int number;\nint main() { return number; }\n',
        f"{scaffold.REPOSITORIES}/rules_cc/cc/BUILD": "",
        f"{scaffold.REPOSITORIES}/rules_cc/cc/defs.bzl": macros.bzl_file(["cc_binary"]),
    }
    synchronize(folder, scaffold.completed(files | macros.files(), compiler, compiler, "c++17"))
    flags = scaffold.flags(folder, tuple(map(int, release.split("."))), compiler.platform)
    startup = [bazel_release(release), "--batch", f"--output_user_root={tmp_path / 'out'}"]
    command = [*startup, "build", *flags, "--spawn_strategy=local", "//client:program"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert subprocess.run([folder / "bazel-bin/client/program"]).returncode == 42
