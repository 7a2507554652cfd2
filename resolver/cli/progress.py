"""Showing the progress of a build, and stopping it cleanly."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from resolver.builder.options import Listener
from resolver.cli.output import note
from resolver.host.quoting import one_line


@contextmanager
def listening(verbose: bool) -> Iterator[Listener]:
    """A terminal gets one progress bar. A pipe gets one line for each stage."""
    has_bar = sys.stderr.isatty() and not verbose
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, disable=not has_bar)
    task = bar.add_task("Planning", total=None)
    announced: set[str] = set()
    stage = ""

    def announce(text: str) -> None:
        if not has_bar and text not in announced:
            announced.add(text)
            note(f"{one_line(text)}...")

    def on_progress(name: str) -> None:
        nonlocal stage, task
        stage = one_line(name)
        announce(stage)
        bar.remove_task(task)
        task = bar.add_task(stage, total=None)

    def on_download(title: str, done: int, total: int) -> None:
        announce(title if verbose else "Getting tools and sources")
        bar.update(task, description=one_line(title), completed=done, total=total or None)

    def on_steps(done: int, total: int) -> None:
        bar.update(task, description=f"{stage}: {done} of {total}", completed=done, total=total + 1)

    with _interruptible(), bar:
        yield Listener(
            on_progress,
            lambda text: note(f"note: {one_line(text)}"),
            on_download,
            on_steps,
            note if verbose else lambda line: None,
        )


@contextmanager
def _interruptible() -> Iterator[None]:
    """Let a termination unwind, as Ctrl-C does, so that files are restored and Bazel is stopped."""
    signals = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    earlier = {number: signal.getsignal(number) for number in signals}

    def stop(number: int, frame: object) -> None:
        for each in signals:
            signal.signal(each, lambda *_: None)
        raise SystemExit(128 + number)

    for number in signals:
        if number.name != "SIGHUP" or earlier[number] != signal.SIG_IGN:
            signal.signal(number, stop)
    try:
        yield
    except SystemExit:
        note("Interrupted. Your files are as they were.")
        raise
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
