"""Running a command, and what it cost."""

import os
import statistics
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float
    """The peak resident memory of the largest process."""

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s | {self.mebibytes:.0f} MiB"


def measure(command: Sequence[object], runs: int = 1, expected: int = 0) -> Cost:
    """The median wall time and the highest memory of some runs."""
    times, peaks = [], []
    for _ in range(runs):
        start = time.perf_counter()
        quiet = subprocess.DEVNULL
        child = subprocess.Popen(list(map(str, command)), stdout=quiet, stderr=quiet)
        _, status, usage = os.wait4(child.pid, 0)
        times.append(time.perf_counter() - start)
        peaks.append(usage.ru_maxrss / 1024)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != expected:
            raise subprocess.CalledProcessError(child.returncode, child.args)
    return Cost(statistics.median(times), max(peaks))
