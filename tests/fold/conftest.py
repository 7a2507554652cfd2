import importlib
import json
import subprocess
from pathlib import Path

import pytest

from resolver.fold import folding


@pytest.fixture(scope="session")
def fold_graphs(tf_python, tmp_path_factory):
    """A folder with the graphs that graphs.py makes."""
    folder = tmp_path_factory.mktemp("graphs to fold")
    subprocess.run([tf_python, Path(__file__).with_name("graphs.py"), folder], check=True)
    return folder


@pytest.fixture
def fold_here(tf, monkeypatch):
    """`fold`, with its worker in this process, which has TensorFlow loaded already."""

    def call(module, request, python):
        answer = importlib.import_module(module).main(json.loads(json.dumps(request)))
        return json.loads(json.dumps(answer))

    monkeypatch.setattr(folding, "call_worker", call)
    return folding.fold
