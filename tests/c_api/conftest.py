"""The official library, and one of ours that the tests of loading and of sessions share."""

from pathlib import Path

import pytest

from tests.c_api import models
from tests.support import run


@pytest.fixture(scope="session")
def official(tf):
    """The wheel has TensorFlow's own C API in this file."""
    return Path(tf.__file__).with_name("libtensorflow_cc.so.2")


@pytest.fixture(scope="session")
def saved_models(tf, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved_models")
    models.save_tf2(tf, folder / "tf2")
    models.save_tf1(tf, folder / "tf1")
    return folder


@pytest.fixture(scope="session")
def library(static_bench, saved_models, tf, tmp_path_factory):
    """It is verified on models that are pinned to a GPU, and lacks a kernel of an unused node."""
    folder = tmp_path_factory.mktemp("library")
    (folder / "pinned.pb").write_bytes(models.graph(tf, models.every_pin))
    for body in models.WHERE_MOBILE_DIFFERS:
        (folder / f"{body.__name__}.pb").write_bytes(models.graph(tf, body))
    given = (saved_models / "tf1", saved_models / "tf2", *sorted(folder.glob("*.pb")))
    workload = ("--signature", "serving_default", "--feed", "x,flag", "--fetch", "y")
    result = run("build", *given, *workload, "--out", folder / "dist", env=static_bench.environment)
    assert result.returncode == 0, result.stderr
    return folder / "dist/lib/libtensorflow.so.2"
