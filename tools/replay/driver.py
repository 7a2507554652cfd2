"""Runs files of TensorFlow's tests with recorder.cc loaded.

Usage: python -m tools.replay.driver RECORDER TREE FOLDER FILE...

TensorFlow is imported once, and each file runs in a fork. All the tests would take hours, most of
them in gradient checks that repeat one call. So a test, and then its file, is ended once it has
used some CPU time without calling a kernel in a new way.
"""

import ctypes
import importlib
import itertools
import multiprocessing
import os
import re
import runpy
import signal
import sys
import time
import unittest
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tools.replay.recording import AS_V1, recording_of

_TEST_PATIENCE_SECONDS = 0.3
_FILE_PATIENCE_SECONDS = 1.2
_HUNG_SECONDS = 180
# The wheel has only some of the modules that the tests of these packages share.
_PACKAGES = ("tensorflow.python.kernel_tests", "tensorflow.python.data.kernel_tests")

# TensorFlow has to be loaded before the recorder, which links to it.
_googletest: Any = importlib.import_module("tensorflow.python.platform.googletest")
_recorder = ctypes.CDLL(sys.argv[1])


class _Patience:
    """Measures the CPU time since the recorder last saw a new op, dtype or error."""

    def __init__(self) -> None:
        self._kinds, self._since = _recorder.CountKinds(), time.process_time()

    def is_over(self, seconds: float) -> bool:
        if (kinds := _recorder.CountKinds()) != self._kinds:
            self._kinds, self._since = kinds, time.process_time()
        return time.process_time() - self._since > seconds


def _flattened(suite: Any) -> Iterator[unittest.TestCase]:
    for each in suite:
        yield from _flattened(each) if isinstance(each, unittest.TestSuite) else [each]


def _varied_first(tests: Iterator[unittest.TestCase]) -> list[unittest.TestCase]:
    """One variant of each parameterized test comes before the second variant of any."""
    variants = defaultdict(list)
    for test in tests:
        variants[type(test), re.split(r"\d|(?<!^test)_", test._testMethodName)[0]].append(test)
    return list(filter(None, itertools.chain(*itertools.zip_longest(*variants.values()))))


def _run_test(test: unittest.TestCase) -> None:
    patience = _Patience()

    def end_if_idle(*_: object) -> None:
        # This is the only exception that unittest lets through.
        if patience.is_over(_TEST_PATIENCE_SECONDS):
            raise KeyboardInterrupt

    _recorder.BeginTest()
    signal.signal(signal.SIGPROF, end_if_idle)
    with suppress(KeyboardInterrupt):
        try:
            signal.setitimer(signal.ITIMER_PROF, 0.05, 0.05)
            unittest.TestSuite([test]).run(unittest.TestResult())
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)


def _run_tests_of_main_module(*_: object) -> None:
    suite = unittest.defaultTestLoader.loadTestsFromModule(sys.modules["__main__"])
    patience = _Patience()
    for test in _varied_first(_flattened(suite)):
        _run_test(test)
        if patience.is_over(_FILE_PATIENCE_SECONDS):
            break
    # Later cases read the files that the tests wrote, so TensorFlow must not clean them up.
    os._exit(0)


def _run_file(path: Path, recording: Path) -> None:
    _recorder.OpenRecording(os.fsencode(recording))
    if path.suffix == AS_V1:
        importlib.import_module("tensorflow").compat.v1.disable_v2_behavior()
    runpy.run_path(str(path).removesuffix(AS_V1), run_name="__main__")


def main(tree: Path, folder: Path, files: list[str]) -> None:
    _googletest.main = _run_tests_of_main_module
    importlib.import_module("absl.flags").FLAGS.mark_as_parsed()
    for name in _PACKAGES:
        importlib.import_module(name).__path__.append(str(tree.joinpath(*name.split("."))))
    for file in files:
        arguments = (tree / file, recording_of(folder, file))
        child = multiprocessing.get_context("fork").Process(target=_run_file, args=arguments)
        child.start()
        child.join(_HUNG_SECONDS)
        child.kill()
        print(f"{file}: ended with {child.exitcode}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:])
