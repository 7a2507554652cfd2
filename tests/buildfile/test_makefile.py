"""`resolver check --sources`."""

import json

import pytest

from tests.in_process import run_here

KERNELS = ("constant_op", "function_ops", "no_op")
FILES = [f"tensorflow/core/kernels/{name}.cc" for name in KERNELS]
FILES += [f"tensorflow/core/ops/{name}.cc" for name in ("array_ops", "function_ops", "no_op")]
PAD = "tensorflow/core/kernels/pad_op.cc"


def check(client, data):
    (client.root / "files.txt").write_bytes(data)
    flags = ("--sources", "files.txt", "--tf", "1.15", "--format", "json")
    return run_here("check", "model.pbtxt", *flags, cwd=client.root)


@pytest.mark.parametrize("commented", ["", f"# {PAD}"])
def test_a_missing_file_is_named(client, commented):
    result = check(client, "\n".join([*FILES, commented]).encode())
    (missing,) = json.loads(result.stdout)["missing"]
    assert (result.returncode, missing["op"], missing["targets"]) == (1, "Pad", [PAD])


@pytest.mark.parametrize("between", ["\n", "\r\n", " \\\n", "\n./", "\n/src/tensorflow/"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_whole_list_passes_however_it_is_saved(client, between, encoding):
    assert check(client, between.join([*FILES, PAD]).encode(encoding)).returncode == 0


def test_dtypes_that_a_mobile_build_cuts_are_noted(client):
    result = check(client.model("Pad", dtype="DT_INT64"), "\n".join([*FILES, PAD]).encode())
    assert "most kernels for DT_INT64" in result.stderr


def test_another_kind_of_file_is_refused(client):
    assert "lists no source file" in check(client, b"Pad\nConst\n").stderr
