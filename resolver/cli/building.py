"""What `rebuild` and `build` share: their options, their progress and their report."""

import shutil
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from resolver.cli.output import note, progress_bar, show
from resolver.errors import InputError
from resolver.rebuild import Listener, Rebuilt, Select
from resolver.text.quoting import one_line
from resolver.text.sizes import format_size
from resolver.toolchain.platforms import PLATFORMS


def option(flag: str, metavar: str, text: str) -> object:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False)


Arguments = Annotated[
    list[str],
    typer.Argument(metavar="MODEL... [-- BAZEL_FLAG...]", help="The models that must run."),
]
SelectOption = Annotated[
    Select, typer.Option("--select", help="Keep only the needed types, kernels, files or targets.")
]
Python = Annotated[
    str | None,
    option("--python", "PROGRAM", "The interpreter whose TensorFlow the library must agree with."),
]
BazelOption = Annotated[
    str | None, option("--bazel", "PROGRAM", "Default: a suitable one on PATH, or a pinned one.")
]
Inputs = Annotated[
    list[Path] | None, option("--inputs", "FILE", "An .npz of inputs to verify with. Repeatable.")
]
Tolerance = Annotated[
    float,
    typer.Option("--tolerance", min=0, help="How far each element of an output may be off."),
]
Report = Annotated[
    Path | None, option("--report", "FILE", "Write an HTML page of what takes the room.")
]
MaxSize = Annotated[
    str | None, option("--max-size", "SIZE", "Fail if the library is larger, as in 3MB.")
]
Offline = Annotated[
    bool, typer.Option("--offline", help="Fetch nothing; list what is missing instead.")
]
NoVerify = Annotated[
    bool, typer.Option("--no-verify", help="Deliver the library without running the models in it.")
]
PlatformOption = Annotated[
    str | None,
    option("--platform", "NAME", f"One of {', '.join(known.name for known in PLATFORMS)}."),
]
March = Annotated[
    str, option("--march", "ARCH", "The instruction set. Default: what all such machines have.")
]
Cc = Annotated[str | None, option("--cc", "COMMAND", "Your own compiler for the platform.")]
Sysroot = Annotated[Path | None, option("--sysroot", "DIR", "The system that --cc compiles for.")]
RunnerOption = Annotated[
    str | None, option("--runner", "COMMAND", "Runs the check, in place of an emulator.")
]
SharedLibstdcxx = Annotated[
    bool, typer.Option("--shared-libstdc++", help="Use the system's C++ library, which is smaller.")
]


def models_and_flags(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    # The parser drops the `--`, but only after it can an argument begin with a dash.
    split = next((i for i, word in enumerate(arguments) if _is_flag(word)), len(arguments))
    if not split:
        raise InputError("no model was given", "Name the models before `--`.")
    return list(arguments[:split]), list(arguments[split:])


def _is_flag(word: str) -> bool:
    return word.startswith("-") and not Path(word).exists()


@contextmanager
def interruptible() -> Iterator[None]:
    """Let a termination unwind, as Ctrl-C does, so that files are restored and Bazel is stopped."""
    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    earlier = {number: signal.getsignal(number) for number in signals}

    def stop(number: int, frame: object) -> None:
        for each in signals:
            signal.signal(each, lambda *_: None)
        raise SystemExit(128 + number)

    for number in signals:
        if number != signal.SIGHUP or earlier[number] != signal.SIG_IGN:
            signal.signal(number, stop)
    try:
        yield
    except SystemExit:
        note("Interrupted. Your files are as they were.")
        raise
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def listening() -> Iterator[Listener]:
    """On a terminal, a bar or one line that is rewritten. Elsewhere, a line for each step."""
    is_terminal = sys.stderr.isatty()
    with ExitStack() as bars:
        shown: list[Callable[[str, int, int], None]] = []

        def rewrite(line: str) -> None:
            bars.close()
            shown.clear()
            if is_terminal:
                width = shutil.get_terminal_size().columns - 1
                print(f"\r\x1b[K{one_line(line)[:width]}", end="", file=sys.stderr, flush=True)
            elif line:
                note(one_line(line))

        def on_note(text: str) -> None:
            rewrite("")
            note(f"note: {one_line(text)}")

        def on_download(title: str, done: int, total: int) -> None:
            if not shown:
                rewrite("")
                shown.append(bars.enter_context(progress_bar()))
            shown[0](title, done, total)

        try:
            yield Listener(rewrite, on_note, on_download)
        finally:
            rewrite("")


def show_result(result: Rebuilt) -> None:
    size = format_size(result.library.stat().st_size)
    before = "" if result.size_before is None else f", {format_size(result.size_before)} before"
    show(one_line(f"Built {result.library} ({size}{before})."))
    machine = f" for {result.platform}" if result.platform else ""
    show(f"Its core is TensorFlow {result.core}, from the {result.runtime} runtime{machine}.")
    for path in result.companions:
        show(f"It needs {path.name} ({format_size(path.stat().st_size)}), which is beside it.")
    for line in result.largest:
        show(line)
    ways = [f"{n} {way}" for way, n in sorted(result.actions.items()) if way != "internal"]
    show(f"Bazel's actions: {', '.join(ways) or 'none were needed'}.")
    if result.kernels is None:
        show("NOT VERIFIED: with --no-verify, the library was neither loaded nor run.")
        return
    show(f"It registers all {result.kernels} needed kernels.")
    for each in result.verified:
        outputs = f"{each.outputs} output{' is' if each.outputs == 1 else 's are'}"
        closeness = f"within {each.difference:.1e} of" if each.difference else "equal to"
        show(one_line(f"{each.model}: runs; {outputs} {closeness} Python TensorFlow's."))
        for text in each.notes:
            note(f"note: {one_line(text)}")
