"""`resolver build`."""

from pathlib import Path
from typing import Annotated

import typer

from resolver.cli import building, loading, options
from resolver.cli.output import show
from resolver.provision.supplies import TENSORFLOW_VERSION
from resolver.rebuild import Options, Select, build
from resolver.text.quoting import one_line
from resolver.text.sizes import parse_size


@options.with_usage
def command(
    arguments: building.Arguments,
    out: Annotated[Path, building.option("--out", "DIR", "Put the library and its headers here.")],
    eager: Annotated[bool, typer.Option("--eager", help="Add the TFE_* functions.")] = False,
    optimize: Annotated[
        bool,
        typer.Option(
            "--optimize", help="Build for faster copies of the models, put in DIR/models."
        ),
    ] = False,
    platform: building.PlatformOption = None,
    march: building.March = "",
    cc: building.Cc = None,
    sysroot: building.Sysroot = None,
    runner: building.RunnerOption = None,
    shared_libstdcxx: building.SharedLibstdcxx = False,
    source: Annotated[
        Path | None, building.option("--source", "DIR", "Your own checkout of TensorFlow 2.14.")
    ] = None,
    select: building.SelectOption = Select.TYPES,
    python: building.Python = None,
    bazel: building.BazelOption = None,
    inputs: building.Inputs = None,
    tolerance: building.Tolerance = Options.tolerance,
    report: building.Report = None,
    max_size: building.MaxSize = None,
    offline: building.Offline = False,
    no_verify: building.NoVerify = False,
    usage: options.Usage = options.NO_FLAGS,
) -> None:
    """Build a small libtensorflow that runs some models through the C API, and prove that it does.

    \b
    Examples:
      resolver build saved_model/ --signature serving_default --out dist
      resolver build frozen.pb --feed input --fetch logits --platform linux-aarch64 --out dist
    """
    models, flags = building.models_and_flags(arguments)
    chosen = Options(
        source=source,
        out=out,
        select=select,
        python=python,
        bazel=bazel,
        bazel_flags=flags,
        inputs=inputs,
        tolerance=tolerance,
        report=report,
        max_size=None if max_size is None else parse_size(max_size),
        offline=offline,
        verify=not no_verify,
        platform=platform,
        march=march,
        cc=cc,
        sysroot=sysroot,
        runner=runner,
        shared_libstdcxx=shared_libstdcxx,
        eager=eager,
        optimize=optimize,
    )
    plan = loading.load_plan(models, str(source or TENSORFLOW_VERSION), usage=usage)
    with building.interruptible(), building.listening() as listener:
        result = build(plan, chosen, listener)
    building.show_result(result)
    show(one_line(f"Its headers, pkg-config file, manifest and licences are in {out}."))
    for path in result.optimized:
        show(one_line(f"Ship {path} with it: the original model needs other kernels."))
    for path in result.converted:
        show(one_line(f"Ship {path} with it: the C API cannot read the original's format."))
