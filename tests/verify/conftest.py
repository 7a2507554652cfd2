import importlib
import json
import os
import subprocess
from pathlib import Path

import pytest

import resolver
from resolver.builder.results import LinkedLibrary
from resolver.builder.toolchain.compilers import system_compiler
from resolver.builder.verify.interfaces import CInterface
from resolver.builder.verify.runner import Runner
from resolver.builder.verify.verification import Settings, verify
from resolver.host.processes import WorkerError
from resolver.rebuild import Options
from resolver.reference.recording import reference
from resolver.reference.wheel import Python, find_wheel


def call_here(module, request, python):
    try:
        answer = importlib.import_module(module).main(json.loads(json.dumps(request)))
    except Exception as error:
        raise WorkerError(type(error).__name__, str(error)) from error
    return json.loads(json.dumps(answer))


@pytest.fixture
def workers_here(tf, monkeypatch, tmp_path_factory):
    """The workers run in this process, which has TensorFlow loaded already."""
    monkeypatch.setenv("RESOLVER_CACHE", str(tmp_path_factory.getbasetemp() / "verify-cache"))
    users = ("reference.recording", "builder.verify.interfaces", "builder.models")
    for module in (*users, "fold.folding"):
        monkeypatch.setattr(f"resolver.{module}.call_worker", call_here)


@pytest.fixture(scope="session")
def wheel(tf):
    return find_wheel(None)


@pytest.fixture(scope="session")
def faulty_library(tf, tmp_path_factory):
    folder, library = os.path.dirname(tf.__file__), tmp_path_factory.mktemp("lib") / "libfaulty.so"
    command = ["cc", "-shared", "-fPIC", Path(__file__).with_name("faulty.c"), "-o", library]
    command += [f"-I{folder}/include", f"-L{folder}", f"-Wl,-rpath,{folder}", "-fuse-ld=lld"]
    libraries = ("-l:libtensorflow_cc.so.2", "-l:libtensorflow_framework.so.2", "-lm", "-ldl")
    subprocess.run([*command, *libraries], check=True)
    return library


@pytest.fixture
def record(workers_here, wheel):
    """The plan and the reference of a model."""

    def record(model, inputs=None, **workload):
        plan = resolver.resolve([model], tf="2.14", workload=resolver.Workload(**workload))
        return plan, reference(plan.needs.models[0], Python(None, wheel), inputs, grappler=False)

    return record


@pytest.fixture
def check(faulty_library, wheel, monkeypatch):
    """Verify the library, with one of its faults turned on."""

    def check(plan, reference, fault="none", eager=False):
        monkeypatch.setenv("FAULT", fault)
        settings = Settings(
            Runner(system_compiler()), Options.tolerance, Python(None, wheel), eager
        )
        linked = LinkedLibrary(faulty_library, provisions=plan.provisions)
        return verify(linked, CInterface, [reference], settings)

    return check


@pytest.fixture
def graph_file(tf, tmp_path):
    """Write the graph that a function makes from a float input, `x`. Its output is `y`."""

    def write(function, shape=(None, 4)):
        with tf.Graph().as_default() as graph:
            tf.identity(function(tf.compat.v1.placeholder(tf.float32, shape, "x")), "y")
        (path := tmp_path / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
        return path

    return write
