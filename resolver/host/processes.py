"""Running child processes, and calling worker modules in another Python interpreter."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from resolver.errors import InputError
from resolver.host.files import StrPath

_LAUNCHER = Path(__file__).parent / "launch.py"
_GRACE_SECONDS = 10
# oneDNN would rewrite graphs, and round differently from the kernels that are built here.
_QUIET_TENSORFLOW = {
    "TF_CPP_MIN_LOG_LEVEL": "2",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "CUDA_VISIBLE_DEVICES": "-1",
}


class WorkerError(Exception):
    """A worker raised an exception, or died. `kind` is the exception's class, or `crash`."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def run_captured(command: Sequence[StrPath], **options: Any) -> "subprocess.CompletedProcess[str]":
    """Run a command with no input, and capture its output as text."""
    options |= {"stdin": subprocess.DEVNULL, "encoding": "utf-8", "errors": "replace"}
    return subprocess.run(command, capture_output=True, **options)


@contextmanager
def started(command: Sequence[StrPath], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a child in its own process group. On exit the group is interrupted, then killed."""
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, start_new_session=True, **options
    ) as child:
        try:
            yield child
        finally:
            if sys.platform == "win32":
                # It has no process groups that could be signalled.
                child.kill()
            elif child.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGINT)
                try:
                    with suppress(subprocess.TimeoutExpired):
                        child.communicate(timeout=_GRACE_SECONDS)
                finally:
                    with suppress(ProcessLookupError):
                        os.killpg(child.pid, signal.SIGKILL)


def call_worker(
    module: str,
    request: Mapping[str, object],
    python: StrPath | None = None,
    environment: Mapping[str, str] = _QUIET_TENSORFLOW,
    timeout: float | None = None,
) -> Any:
    """Call `module.main(request)` in `python`. Any path in `request` must be absolute."""
    python = os.fspath(python or sys.executable)
    python = os.path.abspath(python) if os.sep in python else python
    with tempfile.TemporaryDirectory(prefix="resolver-") as scratch:
        asked, answered, log = (Path(scratch, name) for name in ("request", "answer", "log"))
        asked.write_text(json.dumps(request))
        command = (python, "-B", _LAUNCHER, module, asked, answered)
        options = {"cwd": scratch, "env": {**os.environ, **environment}}
        try:
            with log.open("wb") as out, started(command, stdout=out, stderr=out, **options) as run:
                run.wait(timeout)
        except subprocess.TimeoutExpired as error:
            raise WorkerError("timeout", f"it did not finish in {timeout:g} s") from error
        except OSError as error:
            raise InputError(
                f"{python}: cannot run it: {error.strerror}",
                "Give --python an interpreter that has TensorFlow.",
            ) from error
        if not answered.exists():
            code = run.returncode
            end = f"died of {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
            last = log.read_text(errors="replace").strip().splitlines()[-5:]
            raise WorkerError("crash", "\n".join([f"the process {end}", *last]))
        answer = json.loads(answered.read_text())
    if "error" in answer:
        raise WorkerError(answer["type"], answer["error"])
    return answer["result"]
