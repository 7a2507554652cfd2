"""`resolver rebuild`."""

import shlex
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from resolver.buildfile import Patch
from resolver.cli import options
from resolver.cli.output import note, show
from resolver.cli.patch import plan_for_build
from resolver.errors import InputError
from resolver.plan import Origin, make_plan
from resolver.rebuild import Options, Rebuilt, Rehearsal, Select, rebuild, rehearse
from resolver.rebuild.report import format_size, parse_size
from resolver.text.quoting import one_line


class Runtime(str, Enum):
    workspace = "workspace"
    wheel = "wheel"
    static = "static"


def _path(flag: str, metavar: str, text: str) -> object:
    return typer.Option(flag, metavar=metavar, help=text)


@options.with_usage
def command(
    arguments: Annotated[
        list[str],
        typer.Argument(metavar="MODEL... [-- BAZEL_FLAG...]", help="The models that must run."),
    ],
    build: Annotated[Path, typer.Option("--build", metavar="FILE", help="The BUILD file.")],
    runtime: Annotated[
        Runtime | None,
        typer.Option(help="Default: workspace inside TensorFlow's checkout, else wheel."),
    ] = None,
    out: Annotated[
        Path | None, _path("--out", "DIR", "Put the library and the patch here.")
    ] = None,
    tf: options.Tf = None,
    source: Annotated[
        Path | None, _path("--source", "DIR", "TensorFlow's source, if --tf is not a checkout.")
    ] = None,
    rule: options.Rule = None,
    target: Annotated[
        str, typer.Option(metavar="NAME", help="The rule that links the library, if several do.")
    ] = "",
    prune: Annotated[bool, typer.Option("--prune", help="Also remove unused kernel deps.")] = False,
    select: Annotated[
        Select, typer.Option(help="Keep only the needed types, kernels, files or targets.")
    ] = Select.TYPES,
    device: options.DeviceOption = options.Device.cpu,
    memmapped: Annotated[
        bool, typer.Option(help="Also add what a .pb needs once it is converted to .pbmm.")
    ] = False,
    python: Annotated[
        str | None, _path("--python", "PROGRAM", "An interpreter that has TensorFlow.")
    ] = None,
    bazel: Annotated[str | None, _path("--bazel", "PROGRAM", "Default: the one on PATH.")] = None,
    inputs: Annotated[
        Path | None, _path("--inputs", "FILE", "An .npz of inputs to verify with.")
    ] = None,
    tolerance: Annotated[
        float, typer.Option(min=0, help="How far outputs may be off, relative to the largest.")
    ] = Options.tolerance,
    report: Annotated[
        Path | None, _path("--report", "FILE", "Write an HTML page of what takes the room.")
    ] = None,
    max_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Fail if the library is larger, as in 3MB.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the commands, and change nothing.")
    ] = False,
    usage: options.Usage = options.NO_FLAGS,
) -> None:
    """Patch a BUILD file, build its library, and prove that the models run in it.

    \b
    Examples:
      resolver rebuild output_graph.pb --build tensorflow/native_client/BUILD
      resolver rebuild output_graph.pb --build native_client/BUILD --runtime wheel \\
          --tf ~/src/tensorflow --out dist -- --remote_cache=http://cache.example
    """
    # The parser drops the `--`, but only after it can an argument begin with a dash.
    split = next((i for i, word in enumerate(arguments) if _is_flag(word)), len(arguments))
    models, flags = arguments[:split], arguments[split:]
    if not models:
        raise InputError("no model was given", "Name the models before `--`.")
    chosen = Options(
        runtime=runtime.value if runtime else None,
        source=source,
        rule=rule,
        prune=prune,
        target=target,
        out=out,
        select=select,
        python=python,
        bazel=bazel,
        bazel_flags=flags,
        inputs=inputs,
        tolerance=tolerance,
        report=report,
        max_size=None if max_size is None else parse_size(max_size),
    )
    tf = tf or (str(source) if source else None)
    plan, site = plan_for_build(models, build, rule, tf, device, memmapped, usage)
    # A client that already links what .pbmm files need must not lose it to the selection.
    mapped = make_plan(plan.needs, plan.index, memmapped=True)
    wanted = {p.target for p in mapped.provisions if p.origin is Origin.MEMMAPPED}
    if wanted <= {entry.label for entry in site.entries}:
        plan = mapped
    if dry_run:
        _show_rehearsal(rehearse(plan, build, chosen))
        return
    with _interruptible(), _progress() as progress:
        if "--nobuild" in flags:
            rehearse(plan, build, chosen, progress)
            result = None
        else:
            result = rebuild(plan, build, chosen, progress)
    if result:
        _show_result(result)
    else:
        show("Bazel's analysis passed. With --nobuild, nothing was built, verified or changed.")


def _is_flag(word: str) -> bool:
    return word.startswith("-") and not Path(word).exists()


@contextmanager
def _interruptible() -> Iterator[None]:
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
def _progress() -> Iterator[Callable[[str], None]]:
    """One line that is rewritten on a terminal, and a line for each step elsewhere."""
    if not sys.stderr.isatty():
        yield lambda line: note(one_line(line))
        return

    def rewrite(line: str) -> None:
        width = shutil.get_terminal_size().columns - 1
        print(f"\r\x1b[K{one_line(line)[:width]}", end="", file=sys.stderr, flush=True)

    try:
        yield rewrite
    finally:
        rewrite("")


def _show_patch(patch: Patch, verb: str) -> None:
    for text in patch.notes:
        note(f"note: {one_line(text)}")
    for change in patch.files:
        counts = f"{len(patch.added)} added, {len(patch.removed)} removed"
        show(one_line(f"{verb} the deps of {patch.rule} in {change.path}: {counts}."))


def _show_rehearsal(rehearsal: Rehearsal) -> None:
    """A shell script, with what is no command as comments."""
    _show_patch(rehearsal.patch, "# Would patch")
    for label in rehearsal.patch.added:
        show(f"#   + {one_line(label)}")
    for path in rehearsal.files:
        show(f"# Would write {one_line(str(path))}")
    if rehearsal.runtime != "workspace":
        show("# Would generate this workspace, and add to it the files that the linker asks for.")
    show(shlex.join(["cd", str(rehearsal.folder)]))
    show(shlex.join(rehearsal.command))


def _show_result(result: Rebuilt) -> None:
    _show_patch(result.patch, "Patched")
    size = format_size(result.library.stat().st_size)
    before = "" if result.size_before is None else f", {format_size(result.size_before)} before"
    show(one_line(f"Built {result.library} ({size}{before})."))
    for path in result.companions:
        show(f"It needs {path.name} ({format_size(path.stat().st_size)}), which is beside it.")
    for line in result.largest:
        show(line)
    ways = [f"{n} {way}" for way, n in sorted(result.actions.items()) if way != "internal"]
    show(f"Bazel's actions: {', '.join(ways) or 'none were needed'}.")
    if result.kernels is None:
        show("Its kernels could not be listed.")
    else:
        show(f"It registers all {result.kernels} needed kernels.")
    for each in result.verified:
        if each.not_run:
            reached = "loaded, but not run" if each.loaded else "neither loaded nor run"
            show(one_line(f"{each.model}: {reached}: {each.not_run}"))
        else:
            outputs = f"{each.outputs} output{' is' if each.outputs == 1 else 's are'}"
            closeness = f"within {each.difference:.1e} of" if each.difference else "equal to"
            show(one_line(f"{each.model}: runs; {outputs} {closeness} Python TensorFlow's."))
        for text in each.notes:
            note(f"note: {one_line(text)}")
