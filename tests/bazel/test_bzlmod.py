"""The rules in tools/defs.bzl, as a module of the newest Bazel."""

import os
import shutil
import subprocess
import sys

import pytest

from resolver.bazel.executable import find_bazel
from tests.bazel.modules import stub_modules
from tests.support import EXAMPLES, ROOT

pytestmark = pytest.mark.slow

RULES = """
load("@resolver//tools:defs.bzl", "resolver_check_test", "resolver_header")
load("@rules_cc//cc:defs.bzl", "cc_binary")

resolver_check_test(name = "covers", build = "client.txt", models = ["model.pb"], tf = "2.14")

resolver_header(name = "registration", models = ["model.pb"], tf = "2.14")

cc_binary(name = "admits", srcs = ["admits.cc"], deps = [":registration"])
"""
MODULE = """
bazel_dep(name = "rules_cc", version = "0.0.9")
bazel_dep(name = "resolver")
local_path_override(module_name = "resolver", path = "{}")
"""


def test_the_rules_follow_the_model(bazel_release, tmp_path):
    bazel, checkout, workspace = bazel_release("9.0.0"), tmp_path / "checkout", tmp_path / "own"
    for name in ("native", "resolver", "templates", "tools"):
        shutil.copytree(ROOT / name, checkout / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("BUILD", "MODULE.bazel"):
        shutil.copy(ROOT / name, checkout)
    workspace.mkdir()
    (workspace / "MODULE.bazel").write_text(MODULE.format(checkout))
    (workspace / "BUILD").write_text(RULES)
    (workspace / "admits.cc").write_text(
        '#include "ops_to_register.h"\nint main() { return !SHOULD_REGISTER_OP("Mfcc"); }\n'
    )
    shutil.copy(EXAMPLES / "native_client" / "BUILD", workspace / "client.txt")
    startup = [bazel, f"--output_user_root={tmp_path / 'out'}", "--nohome_rc"]
    options = {"cwd": workspace, "env": {**os.environ, "RESOLVER_PYTHON": sys.executable}}
    base = bazel.read_text().partition("--install_base=")[2].split()[0]
    flags = [
        *stub_modules(tmp_path / "modules", base),
        "--symlink_prefix=../links/",
        # The sandbox has a /tmp of its own, which would hide a checkout or a cache kept there.
        "--sandbox_add_mount_pair=/tmp",
        *("--repository_disable_download", f"--registry={(tmp_path / 'none').as_uri()}"),
        *(
            "--action_env=RESOLVER_PYTHON",
            "--host_action_env=RESOLVER_PYTHON",
            "--lockfile_mode=off",
        ),
    ]

    def outcome(model):
        shutil.copy(EXAMPLES / model, workspace / "model.pb")
        command = [*startup, "test", *flags, "--test_output=errors", "//:all"]
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert result.returncode in (0, 3), result.stderr
        admits = subprocess.run([tmp_path / "links/bin/admits"]).returncode == 0
        return result.returncode, admits, "//tensorflow/core/kernels:" in result.stdout

    try:
        assert find_bazel(bazel).version[0] == 9
        assert outcome("mfcc.pb") == (0, True, False)
        assert outcome("mfsc.pb") == (3, False, True)
    finally:
        subprocess.run([*startup, "shutdown"], capture_output=True, **options)
