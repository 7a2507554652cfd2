"""The GitHub action, the manual's use of it, and this repository's own workflow."""

import re
import shlex
import shutil
import subprocess

import pytest
import yaml
from markdown_it import MarkdownIt

from resolver.host.folders import synchronize
from resolver.host.sizes import format_size
from tests.rebuild.bench import copy_client, create_model
from tests.rebuild.github_runner import ACTION, Repository
from tests.support import EXAMPLES, ROOT, run
from tests.toolchain import provided
from tools import provision

MFCC, MFSC = EXAMPLES / "mfcc.pb", EXAMPLES / "mfsc.pb"


def blocks(job):
    """The text of each block of the summary, by the heading above it."""
    tokens = [t for t in MarkdownIt().parse(job.summary) if t.type in ("inline", "fence")]
    assert [token.type for token in tokens] == ["inline", "fence"] * (len(tokens) // 2)
    return {a.content: b.content for a, b in zip(tokens[::2], tokens[1::2], strict=True)}


def test_actionlint_accepts_the_workflows_and_the_actions_steps(tmp_path):
    # actionlint reads only an action's inputs and outputs, so its steps become a workflow's.
    inputs = {name: {**each, "type": "string"} for name, each in ACTION["inputs"].items()}
    outputs = {name: each["value"] for name, each in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-24.04", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    manual = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/github-action.md").read_text())
    workflows = {path.name: path.read_text() for path in ROOT.glob(".github/workflows/*")}
    workflows |= {"steps.yml": yaml.safe_dump(steps), "manual.yml": manual[0]}
    files = {f".github/workflows/{name}": text for name, text in workflows.items()}
    files |= dict.fromkeys(("action.yml", "resolver/action.yml"), (ROOT / "action.yml").read_text())
    synchronize(tmp_path, files)
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    command = [provided(provision.actionlint), "-shellcheck", provided(provision.shellcheck)]
    result = subprocess.run([*command, "-verbose"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert f"Found 0 errors in {len(workflows)} files" in result.stderr
    assert '"shellcheck" was disabled' not in result.stderr


def test_no_script_has_an_expression_in_it():
    scripts = [step for step in ACTION["runs"]["steps"] if "run" in step]
    assert {(step["shell"], "${{" in step["run"]) for step in scripts} == {("bash", False)}


@pytest.mark.slow
def test_from_a_stale_build_file_to_the_artifacts(bench, tf_python, tmp_path):
    repository = Repository(tmp_path, bench.cache)
    project = repository.checkout / "speech"
    build = copy_client(project)
    stale = build.read_bytes()
    subprocess.run(["git", "init", "-q"], cwd=repository.checkout, check=True)
    model = "-it's ``` $(touch expanded) *.pb"
    shutil.copy(MFSC, project / model)
    flags = ["--source", bench.tree, "--bazel", bench.bazel, "--python", tf_python, *bench.options]
    inputs = {
        "models": f"{model}\n",
        "build-file": "native_client/BUILD",
        "options": "--tf 2.14",
        "build-options": shlex.join(map(str, [*flags, "--", *bench.flags])),
        "working-directory": "speech",
    }
    job = repository.run(inputs, install=True)
    assert (job.failed, job.output("stale")) == ("Fail for a stale BUILD file", "true"), job.log
    assert "::error file=speech/native_client/BUILD,line=" in job.log
    assert not (project / "expanded").exists()
    assert str(bench.cache / "bazel-cache") in job.saved

    library = repository.artifacts / "library/libdeepspeech.so"
    assert create_model(library, MFSC).returncode == 0
    missing, built, patch, apply = blocks(job).values()
    assert "//tensorflow/core/kernels:pad_op" in missing and "::error" not in missing
    assert f"Built libdeepspeech.so ({format_size(library.stat().st_size)})" in built
    assert f"{model}: runs; " in built
    assert patch == library.with_name("BUILD.patch").read_text()

    build.write_bytes(stale)
    shutil.copy(library.with_name("BUILD.patch"), repository.checkout)
    subprocess.run(apply, shell=True, cwd=repository.checkout, check=True)
    assert run("check", MFSC, "--build", build, "--tf", "2.14").returncode == 0


@pytest.mark.extended
def test_without_a_build_file_the_project_file_is_built(static_bench, tmp_path):
    repository = Repository(tmp_path, static_bench.cache)
    shutil.copytree(EXAMPLES / "word_scores", repository.checkout / "words")
    project = '[[model]]\npath = "words"\nsignature = "serving_default"\n'
    (repository.checkout / "resolver.toml").write_text(project)
    job = repository.run({})
    assert (job.failed, job.output("stale")) == ("", ""), job.log
    library = repository.artifacts / "library/lib/libtensorflow.so"
    assert f"({format_size(library.stat().st_size)})" in blocks(job)["The library"]
    model = (EXAMPLES / "word_scores", "--signature", "serving_default")
    assert run("check", *model, "--library", library).returncode == 0


def test_a_failed_build_saves_the_caches_that_have_changed(tmp_path):
    repository = Repository(tmp_path, cache := tmp_path / "cache")
    inputs = {"models": MFCC, "build-options": "--offline"}

    def saved_with(*files):
        for name in files:
            (cache / name).parent.mkdir(parents=True, exist_ok=True)
            (cache / name).touch()
        job = repository.run(inputs)
        assert (job.failed, "--offline forbids" in job.log) == ("Build and verify", True), job.log
        assert "resolver build exited with 3" in blocks(job)["No library was built"]
        return {path.removeprefix(f"{cache}/") for path in job.saved}

    everything = {"bazel-cache", "provisioned", "third-party"}
    assert saved_with("bazel-cache/ac/00/001", "provisioned/a-1/.complete") == everything
    assert saved_with("bazel-cache/ac/00/002", "provisioned/b-1.lock") == {"bazel-cache"}
    assert not repository.artifacts.exists()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"options": "--rule 'open"}, "the input options: No closing quotation"),
        ({"build-options": "--out=dist"}, "the input build-options: the action chooses --out"),
        ({"build-file": "`touch expanded`"}, "`touch expanded`: "),
    ],
)
def test_a_bad_input_stops_the_job_with_its_reason(inputs, message, tmp_path):
    repository = Repository(tmp_path, tmp_path / "cache")
    job = repository.run({"models": MFCC, **inputs})
    assert (bool(job.failed), message in job.log, job.saved) == (True, True, []), job.log
    assert not list(repository.checkout.iterdir())
