"""Runs cases in a library, with replayer.c."""

import io
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tensorflow.core.protobuf.config_pb2 import ConfigProto

from resolver.builder.options import Listener, PlatformSettings, ToolSettings
from resolver.builder.toolchain import emulators, zig
from resolver.builder.tools import Tools
from resolver.builder.verify.runner import compiled_program
from resolver.builder.verify.worker import protocol
from resolver.host.resources import native_files
from tools.replay.cases import Case

CRASHED = -1
_END_OF_CASE = protocol.packed("end of case")
# Memory grows with each session, so the cases are shared out among processes.
_CASES_IN_A_PROCESS = 1000
# Much of the time goes into waiting for cases that block.
_PROCESSES = 4


@dataclass(frozen=True)
class Outcome:
    code: int
    """A status code, or `CRASHED`."""
    message: str
    tensors: tuple[dict[str, Any], ...] = ()


class Replayer:
    def __init__(self, library: Path, platform: str, timeout_seconds: int) -> None:
        """A case that waits for longer than the timeout, as for an empty queue, fails."""
        settings = PlatformSettings(platform=platform)
        fetcher = Tools(ToolSettings(), settings, Listener()).fetcher
        compiler = zig.pinned_compiler(settings.machine, "", fetcher)
        text = Path(__file__).with_name("replayer.c").read_text(encoding="utf-8")
        sources = native_files("verify") | {"replayer.c": text}
        program = compiled_program(compiler, sources, "replayer.c")
        self._command = [*emulators.emulator(settings.machine, fetcher), str(program)]
        self._library = library.absolute()
        config = ConfigProto(operation_timeout_in_ms=1000 * timeout_seconds)
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        self._config = config.SerializeToString()
        # Some kernels that wait cannot be cancelled, so the process has a time limit as well.
        self._seconds = timeout_seconds + 2

    def run(self, cases: Sequence[Case], garbage: int = 85) -> list[Outcome]:
        """`garbage` is the byte that fills new memory, which some outputs show."""
        starts = range(0, len(cases), _CASES_IN_A_PROCESS)
        batches = (cases[start : start + _CASES_IN_A_PROCESS] for start in starts)
        with ThreadPoolExecutor(_PROCESSES) as pool:
            done = pool.map(lambda batch: self._run_batch(batch, garbage), batches)
            return [outcome for outcomes in done for outcome in outcomes]

    def _run_batch(self, cases: Sequence[Case], garbage: int) -> list[Outcome]:
        outcomes: list[Outcome] = []
        while len(outcomes) < len(cases):
            outcomes += self._run_until_crash(cases[len(outcomes) :], garbage)
        return outcomes

    def _run_until_crash(self, cases: Sequence[Case], garbage: int) -> list[Outcome]:
        fields: list[Any] = [str(self._library), self._config, self._seconds, len(cases)]
        for case in cases:
            fields += [case.graph, *protocol.step_fields(case.step)]
        environment = {"MALLOC_PERTURB_": str(garbage), "TF_ENABLE_ONEDNN_OPTS": "0"}
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "request").write_bytes(b"".join(map(protocol.packed, fields)))
            done = subprocess.run(
                self._command, cwd=folder, env=os.environ | environment, capture_output=True
            )
            *answers, _ = Path(folder, "answer").read_bytes().split(_END_OF_CASE)
        outcomes = list(map(_outcome, answers))
        if len(outcomes) < len(cases):
            last_words = done.stderr[-300:].decode(errors="replace")
            outcomes.append(Outcome(CRASHED, f"exit code {done.returncode}: {last_words}"))
        return outcomes


def _outcome(answer: bytes) -> Outcome:
    stream = io.BytesIO(answer)
    code, message = protocol.read_number(stream), protocol.read_field(stream)
    return Outcome(code, message.decode(errors="replace"), tuple(_tensors(stream)))


def _tensors(stream: io.BytesIO) -> Iterator[dict[str, Any]]:
    while protocol.read_field(stream):
        yield protocol.read_tensor(stream)
