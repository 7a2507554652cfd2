"""Results go to standard output; progress and warnings go to standard error."""

import errno
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TextIO

from resolver.host.quoting import one_line, printable

_KILLED_BY_SIGPIPE = 141
"""The exit code that a shell would report. Windows has no such signal."""
_WORKFLOW_COMMAND = re.compile(r"^([^\S\n]*)(::)", re.M)


def show(text: str = "") -> None:
    """Print a result."""
    _show_line(_sanitized(text))


def show_annotation(level: str, properties: Mapping[str, object], message: str) -> None:
    """Print one of GitHub's workflow commands, which puts a finding on the pull request."""

    def escape(text: object, special: str) -> str:
        return "".join(f"%{ord(c):02X}" if c in special else c for c in one_line(str(text)))

    listed = ",".join(f"{name}={escape(value, '%:,')}" for name, value in properties.items())
    _show_line(f"::{level} {listed}::{escape(message, '%')}")


def show_json(document: object) -> None:
    show(json.dumps(document, indent=2))


def show_bytes(data: bytes) -> None:
    """Print a generated file exactly as it is."""
    try:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except OSError as error:
        _discard(sys.stdout)
        # Windows reports a closed pipe as an invalid argument.
        if error.errno == errno.EPIPE or (error.errno, os.name) == (errno.EINVAL, "nt"):
            sys.exit(_KILLED_BY_SIGPIPE)
        raise OSError(error.errno, error.strerror, "standard output") from error


def flush_results() -> None:
    """Flush what typer has printed, while a failure can still be reported."""
    show_bytes(b"")


def show_table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print aligned columns. No cell is cut, so labels can be copied."""
    lines = [list(heads), *([one_line(cell) for cell in row] for row in rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(heads))]
    show("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def note(text: str) -> None:
    """Print progress or a warning. A closed standard error does not stop the command."""
    try:
        print(_sanitized(text), file=sys.stderr, flush=True)
    except OSError:
        _discard(sys.stderr)


def print_notes(texts: Iterable[str]) -> None:
    for text in texts:
        note(f"note: {one_line(text)}")


def open_closed_streams() -> None:
    """Put the null device in place of each standard stream that the caller has closed.

    The next file to be opened would otherwise get that stream's number. Standard output is opened
    for reading, so that a result which cannot be delivered is still an error.
    """
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            null = os.open(os.devnull, os.O_WRONLY if name == "stderr" else os.O_RDONLY)
            os.dup2(null, number)
            os.set_inheritable(number, True)
            setattr(sys, name, os.fdopen(number, "w" if number else "r"))


def _sanitized(text: str) -> str:
    """Escape anything that a terminal or a GitHub Actions runner would treat as a command."""
    return _WORKFLOW_COMMAND.sub(r"\1\\\2", printable(text))


def _show_line(text: str) -> None:
    show_bytes((text + "\n").encode(sys.stdout.encoding, "backslashreplace"))


def _discard(stream: TextIO) -> None:
    # Python would try the write again as it exits, and complain.
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Show stages as a bar on a terminal, and as one line each elsewhere."""
    with ExitStack() as stack:
        stages: dict[str, Callable[[int, int], None]] = {}

        def report(stage: str, done: int, total: int) -> None:
            if stage not in stages:
                stack.close()
                stages[stage] = _start_stage(stage, stack)
            stages[stage](done, total)

        yield report


def _start_stage(stage: str, stack: ExitStack) -> Callable[[int, int], None]:
    if not sys.stderr.isatty():
        note(stage + "...")
        return lambda done, total: None
    # Imported late: most runs have no stage to show, and rich takes as long to load as they run.
    from rich.console import Console
    from rich.progress import Progress

    bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
    task = bar.add_task(stage, total=None)
    return lambda done, total: bar.update(task, completed=done, total=total if done else None)
