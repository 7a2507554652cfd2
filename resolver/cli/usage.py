"""What the shared flags say about the use of some models. Kept apart from typer."""

from pathlib import Path
from typing import NamedTuple

from resolver.model.workload import WHOLE_MODEL, Workload


class Usage(NamedTuple):
    workload: Workload = WHOLE_MODEL
    trace: bool = False
    python: str | None = None
    inputs: tuple[Path, ...] = ()

    def flags(self) -> list[str]:
        """The words that say the same to another command."""
        workload = self.workload
        values = {
            "--signature": workload.signatures,
            "--tags": [",".join(workload.tags)] if workload.tags else [],
            "--feed": workload.feeds,
            "--fetch": workload.fetches,
            "--keep": workload.keep,
            "--python": [self.python] if self.python else [],
            "--inputs": [str(path) for path in self.inputs],
        }
        words = [word for flag in values for value in values[flag] for word in (flag, value)]
        return words + ["--trace"] * self.trace


NO_FLAGS = Usage()
