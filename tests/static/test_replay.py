"""TensorFlow's own kernel tests, and the graphs of rare ops, in libraries that we build."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

from resolver.reference.worker import tensors
from tests.support import ROOT
from tools.replay import judging
from tools.replay.cases import Case
from tools.replay.replaying import CRASHED, Outcome


def tool(bench, *arguments):
    return subprocess.run(
        [sys.executable, "-m", *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | bench.environment,
        capture_output=True,
        text=True,
    )


@pytest.mark.slow
def test_a_slice_of_tensorflows_tests_gives_the_wheels_results(static_bench, tmp_path):
    files = "/(as_string_op|lrn_op|softmax_op|stack_ops)_test"
    result = tool(static_bench, "tools.replay", "--work", tmp_path, "--tests", files)
    assert result.returncode == 0, result.stdout + result.stderr[-3000:]
    cases, errors = re.search(r"(\d+) cases, of which (\d+)", result.stdout).groups()
    assert int(cases) > 150
    assert int(errors) > 0


@pytest.mark.extended
def test_the_graphs_of_rare_ops_give_their_stored_outputs(static_bench, shared):
    result = tool(static_bench, "benchmarks.zoo", "--together", "--data", shared / "rare-ops")
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("| pass |") == 16


class Library:
    """Stands for a replayer, with a function of a case's one input in place of a library."""

    def __init__(self, tf, function):
        self._tf, self._function = tf, function

    def run(self, cases, garbage=0):
        return [self._outcome(case.step["feeds"][0]) for case in cases]

    def _outcome(self, feed):
        result = self._function(tensors.decode(feed, self._tf.float32))
        if isinstance(result, int):
            return Outcome(result, "")
        return Outcome(0, "", (tensors.encode("y", self._tf.float32, result),))


RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("theirs", "ours", "differs"),
    [
        (np.exp, lambda x: np.exp(x) * 1.000001, False),
        (np.exp, lambda x: np.exp(x) * 1.001, True),
        (np.exp, lambda x: np.exp(x)[:2], True),
        (lambda x: x - 1, lambda x: x - 1 + 1e-7, False),
        (lambda x: RANDOM.random(3), lambda x: RANDOM.random(3), False),
        (lambda x: RANDOM.random(3), lambda x: 3, True),
        (lambda x: 3, lambda x: x, True),
        (lambda x: 3, lambda x: CRASHED, True),
    ],
)
def test_only_rounding_and_chance_excuse_a_difference(theirs, ours, differs, tf):
    feeds = [tensors.encode("x", tf.float32, [1, 2, 3])]
    case = Case("", b"", {"feeds": feeds, "fetches": [{"name": "y"}]}, frozenset(), frozenset())
    official = Library(tf, theirs)
    expected = [(case, official.run([case])[0])]
    real, _ = judging.differences(expected, Library(tf, ours), official)
    assert bool(real) == differs


@pytest.mark.extended
def test_the_ops_that_need_more_than_their_kernels(static_bench, tmp_path):
    """Conversion tables, Snappy, a function that nothing refers to, and empty elements."""
    files = "/(unicode_transcode_op|compression_ops|padded_batch|csr_.*_dense_mat_mul_grad)_test"
    result = tool(static_bench, "tools.replay", "--work", tmp_path, "--tests", files)
    assert result.returncode == 0, result.stdout + result.stderr[-3000:]


@pytest.mark.extended
def test_eigens_own_convolution_on_aarch64(static_bench, tmp_path):
    """Only floats have our loops, and this file also tests doubles."""
    options = ("--tests", "/conv1d_test", "--platform", "linux-aarch64")
    result = tool(static_bench, "tools.replay", "--work", tmp_path, *options)
    assert result.returncode == 0, result.stdout + result.stderr[-3000:]
