"""Fixtures that every test folder shares."""

import importlib.util
import os
import sys
from pathlib import Path

import hypothesis
import pytest

from tests.support import ROOT, unavailable
from tests.toolchain import *  # noqa: F403

# oneDNN would rewrite graphs into kernels that a default build does not have.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60
)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep tests that share fixtures in one process, and start the longest group first."""

    def bench_of(item):
        return next((name for name in ("bench", "static_bench") if name in item.fixturenames), "")

    for item in items:
        item.add_marker(pytest.mark.xdist_group(bench_of(item) or item.path.stem))
    items.sort(key=bench_of, reverse=True)


@pytest.fixture(scope="session")
def shared():
    """The reference data, which is kept beside the checkout."""
    path = Path(os.environ.get("RESOLVER_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not path.is_dir():
        pytest.skip("the reference data is not in ../shared/data")
    return path


@pytest.fixture(scope="session")
def tf_python():
    """An interpreter that has TensorFlow."""
    if importlib.util.find_spec("tensorflow") is None:
        unavailable("TensorFlow is not installed")
    return sys.executable


@pytest.fixture(scope="session")
def tf(tf_python):
    """TensorFlow itself, as an oracle."""
    return importlib.import_module("tensorflow")


@pytest.fixture(autouse=True)
def _outside_github_actions(monkeypatch):
    for name in ("GITHUB_ACTIONS", "GITHUB_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)
