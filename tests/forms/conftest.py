"""One project, built once from its resolver.toml as a wheel, an archive and a shared library."""

import importlib
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from tests.forms import models
from tests.support import EXAMPLES, run

PROJECT = """\
out = "dist"
as = ["wheel", "static", "shared"]
name = "Word-Scorer"
package-version = 1.10
trust-code = true
max-size = { linux-x86_64 = "5MB", linux-aarch64 = 1 }

[[model]]
path = "word_scores"
signature = "serving_default"
inputs = ["good.npz", "bad.npz"]

[[model]]
path = "memory"
signature = ["remember", "recall"]

[[model]]
path = "echo.pbtxt"
name = "every dtype"

[[model]]
path = "lambda.h5"
"""


@pytest.fixture(scope="session")
def project(static_bench, tf, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    shutil.copytree(EXAMPLES / "word_scores", folder / "word_scores")
    for word in ("good", "bad"):
        np.savez(folder / word, words=[word])
    models.save_memory(tf, folder / "memory")
    models.save_echo(tf, folder / "echo.pbtxt")
    models.save_lambda(tf, folder / "lambda.h5")
    (folder / "resolver.toml").write_text(PROJECT)
    result = run("build", cwd=folder, env=static_bench.environment)
    assert result.returncode == 0, result.stderr
    dist = (folder / "dist").rename(folder / "moved")
    return SimpleNamespace(folder=folder, dist=dist, summary=result.stdout)


@pytest.fixture(scope="session")
def site(project):
    """The folder in which the wheel is installed."""
    (wheel,) = project.dist.glob("*.whl")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps"]
    subprocess.run([*pip, "--target", project.folder / "site", wheel], check=True)
    return project.folder / "site"


@pytest.fixture(scope="session")
def package(site):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        return importlib.import_module("Word_Scorer")
