"""`resolver build`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from resolver.builder.entry_points import build
from resolver.builder.options import Form, Options
from resolver.cli import building, findings, loading
from resolver.cli.options import NO_FLAGS, Usage, option, repeatable, switch, with_usage
from resolver.cli.output import show
from resolver.cli.progress import listening
from resolver.host.downloads.artifacts import TENSORFLOW_VERSION
from resolver.host.quoting import one_line
from resolver.plan import make_plan
from resolver.plan.selection import select_index


@with_usage
@building.with_build_flags
def command(
    arguments: building.Arguments,
    out: Annotated[Path, option("--out", "DIR", "Put the library and its headers here.")],
    shared: Options,
    forms: Annotated[
        list[Form] | None,
        repeatable("--as", "FORM", "Deliver as shared (the default), static, wheel or flex."),
    ] = None,
    eager: Annotated[bool, switch("--eager", "Add the TFE_* functions.")] = False,
    optimize: Annotated[
        bool, switch("--optimize", "Build for faster copies of the models, put in DIR/models.")
    ] = False,
    source: Annotated[
        Path | None, option("--source", "DIR", "Your own checkout of TensorFlow 2.14.")
    ] = None,
    verbose: building.Verbose = False,
    usage: Usage = NO_FLAGS,
) -> None:
    """Build a small libtensorflow that runs some models through the C API, and verify it.

    \b
    Examples:
      resolver build saved_model/ --signature serving_default --out dist
      resolver build frozen.pb --feed input --fetch logits --platform linux-aarch64 --out dist
    """
    models, flags = building.models_and_flags(arguments)
    options = replace(
        shared,
        out=out,
        forms=forms or Options.forms,
        source=source,
        eager=eager,
        optimize=optimize,
        bazel_flags=flags,
    )
    needs = loading.load_needs(models, usage=usage)
    with listening(verbose) as listener:
        tf = str(source or TENSORFLOW_VERSION)
        plan = make_plan(needs, select_index(tf, needs, progress=listener.on_download).index)
        # There is no BUILD file here, so advice about labels would not help.
        for text in plan.notes:
            if text not in plan.label_notes:
                listener.on_note(text)
        findings.note_workload(plan, names_targets=False)
        result = build(plan, options, listener)
    building.show_summary(result, verbose)
    show(one_line(f"Its headers, pkg-config file, manifest and licences are in {out}."))
    reason = (
        "the original needs other kernels" if optimize else "the C API cannot read the original"
    )
    for path in result.models:
        show(one_line(f"Ship {path} with it: {reason}."))
