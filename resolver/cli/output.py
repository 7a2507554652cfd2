"""Results go to standard output; progress and warnings go to standard error."""

import json
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from resolver.text.quoting import one_line, printable


def show(text: str = "") -> None:
    """Print a result."""
    show_bytes((printable(text) + "\n").encode(sys.stdout.encoding, "backslashreplace"))


def show_json(document: object) -> None:
    show(json.dumps(document, indent=2))


def show_bytes(data: bytes) -> None:
    """Print a generated file exactly as it is."""
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python would try the write again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(128 + signal.SIGPIPE)
        raise


def show_table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print aligned columns. No cell is cut, so labels can be copied."""
    lines = [list(heads), *([one_line(cell) for cell in row] for row in rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(heads))]
    show("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def note(text: str) -> None:
    """Print progress or a warning."""
    print(printable(text), file=sys.stderr, flush=True)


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
