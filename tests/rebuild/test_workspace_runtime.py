"""`--runtime workspace`: TensorFlow's real workspace up to analysis, and a tiny one to the end."""

import ctypes
import json
import re
import shlex
import shutil
import subprocess

import pytest

import resolver
from resolver.builder import entry_points, pipeline
from resolver.builder.delivery import applied
from resolver.host.folders import synchronize
from resolver.host.resources import native_files
from resolver.plan.selection import open_index
from resolver.rebuild import Listener, Options, rehearse
from tests import offline_bazel
from tests.offline_tree import offline_tree
from tests.rebuild.bench import Bench, copy_client, snapshot
from tests.support import EXAMPLES

MFCC, MFSC = EXAMPLES / "mfcc.pb", EXAMPLES / "mfsc.pb"
REGISTRATION = "tensorflow/core/framework/registration"
KERNELS = "tensorflow/core/kernels"


@pytest.fixture
def own(bazel, tmp_path):
    """A user's Bazel, which keeps its files in this test's folder, and cannot download."""
    cache, script = tmp_path / "cache", tmp_path / "bazel"
    startup = shlex.join([str(bazel), f"--output_user_root={cache}", "--nohome_rc"])
    script.write_text(f'#!/bin/sh\n[ "$1" = --version ] && exec {bazel} "$1"\nexec {startup} "$@"')
    script.chmod(0o755)
    made = Bench(cache, tmp_path / "tensorflow", script, offline_bazel.FLAGS)
    yield made
    subprocess.run([script, "shutdown"], cwd=made.tree, capture_output=True)


@pytest.mark.slow
def test_bazel_accepts_the_build_and_only_registering_files_get_flags(own, tf_tree, tmp_path):
    offline_tree(tf_tree, own.tree)
    build = copy_client(tmp_path / "DeepSpeech")
    (own.tree / "native_client").symlink_to(build.parent)
    watched = (build.parent, own.tree / REGISTRATION)
    before = [*map(snapshot, watched)]

    result = own.rebuild([MFSC], build, flags=["--nobuild"])
    assert result.returncode == 0, result.stderr
    assert [*map(snapshot, watched)] == before

    options = Options(source=own.tree, bazel=own.bazel, bazel_flags=own.flags)
    plan = resolver.resolve(MFSC, tf="2.14")
    client, (core,) = entry_points._client_and_cores(plan, build, options, Listener())
    request = entry_points._request(plan, client, core, options)
    workspace = core.workspace(pipeline._start(request, Listener()))
    executable, _, *flags, target = workspace.command()
    query = f'mnemonic("CppCompile", deps({target}))'
    with applied(workspace.edits):
        command = [executable, "aquery", *flags, "--output=jsonproto", "--noinclude_artifacts"]
        answer = subprocess.run([*command, query], cwd=own.tree, capture_output=True, check=True)
    compiled = {
        action["arguments"][action["arguments"].index("-c") + 1]: action["arguments"]
        for action in json.loads(answer.stdout)["actions"]
    }
    flagged = {source for source, words in compiled.items() if "-DSELECTIVE_REGISTRATION" in words}
    index = open_index("2.14")
    assert flagged == set(filter(index.registers, compiled))
    assert 100 < len(flagged) < len(compiled) / 3
    assert "-DRESOLVER_OPS=0.RealDiv." in compiled[f"{KERNELS}/cwise_op_div.cc"]
    assert not any("RESOLVER" in word for word in compiled[f"{KERNELS}/cwise_op_tan.cc"])


def test_a_new_model_changes_the_flags_of_few_files(tf_tree, tmp_path):
    build = tiny_workspace(tf_tree, tmp_path)
    flags = [
        set(rehearse(resolver.resolve(model, tf="2.14"), build, Options(source=tmp_path)).command)
        for model in (MFCC, MFSC)
    ]
    changed = " ".join(flag for flag in flags[0] ^ flags[1] if "RESOLVER_OPS" in flag)
    assert "cwise_op_log" in changed
    assert "mfcc_op" in changed
    assert "matmul_op" not in changed
    assert any("matmul_op" in flag and "RESOLVER_OPS" in flag for flag in flags[0] & flags[1])


def flags_for(source, command):
    """The compiler's flags that Bazel's command line has for one file."""
    flags = []
    for word in command:
        files, _, options = word.removeprefix("--per_file_copt=").partition("@")
        if options and re.search(files, source):
            flags += options.split(",")
    return flags


# How a kernel's op is selected up to TensorFlow 2.3: in a function that all files share.
OLD_OP_KERNEL_H = """
#include "ops_to_register.h"
namespace register_kernel {
inline const char* Name(const char* op) { return SHOULD_REGISTER_OP(op) ? op : "_no_register"; }
}
"""


def test_in_an_old_tree_each_file_registers_kernels_for_its_own_ops_alone(tf_tree, tmp_path):
    build = tiny_workspace(tf_tree, tmp_path)
    header = tmp_path / "tensorflow/core/framework/op_kernel.h"
    header.write_text(OLD_OP_KERNEL_H)
    header.with_name("ops_to_register.h").write_text(native_files("workspace")["ops_to_register.h"])
    command = rehearse(resolver.resolve(MFSC, tf="2.14"), build, Options(source=tmp_path)).command
    asked = {"div": ["RealDiv", "Div"], "log": ["Log", "RealDiv"]}
    for file, ops in asked.items():
        calls = "".join(f'puts(register_kernel::Name("{op}")), ' for op in ops)
        source = f'#include <stdio.h>\n#include "{header}"\nstatic int done = ({calls}0);\n'
        flags = flags_for(f"{KERNELS}/cwise_op_{file}.cc", command)
        compiler = ["g++", "-std=c++11", "-O0", *flags, "-c", "-xc++", "-", "-o", f"{file}.o"]
        subprocess.run(compiler, input=source, text=True, cwd=tmp_path, check=True)
    linker = ["g++", "div.o", "log.o", "-xc++", "-"]
    subprocess.run(linker, input=b"int main() {}", cwd=tmp_path, check=True)
    registered = subprocess.check_output(tmp_path / "a.out", text=True).split()
    assert registered == ["RealDiv", "_no_register", "Log", "_no_register"]


def tiny_workspace(tf_tree, folder):
    """TensorFlow's real registration header, and one file that reports what it would register."""
    files = {
        "WORKSPACE": "",
        "tensorflow/core/public/version.h": tf_tree / "tensorflow/core/public/version.h",
        f"{REGISTRATION}/registration.h": tf_tree / REGISTRATION / "registration.h",
        f"{REGISTRATION}/options.h": "#define TF_OPTION_REGISTRATION_V2() false\n",
        f"{REGISTRATION}/BUILD": 'cc_library(\n    name = "registration",\n    hdrs = [\n'
        '        "options.h",\n        "registration.h",\n    ],\n'
        '    visibility = ["//visibility:public"],\n)\n',
        f"{KERNELS}/cwise_op_log.cc": f'#include "{REGISTRATION}/registration.h"\n'
        'extern "C" int Registers(const char* op, const char* kernel) {\n'
        "  return SHOULD_REGISTER_OP(op) && SHOULD_REGISTER_OP_KERNEL(kernel);\n}\n",
        "native_client/BUILD": 'cc_binary(\n    name = "libdeepspeech.so",\n    linkshared = 1,\n'
        '    deps = [\n        "//tensorflow/core:direct_session",\n    ],\n)\n',
    }
    labels = [*resolver.resolve(MFSC, tf="2.14").labels, "//tensorflow/core:direct_session"]
    for label in labels:
        package, _, name = label[2:].partition(":")
        more = f'srcs = ["cwise_op_log.cc"], deps = ["//{REGISTRATION}"], alwayslink = 1'
        rule = f'cc_library(name = "{name}", {more if name == "cwise_op" else ""})\n'
        head = 'package(default_visibility = ["//visibility:public"])\n'
        files[f"{package}/BUILD"] = files.get(f"{package}/BUILD", head) + rule
    for name, content in offline_bazel.repositories().items():
        files |= {f"{name}/{path}": text for path, text in content.items()}
        files["WORKSPACE"] += f'local_repository(name = "{name}", path = "{name}")\n'
    synchronize(folder, files)
    return folder / "native_client" / "BUILD"


@pytest.mark.slow
def test_the_selection_reaches_a_sandboxed_compiler_and_a_failure_undoes_it(own, tf_tree, tmp_path):
    build = tiny_workspace(tf_tree, own.tree)
    folders = (own.tree / "tensorflow", build.parent)
    before = [*map(snapshot, folders)]
    failed = own.rebuild([MFSC], build, flags=["--copt=-fno-such-option"])
    assert failed.returncode == 3
    assert "-fno-such-option" in failed.stderr
    assert [*map(snapshot, folders)] == before
    assert own.is_quiet()

    # This library holds no TensorFlow, and the result must not pretend otherwise.
    refused = own.rebuild([MFSC], build, "--out", tmp_path / "out")
    assert (refused.returncode, "holds no TensorFlow" in refused.stderr) == (1, True), (
        refused.stderr
    )
    assert [*map(snapshot, folders)] == before
    assert not (tmp_path / "out").exists()

    result = own.rebuild([MFSC], build, "--out", tmp_path / "out", "--no-verify")
    assert result.returncode == 0, result.stderr
    assert "NOT VERIFIED" in result.stdout
    assert "cwise_op" in build.read_text()
    assert not (own.tree / "resolver_probe").exists()
    library = ctypes.CDLL(shutil.copy(tmp_path / "out" / "libdeepspeech.so", tmp_path / "copy.so"))
    assert library.Registers(b"Log", b"UnaryOp< CPUDevice, functor::log<float> >")
    assert not library.Registers(b"Log", b"UnaryOp<CPUDevice, functor::log<double>>")
    assert not library.Registers(b"Lo", b"UnaryOp<CPUDevice, functor::log<float>>")


def test_a_header_of_the_users_own_is_not_replaced(tf_tree, tmp_path):
    build = tiny_workspace(tf_tree, tmp_path)
    (tmp_path / REGISTRATION / "ops_to_register.h").write_text("// mine\n")
    with pytest.raises(resolver.InputError, match=r"ops_to_register.h: this is not the header"):
        rehearse(resolver.resolve(MFSC, tf="2.14"), build, Options(source=tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize("release", ["0.24.1", "0.26.1", "2.0.0"])
def test_an_old_bazel_accepts_the_command(release, bazel_release, tf_tree, tf_python, tmp_path):
    build = tiny_workspace(tf_tree, tree := tmp_path / "tensorflow")
    (script := tmp_path / "bazel").write_text(
        f'#!/bin/sh\ncase "$1" in --version) exec {bazel_release(release)} "$1" ;; esac\n'
        f'exec {bazel_release(release)} --output_user_root={tmp_path / "out"} --nohome_rc "$@"\n'
    )
    script.chmod(0o755)
    old = Bench(tmp_path / "cache", tree, script)
    try:
        result = old.rebuild([MFSC], build, "--no-verify", "--report", tmp_path / "size.html")
    finally:
        subprocess.run([script, "shutdown"], cwd=tree, capture_output=True)
    assert result.returncode == 0, result.stderr
    assert "from the workspace runtime" in result.stdout
    assert ctypes.CDLL(tree / "bazel-bin/native_client/libdeepspeech.so").Registers


def test_a_tree_that_demands_another_bazel_says_so_before_building(own, tf_tree, tf_python):
    build = tiny_workspace(tf_tree, own.tree)
    (own.tree / ".bazelversion").write_text("3.1.0\n")
    refused = own.rebuild([MFSC], build, "--runtime", "workspace")
    assert (refused.returncode, "demands Bazel 3.1.0 to 3.x" in refused.stderr) == (3, True)
    assert "`--runtime static` needs none" in refused.stderr
    chosen = own.rebuild([MFSC], build, "--dry-run")
    assert "Not building in TensorFlow's own workspace" in chosen.stderr
    assert "/workspaces/static-" in chosen.stdout
