"""The README's commands, and installed copies that run outside the checkout."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import resolver
from tests.support import EXAMPLES, ROOT, run
from tests.toolchain import provided
from tools import provision

README = (ROOT / "README.md").read_text()
OLDEST, NEWEST = "3.10", "3.13"


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the files that git tracks here, as they are now."""
    folder = tmp_path_factory.mktemp("fresh") / "resolver"
    for name in subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (("init", "-q"), ("add", "-A"), (*author, "commit", "-qm", "All")):
        subprocess.run(["git", *command], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--wheel", "-o", folder, clone], check=True)
    return next(folder.glob("*.whl"))


def interpreter(version):
    installed = sorted(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"))
    for python in filter(None, [*installed, shutil.which("python" + version)]):
        if subprocess.run([python, "-c", "import ensurepip"], capture_output=True).returncode == 0:
            return python
    return provided(provision.from_conda_forge, "python", version)


@pytest.mark.slow
@pytest.mark.parametrize("version", [OLDEST, NEWEST])
def test_an_installed_copy_works_without_tensorflow(clone, wheel, tmp_path, version):
    venv = tmp_path / "venv"
    subprocess.run([interpreter(version), "-m", "venv", venv], check=True)
    options = {"cwd": tmp_path, "env": {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}}
    arguments = ["ops-to-targets", EXAMPLES / "mfsc.pb", "--format", "starlark"]
    for source in (wheel, f"git+file://{clone}"):
        subprocess.run(
            [venv / "bin/pip", "install", "-q", "--no-compile", source], check=True, **options
        )
        printed = subprocess.check_output([venv / "bin/resolver", *arguments], text=True, **options)
        assert printed == run(*arguments).stdout
        subprocess.run([venv / "bin/resolver", "--help"], check=True, **options)
        subprocess.run([venv / "bin/pip", "uninstall", "-qy", "resolver"], check=True, **options)
    assert not list(venv.glob("lib/*/site-packages/tensorflow"))


@pytest.mark.slow
def test_the_readmes_first_command_prints_the_examples_targets(clone):
    first, second = re.findall(r"```sh\n(.*?)\n```", README, re.S)[:2]
    printed = subprocess.check_output(first, shell=True, cwd=clone, text=True)
    assert printed.endswith(run("ops-to-targets", EXAMPLES / "mfsc.pb").stdout)
    assert second in (ROOT / ".ci/run").read_text()


def test_the_readmes_story_is_real_output(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    story = "\n".join(re.findall(r"```console\n(.*?)```", README, re.S))
    steps = re.findall(r"^\$ resolver (.*)\n((?:[^$\n].*\n)*)", story, re.M)
    assert len(steps) >= 3
    for command, shown in steps:
        printed = run(*shlex.split(command), cwd=tmp_path).stdout.splitlines()
        assert [line for line in shown.splitlines() if line != "..." and line not in printed] == []


def test_the_packages_own_example(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert tuple(doctest.testmod(resolver)) == (0, 3)


def test_links_in_the_manual_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"`[^`\n]*`", "", page.read_text())
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", prose):
            assert (page.parent / target).exists(), (page.name, target)


@pytest.mark.parametrize("python", ["3.10", "3.11"])
def test_the_lock_has_one_suitable_version_of_each_dependency(python):
    """If this fails, run tools/lock."""
    platform = {"python_version": python, "python_full_version": f"{python}.0"}
    lines = (ROOT / "requirements-dev.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    pins = [pin for pin in pins if not pin.marker or pin.marker.evaluate(platform)]
    locked = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}
    assert len(locked) == len(pins)
    project = (ROOT / "pyproject.toml").read_text()
    declared = project[project.index("dependencies = [") : project.index("[project.scripts]")]
    wanted = [Requirement(text) for text in re.findall(r'"(.+?)"', re.sub("#.*", "", declared))]
    assert len(wanted) > 10
    for each in wanted:
        if each.marker and not each.marker.evaluate(platform):
            continue
        assert locked[canonicalize_name(each.name)] in each.specifier, each
