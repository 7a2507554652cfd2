"""One round of the race: each library gets a new process, and they take short turns.

A shared machine can run at half speed for seconds. With short turns, that slows all alike.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.inference.entrants import ROOT, Entrant

_TURNS = 6


@dataclass
class Measured:
    first: float
    error: float | None
    steps: list[float] = field(default_factory=list)
    """The median time of a step in each turn."""
    kibibytes: int = 0


class _Process:
    """A running `contender`. It ends with the stack, which closes its input."""

    def __init__(self, stack: ExitStack, *arguments: object) -> None:
        command = [sys.executable, "-m", "benchmarks.inference.contender", *map(str, arguments)]
        self._log = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        pipe = subprocess.PIPE
        self._process = stack.enter_context(
            subprocess.Popen(
                command, cwd=ROOT, stdin=pipe, stdout=pipe, stderr=self._log, text=True
            )
        )
        self.measured = Measured(**self._answer())

    def take_turn(self) -> None:
        print(file=self._process.stdin, flush=True)
        answer = self._answer()
        self.measured.steps.append(statistics.median(answer["steps"]))
        self.measured.kibibytes = answer["kibibytes"]

    def _answer(self) -> Any:
        assert self._process.stdout
        if line := self._process.stdout.readline():
            return json.loads(line)
        self._log.seek(0)
        sys.exit(f"{self._process.args!r} failed:\n{self._log.read()[-3000:]}")


def run_round(entrants: Mapping[str, Entrant], folder: Path, threads: int) -> dict[str, Measured]:
    with ExitStack() as stack:
        processes = {
            title: _Process(stack, each.kind, each.library, each.model, folder, threads)
            for title, each in entrants.items()
        }
        for _ in range(_TURNS):
            for process in processes.values():
                process.take_turn()
    return {title: process.measured for title, process in processes.items()}
