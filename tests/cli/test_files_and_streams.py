"""No input is replaced, and no state of the standard streams ends in a traceback."""

import os
import shutil

import pytest

from tests.buildfile.workspace import BASE, Workspace, library
from tests.in_process import run_here
from tests.support import EXAMPLES, node, run, write_graph

MFCC = EXAMPLES / "mfcc.pb"


@pytest.mark.parametrize("link", [os.link, os.symlink, None], ids=["hard", "symbolic", "path"])
def test_an_output_never_replaces_the_model(tmp_path, link):
    model = shutil.copy(MFCC, tmp_path / "model.pb")
    output = tmp_path / "other" if link else tmp_path / ".." / tmp_path.name / "model.pb"
    if link:
        link(model, output)
    result = run_here("header", model, "-o", output)
    assert (result.returncode, model.read_bytes()) == (2, MFCC.read_bytes())
    assert "would replace the input" in result.stderr


@pytest.mark.parametrize("inside", ["saved_model.pbtxt", "variables/variables.index"])
def test_an_output_never_replaces_a_part_of_a_saved_model(tmp_path, inside):
    folder = tmp_path / "3"
    (folder / "variables").mkdir(parents=True)
    (folder / "variables/variables.index").write_text("weights")
    write_graph(folder / "saved_model.pbtxt", "meta_graphs { graph_def {", node("a", "NoOp"), "}}")
    for model in (tmp_path, folder, folder / "saved_model.pbtxt"):
        assert "would replace" in run_here("header", model, "-o", folder / inside).stderr


def test_an_output_never_replaces_standard_input(tmp_path):
    model = shutil.copy(MFCC, tmp_path / "model.pb")
    with open(model) as stream:
        assert run("header", "-", "-o", model, stdin=stream).returncode == 2


def test_a_read_only_file_is_refused(tmp_path):
    client = Workspace(tmp_path).build(library(f"[{BASE}]"))
    (tmp_path / "client/BUILD").chmod(0o444)
    assert "read-only" in client.run("patch", "--write").stderr
    assert "pad_op" not in client.text()
    assert "read-only" in run_here("header", MFCC, "-o", tmp_path / "client/BUILD").stderr


@pytest.mark.parametrize(
    ("closed", "arguments", "code"),
    [
        ((0,), ("ops", "-"), 2),
        ((1,), ("ops-to-targets", MFCC), 2),
        ((1,), ("--help",), 2),
        ((2,), ("ops-to-targets", MFCC, "--format", "labels"), 0),
        ((0, 1, 2), ("header", MFCC, "-o", "/dev/null"), 0),
    ],
    ids=["model", "output", "help", "errors", "all"],
)
def test_closed_streams(closed, arguments, code):
    result = run(*arguments, preexec_fn=lambda: list(map(os.close, closed)))
    assert result.returncode == code, result.stderr
    assert "Using" not in result.stdout


def test_a_newline_in_a_path_starts_no_workflow_command(tmp_path):
    folder = tmp_path / "a\n::error::forged"
    Workspace(folder).build(library(f"[{BASE}]"))
    model, build = folder / "model.pbtxt", folder / "client/BUILD"
    for words in (
        ("check", model, "--build", build, "--format", "github"),
        ("patch", model, "--build", build),
        ("check", model, "--header", build),
        ("ops-to-targets", folder / "absent"),
    ):
        result = run_here(*words, "--tf", "2.14")
        lines = (result.stdout + result.stderr).splitlines()
        assert not [line for line in lines if line.strip().startswith("::error::")]


def test_a_build_file_past_the_limit_is_refused_before_it_is_parsed(tmp_path):
    client = Workspace(tmp_path).build(library("[" + '"a",' * 2_000_000 + "]"))
    assert "limit of 300,000 tokens" in client.run("check").stderr


def test_a_stock_release_is_checked(tmp_path):
    model = write_graph(tmp_path / "g", node("a", "StatelessRandomUniformV2", dtype="DT_FLOAT"))
    assert run_here("check", model, "--release", "2.14").returncode == 0
    result = run_here("check", model, "--release", "2.3", "--format", "github")
    assert (result.returncode, "TensorFlow 2.3 lacks 1 op(s)" in result.stdout) == (1, True)
    assert "::error title=" in result.stdout
    assert run_here("check", model, "--release", "2.3", "--header", model).returncode == 2
