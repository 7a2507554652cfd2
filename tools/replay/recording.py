"""Records the calls of kernels that TensorFlow's own tests make in the wheel."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from resolver.reference.wheel import Wheel

_TESTS = (
    "tensorflow/python/kernel_tests/**/*_test.py",
    # The tests of these kernels are kept elsewhere.
    "tensorflow/python/data/kernel_tests/*_test.py",
    "tensorflow/python/data/experimental/kernel_tests/compression_ops_test.py",
    "tensorflow/python/data/experimental/kernel_tests/csv_dataset_test.py",
    "tensorflow/python/data/experimental/kernel_tests/map_defun_op_test.py",
    "tensorflow/python/ops/*quantize*_op*_test.py",
    "tensorflow/python/ops/bitwise_ops_test.py",
    "tensorflow/python/ops/image_grad_test.py",
    "tensorflow/python/ops/image_ops_test.py",
    "tensorflow/python/ops/math_ops_test.py",
    "tensorflow/python/ops/nn_fused_batchnorm_test.py",
    "tensorflow/python/ops/nn_test.py",
    "tensorflow/python/ops/ragged/ragged_[cgrt]*_op_test.py",
    "tensorflow/python/ops/ragged/string_ngrams_op_test.py",
    "tensorflow/python/ops/rnn_grad_test.py",
    "tensorflow/python/ops/special_math_ops_test.py",
    "tensorflow/python/ops/stateful_random_ops_test.py",
    "tensorflow/python/training/training_ops_test.py",
)
AS_V1 = ".v1"
"""Follows the name of a file that is run as in TensorFlow 1."""

_STARTS_SERVERS = re.compile("multi_worker|cluster")
_RECORDER = Path(__file__).with_name("recorder.cc")


def test_files(tree: Path, pattern: str) -> list[str]:
    """The files of tests, relative to the tree, in whose paths a regular expression is found.

    A file is listed a second time if some of its tests run only as in TensorFlow 1.
    """
    files = []
    for path in (path for glob in _TESTS for path in sorted(tree.glob(glob))):
        file = str(path.relative_to(tree))
        if re.search(pattern, file) and not _STARTS_SERVERS.search(file):
            files += [file, file + AS_V1] if b"v1_only" in path.read_bytes() else [file]
    return files


def recording_of(folder: Path, file: str) -> Path:
    return folder / file.removeprefix("tensorflow/python/").replace(".py", "").replace("/", ".")


def record(tree: Path, files: Sequence[str], wheel: Wheel, folder: Path) -> list[Path]:
    """The recording of each file. Those that `folder` already has are not made again."""
    recordings = [recording_of(folder, file) for file in files]
    if wanted := [file for file in files if not recording_of(folder, file).exists()]:
        scratch = folder / "scratch"
        scratch.mkdir(parents=True, exist_ok=True)
        environment = {
            "PYTHONPATH": str(Path(__file__).parents[2]),
            "TEST_TMPDIR": str(scratch / "test"),
            "TMPDIR": str(scratch),
            "TF_ENABLE_ONEDNN_OPTS": "0",
            "OPENBLAS_NUM_THREADS": "1",
        }
        arguments = [_compile_recorder(wheel, scratch), tree, folder, *wanted]
        command = [sys.executable, "-m", "tools.replay.driver", *map(str, arguments)]
        with (scratch / "log").open("ab") as log:
            subprocess.run(
                command,
                cwd=scratch,
                env=os.environ | environment,
                stdout=log,
                stderr=log,
                check=True,
            )
    return recordings


def _compile_recorder(wheel: Wheel, folder: Path) -> Path:
    library = folder / "recorder.so"
    if not library.exists():
        command = ["g++", "-std=c++17", "-shared", "-fPIC", "-DNDEBUG", "-o", str(library)]
        command += [f"-isystem{wheel.include}", "-DEIGEN_MAX_ALIGN_BYTES=64", str(_RECORDER)]
        command += [str(wheel.folder / "libtensorflow_framework.so.2")]
        subprocess.run([*command, f"-Wl,-rpath,{wheel.folder}"], check=True)
    return library
