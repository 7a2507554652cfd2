"""`bazel run //:resolver`, and the rules in tools/defs.bzl, with a real Bazel."""

import os
import shutil
import sys

import pytest

from tests.support import EXAMPLES, ROOT, run

pytestmark = pytest.mark.slow

ENVIRONMENT = {**os.environ, "RESOLVER_PYTHON": sys.executable}
RULES = """
load("@resolver//tools:defs.bzl", "resolver_check_test", "resolver_header")

resolver_check_test(name = "covers", build = "client.txt", models = ["model.pb"], tf = "2.14")

resolver_header(name = "registration", models = ["model.pb"], tf = "2.14")

cc_test(name = "admits", srcs = ["admits.cc"], deps = [":registration"])
"""
ADMITS = """
#include "ops_to_register.h"
int main() { return !SHOULD_REGISTER_OP("Mfcc") || SHOULD_REGISTER_OP("Conv2D"); }
"""


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A copy, so that Bazel leaves no links in the real one, and so that it can be marked."""
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("native", "resolver", "templates", "tools", "examples"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("BUILD", "WORKSPACE", "MODULE.bazel", ".bazelignore"):
        shutil.copy(ROOT / name, folder)
    return folder


def test_bazel_run_takes_relative_paths_and_finds_its_data_in_runfiles(checkout, run_bazel):
    template = checkout / "templates" / "deps.bzl.j2"
    template.write_text("# from the runfiles\n" + template.read_text())
    bundled = checkout / "resolver" / "index" / "bundled"
    shutil.copy(bundled / "2.14.index.gz", bundled / "2.99.index.gz")
    arguments = ("ops-to-targets", "mfsc.pb", "--format", "starlark", "--tf")
    result = run_bazel(
        checkout / "examples", "run", "//:resolver", "--", *arguments, "2.99", env=ENVIRONMENT
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout == "# from the runfiles\n" + run(*arguments, "2.14", cwd=EXAMPLES).stdout


def test_a_python_without_the_dependencies_is_named(checkout, run_bazel):
    environment = {**ENVIRONMENT, "RESOLVER_PYTHON": "false"}
    result = run_bazel(checkout, "run", "//:resolver", "--", "--version", env=environment)
    assert (result.returncode, "lacks resolver's dependencies" in result.stderr) == (2, True)


def test_the_rules_follow_the_model(checkout, run_bazel, tmp_path):
    (tmp_path / "WORKSPACE").write_text(f'local_repository(name = "resolver", path = "{checkout}")')
    (tmp_path / "BUILD").write_text(RULES)
    (tmp_path / "admits.cc").write_text(ADMITS)
    shutil.copy(EXAMPLES / "native_client" / "BUILD", tmp_path / "client.txt")

    def outcome(model):
        shutil.copy(EXAMPLES / model, tmp_path / "model.pb")
        flags = ("--action_env=RESOLVER_PYTHON", "--test_output=errors", "--keep_going")
        return run_bazel(tmp_path, "test", *flags, "//:all", env=ENVIRONMENT)

    covered = outcome("mfcc.pb")
    assert covered.returncode == 0, covered.stdout + covered.stderr
    assert "2 tests pass" in covered.stdout
    stale = outcome("mfsc.pb")
    assert stale.returncode == 3
    assert "2 fail" in stale.stdout
    assert "//tensorflow/core/kernels:" in stale.stdout
