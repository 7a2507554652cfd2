"""Libraries that must not pass, whatever made them."""

import subprocess

import pytest

import resolver
from resolver.builder.results import LinkedLibrary
from resolver.builder.toolchain.compilers import system_compiler
from resolver.builder.verify.interfaces import ClientInterface
from resolver.builder.verify.runner import Runner
from resolver.builder.verify.verification import Settings, verify
from resolver.model import ModelInfo
from resolver.reference.recording import Reference
from resolver.reference.wheel import Python, Wheel
from tests.support import EXAMPLES

OUTPUT = {"name": "y:0", "dtype": 1, "shape": [], "data": "AACAPw==", "random": False}
STEP = {"feeds": [], "fetches": [OUTPUT], "targets": [], "setup": False, "inputs": ""}
# The example's interface, which answers 1.0 plus ERROR, and lists no kernel.
CLIENT = """
#include <stdint.h>
#include <stdio.h>
typedef struct { const char* name; int32_t dtype, rank; int64_t* dims; void* data; size_t size; } T;
const char* mark = "Op type not registered";
float value = 1 + ERROR;
const char* DS_LastError(void) { return "no such model"; }
const char* ResolverListKernels(void) { return ""; }
int DS_CreateModel(void) { puts("chatter on standard output"); fflush(stdout); return CREATE; }
int DS_RunModel(void* model, T* in, int n, T* out, int m) {
  *out = (T){"y", 1, 0, 0, &value, 4};
  return 0;
}
"""


@pytest.fixture
def judge(tmp_path, monkeypatch):
    monkeypatch.setenv("RESOLVER_CACHE", str(tmp_path / "cache"))
    (library := tmp_path / "out" / "libclient.so").parent.mkdir()

    def judge(edit=lambda data: data, error=0, create=0, steps=(STEP,)):
        command = ["gcc", "-shared", "-fPIC", f"-DERROR={error}", f"-DCREATE={create}", "-xc", "-"]
        subprocess.run([*command, "-o", library], input=CLIENT.encode(), check=True)
        library.write_bytes(edit(library.read_bytes()))
        reference = Reference(ModelInfo("model.pb", "graphdef"), EXAMPLES / "mfsc.pb", steps)
        return verify(
            LinkedLibrary(library, (library,)),
            ClientInterface,
            [reference],
            Settings(Runner(system_compiler()), 1e-4, Python(None, Wheel(tmp_path, "2.14.1"))),
        )

    return judge


def test_a_library_that_computes_the_reference_passes(judge):
    (verified,) = judge(error=2**-20).models
    assert (verified.outputs, verified.difference) == (1, 2**-20)


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"edit": lambda data: b"junk" * 100}, "is no library"),
        ({"edit": lambda data: b""}, "is no library"),
        ({"edit": lambda data: data[:3000]}, "is no library|does not load"),
        (
            {"edit": lambda data: data[:18] + b"\xb7\x00" + data[20:]},
            "another processor, EM_AARCH64",
        ),
        ({"edit": lambda data: data.replace(b"Op type", b"No mark")}, "holds no TensorFlow"),
        ({"error": 0.01}, "y:0 is not TensorFlow's"),
        ({"create": 1}, "refuses it: no such model"),
        ({"create": "*(volatile int*)0"}, "died of SIG"),
        ({"steps": ()}, "cannot be run and compared"),
        (
            {"steps": [{**STEP, "fetches": [{**OUTPUT, "random": True}]}]},
            "all its outputs are random",
        ),
    ],
)
def test_anything_less_is_a_finding(fault, said, judge):
    with pytest.raises(resolver.FindingError, match=said):
        judge(**fault)
