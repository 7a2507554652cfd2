"""What `rebuild` and `build` share: their flags and their summary."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from resolver.builder.compile.units import Select
from resolver.builder.options import Options
from resolver.builder.results import BuildResult, Verification
from resolver.builder.toolchain.platforms import PLATFORMS
from resolver.builder.tools import Tools
from resolver.cli.options import Usage, option, repeatable, switch, with_flags
from resolver.cli.output import note, show
from resolver.cli.progress import listening
from resolver.errors import InputError
from resolver.host.quoting import one_line
from resolver.host.sizes import format_size, parse_size

Arguments = Annotated[
    list[str],
    typer.Argument(metavar="MODEL... [-- BAZEL_FLAG...]", help="The models that must run."),
]
Python = Annotated[
    str | None,
    option("--python", "PROGRAM", "The interpreter whose TensorFlow the library must agree with."),
]
Offline = Annotated[bool, switch("--offline", "Fetch nothing; list what is missing instead.")]
Verbose = Annotated[bool, switch("--verbose", "Show each download, and Bazel's own output.")]
_PLATFORM_NAMES = ", ".join(known.name for known in PLATFORMS)


def _shared_flags(
    platform: Annotated[
        str | None, option("--platform", "NAME", f"One of {_PLATFORM_NAMES}.")
    ] = None,
    march: Annotated[
        str, option("--march", "ARCH", "The instruction set. Default: what all such machines have.")
    ] = "",
    cc: Annotated[str | None, option("--cc", "COMMAND", "Your own compiler.")] = None,
    sysroot: Annotated[
        Path | None, option("--sysroot", "DIR", "The system that --cc compiles for.")
    ] = None,
    shared_libstdcxx: Annotated[
        bool, switch("--shared-libstdc++", "Use the system's C++ library, which is smaller.")
    ] = False,
    runner: Annotated[
        str | None, option("--runner", "COMMAND", "Runs the check, in place of an emulator.")
    ] = None,
    select: Annotated[
        Select, typer.Option(help="Keep only the needed types, kernels, files or targets.")
    ] = Select.TYPES,
    python: Python = None,
    bazel: Annotated[
        str | None,
        option("--bazel", "PROGRAM", "Default: one on PATH that suits, or a pinned one."),
    ] = None,
    inputs: Annotated[
        list[Path] | None, option("--inputs", "FILE", "An .npz to verify with. May be repeated.")
    ] = None,
    tolerance: Annotated[
        float, typer.Option(min=0, help="How far each element of an output may be off.")
    ] = Options.tolerance,
    report: Annotated[
        Path | None, option("--report", "FILE", "Write an HTML page of what takes the room.")
    ] = None,
    max_size: Annotated[
        str | None, option("--max-size", "SIZE", "Fail if the library is larger, as in 3MB.")
    ] = None,
    op_sources: Annotated[
        list[Path] | None, repeatable("--op-source", "FILE", "C++ of a custom op, to compile in.")
    ] = None,
    op_libraries: Annotated[
        list[Path] | None,
        repeatable("--op-library", "FILE", "Its .so for Python. Default: built from the source."),
    ] = None,
    offline: Offline = False,
    no_verify: Annotated[
        bool, switch("--no-verify", "Deliver the library without running the models in it.")
    ] = False,
) -> Options:
    """Its parameters are the flags that `with_build_flags` gives to a command."""
    flags = dict(locals())
    flags["verify"] = not flags.pop("no_verify")
    flags["max_size"] = None if max_size is None else parse_size(max_size)
    flags |= {"op_sources": op_sources or (), "op_libraries": op_libraries or ()}
    return Options(**flags)


with_build_flags = with_flags("shared", _shared_flags)


def with_custom_ops(usage: Usage, options: Options) -> Usage:
    """`usage`, with an interpreter in which `--trace` can run the custom ops."""
    if not usage.trace or not (options.op_sources or options.op_libraries):
        return usage
    with listening(False) as listener:
        return usage._replace(python=Tools(options, options, listener, ops=options).python.program)


def models_and_flags(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    # The parser drops the `--`, but only after it can an argument begin with a dash.
    split = next((i for i, word in enumerate(arguments) if _is_flag(word)), len(arguments))
    if not split:
        raise InputError("no model was given", "Name the models before `--`.")
    return list(arguments[:split]), list(arguments[split:])


def _is_flag(word: str) -> bool:
    return word.startswith("-") and not Path(word).exists()


def show_summary(result: BuildResult, verbose: bool) -> None:
    size = format_size(result.library.stat().st_size)
    before = "" if result.size_before is None else f", {format_size(result.size_before)} before"
    show(one_line(f"Built {result.library} ({size}{before})."))
    core = f"TensorFlow {result.plan.index.release.version}"
    show(f"Its core is {core}, from the {result.runtime} runtime for {result.platform}.")
    for name, path in result.linked.companions.items():
        show(f"It needs {name} ({format_size(path.stat().st_size)}), which is beside it.")
    for line in result.size_summary:
        show(line)
    if verbose:
        ways = [f"{n} {way}" for way, n in sorted(result.actions.items()) if way != "internal"]
        show(f"Bazel's actions: {', '.join(ways) or 'none were needed'}.")
    if (verification := result.verification) is None:
        show("NOT VERIFIED: with --no-verify, the library was neither loaded nor run.")
        return
    show_verification(verification)


def show_verification(verification: Verification) -> None:
    show(f"It registers all {verification.kernels} needed kernels.")
    for each in verification.models:
        outputs = "1 output is" if each.outputs == 1 else f"{each.outputs} outputs are"
        closeness = f"within {each.difference:.1e} of" if each.difference else "equal to"
        runs = "1 run" if each.runs == 1 else f"{each.runs} runs"
        reference = f"Python TensorFlow {verification.tensorflow}'s"
        result = f"runs; {outputs} {closeness} {reference} in {runs}"
        if each.baseline:
            outputs = "1 output" if each.outputs == 1 else f"{each.outputs} outputs"
            result = (
                f"runs in int8; in {runs}, the error of {outputs} is at most "
                f"{each.quantization_error:.2%}, against {each.baseline} in Python TensorFlow "
                + verification.tensorflow
            )
        show(one_line(f"{each.model}: {result}."))
        for text in each.notes:
            note(f"note: {one_line(text)}")
