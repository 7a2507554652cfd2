"""Which interpreter the workers run in, and when their answers are reused."""

import ast
import os
import shutil

import pytest

import resolver
from resolver.fold import folding
from resolver.host.processes import WorkerError
from resolver.model import read_needs
from resolver.reference import running, tracing, wheel
from tests.support import EXAMPLES, ROOT


@pytest.mark.parametrize("command", ["fold", "trace"])
def test_the_tensorflow_that_build_fetched_is_used(command, monkeypatch, tmp_path):
    monkeypatch.setenv("RESOLVER_CACHE", str(tmp_path / "cache"))
    fetched, used = wheel.artifacts.python_program(), []
    installed = {fetched: wheel.Wheel(tmp_path, "2.14.1")}
    monkeypatch.setattr(wheel, "find_wheel", installed.get)

    def stop(module, request, python, *environment):
        used.append(python)
        raise WorkerError("RuntimeError", "stopped")

    def run():
        with pytest.raises(resolver.InputError):
            if command == "fold":
                folding.fold(EXAMPLES / "mfsc.pb", tmp_path / "out.pb")
            else:
                tracing.trace(read_needs(EXAMPLES / "mfsc.pb"))

    monkeypatch.setattr(folding, "call_worker", stop)
    monkeypatch.setattr(tracing, "call_worker", stop)
    run()
    assert str(fetched) not in used

    wheel.artifacts.PYTHON.folder.mkdir(parents=True)
    (wheel.artifacts.PYTHON.folder / ".complete").touch()
    run()
    assert used[-1] == str(fetched)

    # A TensorFlow in resolver's own interpreter comes first.
    installed[None] = installed[fetched]
    run()
    assert used[-1] is None


@pytest.mark.parametrize(
    "source",
    ["reference/worker/inputs.py", "reference/worker/picture.jpg", "fold/worker/rewrite.py"],
)
def test_a_cached_answer_depends_on_the_content_of_the_code_and_not_its_date(
    source, monkeypatch, tmp_path
):
    copy = shutil.copytree(running._PACKAGE, tmp_path / "resolver")
    (model,) = read_needs(EXAMPLES / "mfsc.pb").models

    def folder():
        return running.cache_folder("test", model, None, wheel.Wheel(EXAMPLES, "2.14.1"))

    original = folder()
    monkeypatch.setattr(running, "_PACKAGE", copy)
    os.utime(copy / source, (0, 0))
    assert folder() == original
    (copy / source).write_bytes((copy / source).read_bytes() + b"\n")
    assert folder() != original


def test_the_workers_have_the_syntax_of_python_3_7():
    """That is the newest Python for which TensorFlow 1.15 was released."""
    parts = ("reference", "fold", "builder/verify")
    files = [path for part in parts for path in (ROOT / "resolver" / part).glob("worker/**/*.py")]
    assert files
    for path in files:
        ast.parse(path.read_text(), path, feature_version=(3, 7))
