"""Asking built libraries: Mozilla's, TensorFlow's own, and some that misbehave."""

import json
import subprocess
from pathlib import Path

import pytest

from benchmarks.conformance import key, load_registry
from resolver.check.library.ask import ask_library
from tests.support import EXAMPLES, node, run, run_json, write_graph


def keys(kernels):
    return sorted(key(k["op"], k["device"], k["label"], k["constraints"]) for k in kernels)


@pytest.mark.parametrize("version", ["0.6.0a5", "0.6.1", "0.9.3"])
def test_released_libraries_list_their_registries(shared, deepspeech_library, version):
    registry = load_registry(shared / f"registries/libdeepspeech-{version}.json.gz")
    code, document = run_json("kernels", "--library", deepspeech_library(version))
    assert (code, document["ops"]) == (0, sorted(registry["ops"]))
    assert keys(document["kernels"]) == keys(registry["kernels"])


@pytest.mark.parametrize(("version", "count"), [("0.6.1", 11), ("0.9.3", 9)])
def test_mfcc_passes_and_every_missing_op_of_mfsc_is_listed(
    shared, deepspeech_library, version, count
):
    library = ("--library", deepspeech_library(version))
    assert run("check", *shared.glob(f"deepspeech/v{version}-mfcc/*"), *library).returncode == 0
    code, document = run_json(
        "check", shared / f"deepspeech/v{version}-mfsc/output_graph.pb", *library
    )
    known = json.loads((shared / "deepspeech/expected.json").read_text())[f"v{version}-mfsc"]
    missing = document["missing"]
    assert [{"op": m["op"], "types": m["types"]} for m in missing] == known["missing_from_library"]
    assert (code, len({m["op"] for m in missing})) == (1, count)
    assert all(m["targets"] for m in missing)


def test_a_dtype_that_the_library_lacks(deepspeech_library, tmp_path):
    model = write_graph(
        tmp_path / "g", node("a", "Mul", T="DT_INT64"), node("b", "Mul", T="DT_FLOAT")
    )
    _, document = run_json("check", model, "--library", deepspeech_library("0.6.1"))
    (missing,) = document["missing"]
    assert (missing["types"], missing["kind"]) == ({"T": "DT_INT64"}, "type-mismatch")
    assert "DT_INT32" in missing["message"]


def test_a_certain_insertion_and_a_refused_layout_fail_a_library(deepspeech_library, tmp_path):
    single = {"T": "DT_FLOAT"}
    nodes = [node("x", "Placeholder", dtype="DT_FLOAT"), node("a", "Relu", "x", **single)]
    nodes += [node("b", "Elu", "a", **single), node("y", "Identity", "b", **single)]
    nodes.append(node("c", "Conv2D", "x", "x", data_format='s: "NCHW"', **single))
    model = write_graph(tmp_path / "g", *nodes)
    _, document = run_json("check", model, "--library", deepspeech_library("0.9.3"))
    found = {(item["op"], item["kind"]) for item in document["missing"]}
    assert found >= {("Conv2D", "device-mismatch"), ("_UnaryOpsComposition", "missing-kernel")}


def test_an_entry_point_with_cpp_linkage(deepspeech_library, tmp_path):
    model = write_graph(
        tmp_path / "g", node("a", "Sqrt", T="DT_FLOAT"), node("b", "Pad", T="DT_FLOAT")
    )
    code, document = run_json("check", model, "--library", deepspeech_library("0.4.1"))
    assert (code, [item["op"] for item in document["missing"]]) == (1, ["Pad"])


def test_the_libraries_beside_a_library_are_found(deepspeech_library, tmp_path):
    def link(name, needed):
        flags = ["-Wl,--no-as-needed", f"-L{tmp_path}", f"-l{needed}", "-o", tmp_path / name]
        command = ["gcc", "-shared", "-fPIC", "-xc", "-", *flags]
        subprocess.run(command, input="int unrelated;", text=True, check=True)

    (tmp_path / "libdeepspeech.so").symlink_to(deepspeech_library("0.9.3"))
    link("libmiddle.so", "deepspeech")
    link("libouter.so", "middle")
    assert ask_library(tmp_path / "libouter.so").kernels("Mfcc")


def test_a_library_with_the_c_api(tf):
    from tensorflow.python.framework import kernels

    library = ask_library(Path(tf.sysconfig.get_lib(), "libtensorflow_cc.so.2"))
    theirs = kernels.get_registered_kernels_for_op("Mul").kernel
    assert library.release.version == tf.__version__
    assert len(library.kernels("Mul")) == sum("XLA" not in k.device_type for k in theirs) > 10
    assert library.op("Sum").attrs["Tidx"].default == "DT_INT32"
    assert {"data_format": ("NHWC",), "T": ("DT_FLOAT",)} in [
        k.constraints for k in library.kernels("SpaceToDepth")
    ]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("int DS_CreateModel() { return *(volatile int*)0; }", "SIGSEGV"),
        ("void _exit(int); int DS_CreateModel() { _exit(0); }", "exited with 0"),
        ("int pause(); int DS_CreateModel() { for (;;) pause(); }", "time limit"),
        ("int DS_CreateModel() { return 0; }", "cannot be asked"),
        ("int STT_CreateModel() { return 0; }", "logging is compiled out"),
        ('const char* name = "TfLite"; int DS_CreateModel() { return 1; }', "TFLite-only"),
        ("int unrelated;", "neither TensorFlow's C API nor DS_CreateModel"),
        ("extern int absent; int get() { return absent; }", "cannot be loaded"),
    ],
    ids=["crash", "exit", "hang", "silent", "coqui", "tflite", "unrelated", "unresolved"],
)
def test_a_library_that_cannot_answer_is_never_guessed_at(tmp_path, source, words):
    library = tmp_path / "my lib.so"
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(command, input=source, text=True, check=True)
    limit = 1 if words == "time limit" else 60
    result = run("check", EXAMPLES / "mfcc.pb", "--library", library, "--timeout", limit)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ((b"\x7fELF\x01\x01" + bytes(12) + b"\x08\0").ljust(64, b"\0"), "another architecture"),
        (b"MZ" + bytes(99), "Windows"),
        (b"!<arch>\n", "static archive"),
        (b"PK\x03\x04", "wheel"),
        (b"", "empty"),
    ],
    ids=["mips", "dll", "archive", "wheel", "empty"],
)
def test_files_that_cannot_be_loaded_are_named(tmp_path, data, words):
    (tmp_path / "lib").write_bytes(data)
    result = run("kernels", "--library", tmp_path / "lib")
    assert result.returncode == 2
    assert words in result.stderr.replace(str(tmp_path), "")
