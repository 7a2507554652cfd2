"""Running a command, and what it cost."""

import os
import signal
import statistics
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from resolver.host.cache import cache_dir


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


def share_downloads(cache: Path) -> None:
    """Make a new cache that has compiled nothing, but need not fetch what resolver's own has."""
    cache.mkdir(parents=True)
    for name in ("third-party", "provisioned"):
        (cache_dir() / name).mkdir(parents=True, exist_ok=True)
        (cache / name).symlink_to(cache_dir() / name)


def bazel_servers(cache: Path) -> list[int]:
    """The process ids of the servers of a cache's workspaces."""
    files = cache.glob("workspaces/*/output/server/server.pid.txt")
    return [int(file.read_text()) for file in files]


def cpu_seconds(cache: Path) -> float:
    """Of this process's children, and of Bazel's servers and their compilers, which are none."""
    ticks = 0
    for pid in bazel_servers(cache):
        with suppress(OSError):
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            ticks += sum(map(int, fields[11:15]))
    return sum(os.times()[2:4]) + ticks / os.sysconf("SC_CLK_TCK")


def stop_bazel(cache: Path) -> None:
    for pid in bazel_servers(cache):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
