"""The commands' output, and how the program behaves among other programs."""

import ast
import os
import pty
import resource
import subprocess
import sys

import pytest

import resolver
from resolver.cli.application import COMMANDS
from tests.support import EXAMPLES, ROOT, node, run, run_json, write_graph

MFSC = EXAMPLES / "mfsc.pb"
CWISE = "//tensorflow/core/kernels:cwise_op"


def test_every_format_of_the_main_job_has_the_same_targets():
    code, document = run_json("ops-to-targets", MFSC)
    labels = [target["label"] for target in document["targets"]]
    assert (code, document["tensorflow"], document["unresolved"]) == (0, "2.14.1", [])
    assert run("ops-to-targets", MFSC, "--format", "labels").stdout.split() == labels
    starlark = run("ops-to-targets", MFSC, "--format", "starlark").stdout
    assert ast.literal_eval(f"[{starlark}]") == labels
    assert '"//tensorflow/core/kernels:pad_op",  # Pad\n' in starlark
    table = run("ops-to-targets", MFSC)
    assert [line.split()[0] for line in table.stdout.splitlines() if line[:2] == "//"] == labels
    assert "_Arg*" in table.stdout
    assert "Using TensorFlow 2.14.1 (bundled): it is the nearest" in table.stderr
    assert "`resolver fold` would remove" in table.stderr


def test_ops():
    assert {"Mfcc", "ImmutableConst"} < set(
        run("ops", EXAMPLES / "mfcc.pbmm", "--format", "names").stdout.split()
    )
    (cast,) = (
        row for row in run_json("ops", EXAMPLES / "mfcc.pb")[1]["ops"] if row["op"] == "Cast"
    )
    assert (cast["types"], cast["count"]) == ({"DstT": "DT_INT64", "SrcT": "DT_INT32"}, 1)


def test_kernels():
    code, document = run_json("kernels", "BlockLSTM", "--tf", "2.3")
    assert (code, document["ops"]) == (0, ["BlockLSTM"])
    assert {kernel["device"] for kernel in document["kernels"]} == {"CPU", "GPU"}
    assert {(k["source"], k["target"], k["dep"]) for k in document["kernels"]} == {
        (
            "tensorflow/core/kernels/rnn/lstm_ops.cc",
            "//tensorflow/core/kernels/rnn:lstm_ops",
            "//tensorflow/core/kernels:rnn_ops",
        )
    }
    unknown = run("kernels", "Realdiv")
    assert (unknown.returncode, "Did you mean RealDiv?" in unknown.stderr) == (1, True)


def test_why():
    chain = run("why", "RealDiv", MFSC).stdout
    steps = ["node '", "functor::div<float>", "cwise_op_div.cc", CWISE, "math_ops_op_lib"]
    assert sorted(steps, key=chain.index) == steps
    assert "RealDiv" in {
        each["op"] for each in run_json("why", "@org_tensorflow" + CWISE, MFSC)[1]["chains"]
    }
    assert "a session feeds" in run("why", "function_ops", MFSC).stdout
    assert run("why", "Conv2D", MFSC).returncode == 1


@pytest.mark.parametrize("command", ["ops", "ops-to-targets", "header"])
def test_names_cannot_drive_the_terminal_or_forge_a_line(tmp_path, command):
    escapes = r"\033]0;owned\007\n::error::forged\r\342\200\256"
    model = write_graph(tmp_path / "g", f'node {{ name: "{escapes}" op: "Op{escapes}" }}')
    result = run(command, model)
    output = result.stdout + result.stderr
    assert "owned" in output
    assert not set(output) & set("\x1b\x07\r\u202e")
    assert "\n::error" not in output


def test_an_ascii_terminal_is_no_obstacle(tmp_path):
    model = write_graph(tmp_path / "modèle", node("é", "PyFunc"))
    assert "python-only" in run("ops-to-targets", model, env={"PYTHONIOENCODING": "ascii"}).stdout


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_examples_and_the_exit_codes(command):
    text = run(*filter(None, [command]), "--help").stdout
    assert f"resolver {command}" in text.partition("Example")[2]
    assert "3  Bazel, the compiler or a download failed" in text


def test_version_and_bad_usage():
    assert run("--version").stdout == f"resolver {resolver.__version__}\n"
    assert run("ops-to-targets").returncode == run("no-such-command").returncode == 2
    assert run("ops", MFSC, "--format", "nonesuch").returncode == 2


def test_shell_completion():
    def complete(line):
        asked = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return run(env={"_RESOLVER_COMPLETE": "complete_bash", **asked}).stdout.split()

    assert complete("resolver ops-") == ["ops-to-targets"]
    assert complete("resolver patch --sl") == ["--slim"]


def test_no_color_on_a_terminal():
    script = (
        "from resolver.cli.output import progress_bar\nwith progress_bar() as p: p('Stage', 1, 2)"
    )

    def drawn(**env):
        ours, theirs = pty.openpty()
        environment = {**os.environ, "TERM": "xterm-256color", "NO_COLOR": "", **env}
        subprocess.run([sys.executable, "-c", script], stderr=theirs, env=environment, cwd=ROOT)
        return os.read(ours, 1 << 16)

    assert b"\x1b[38;5;" in drawn()
    assert b"\x1b[38;" not in drawn(NO_COLOR="1")


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "resolver", "ops", MFSC]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, cwd=ROOT)
    assert (result.returncode, result.stderr) == (141, b"")


def test_a_full_standard_output_is_an_error():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "resolver", "ops", MFSC]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, cwd=ROOT)
    assert (result.returncode, "No space left" in result.stderr) == (2, True)
    assert "Traceback" not in result.stderr


def test_the_main_job_loads_nothing_heavy():
    script = (
        "import sys, atexit, resolver.cli\n"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
        "resolver.cli.main()"
    )
    command = [sys.executable, "-c", script, "ops-to-targets", MFSC]
    loaded = subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stderr.split()
    assert "resolver.plan" in loaded
    assert not {"tensorflow", "numpy", "jinja2", "rich", "starlark", "google.protobuf"} & set(
        loaded
    )


def test_limits_refuse_quickly_under_a_memory_cap(tmp_path):
    def capped(*arguments):
        cap = (2 << 30, 2 << 30)
        result = run(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, cap))
        assert result.returncode == 2
        return result.stderr

    huge = tmp_path / "huge"
    with huge.open("wb") as stream:
        stream.write(b"node { ")
        stream.truncate(3 << 30)
    assert "a text graph may have 1024 MiB" in capped("ops", huge)
    assert "limit of 16 MiB" in capped("check", MFSC, "--build", huge)
    assert "limit of 16 MiB" in capped("header", huge, "--proto_fileformat", "ops_list")
    assert "limit of 256 MiB" in capped("ops-to-targets", MFSC, "--tf", huge)
    with huge.open("r+b") as stream:
        # A node of 2 GiB that is all name.
        stream.write(b"\x0a\x86\x80\x80\x80\x08\x0a\x80\x80\x80\x80\x08")
        stream.truncate(12 + (2 << 30))
    assert "over 64 MiB" in capped("ops", huge)


def test_a_read_only_folder_is_no_obstacle(tmp_path):
    (tmp_path / "model.pb").write_bytes(MFSC.read_bytes())
    tmp_path.chmod(0o555)
    result = run("ops-to-targets", "model.pb", cwd=tmp_path, env={"HOME": "/proc/absent"})
    assert (result.returncode, os.listdir(tmp_path)) == (0, ["model.pb"])
