"""`resolver rebuild`."""

import shlex
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from resolver.buildfile import Patch
from resolver.cli import building, options
from resolver.cli.output import note, show
from resolver.cli.patch import plan_for_build
from resolver.plan import Origin, make_plan
from resolver.rebuild import Options, Rehearsal, Select, rebuild, rehearse
from resolver.rebuild.preparation import judged_rule
from resolver.text.quoting import one_line
from resolver.text.sizes import parse_size


class Runtime(str, Enum):
    workspace = "workspace"
    wheel = "wheel"
    static = "static"


@options.with_usage
def command(
    arguments: building.Arguments,
    build: Annotated[Path, typer.Option("--build", metavar="FILE", help="The BUILD file.")],
    runtime: Annotated[
        Runtime | None, typer.Option(help="Default: the first of these that can work.")
    ] = None,
    out: Annotated[
        Path | None, building.option("--out", "DIR", "Put the library and the patch here.")
    ] = None,
    tf: options.Tf = None,
    source: Annotated[
        Path | None,
        building.option("--source", "DIR", "Your TensorFlow's source, if --tf is not a checkout."),
    ] = None,
    rule: options.Rule = None,
    target: Annotated[
        str, typer.Option(metavar="NAME", help="The rule that links the library, if several do.")
    ] = "",
    prune: Annotated[bool, typer.Option("--prune", help="Also remove unused kernel deps.")] = False,
    select: building.SelectOption = Select.TYPES,
    device: options.DeviceOption = options.Device.cpu,
    memmapped: Annotated[
        bool, typer.Option(help="Also add what a .pb needs once it is converted to .pbmm.")
    ] = False,
    python: building.Python = None,
    bazel: building.BazelOption = None,
    inputs: building.Inputs = None,
    tolerance: building.Tolerance = Options.tolerance,
    report: building.Report = None,
    max_size: building.MaxSize = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the commands, and change nothing.")
    ] = False,
    offline: building.Offline = False,
    no_verify: building.NoVerify = False,
    platform: building.PlatformOption = None,
    march: building.March = "",
    cc: building.Cc = None,
    sysroot: building.Sysroot = None,
    runner: building.RunnerOption = None,
    shared_libstdcxx: building.SharedLibstdcxx = False,
    usage: options.Usage = options.NO_FLAGS,
) -> None:
    """Patch a BUILD file, build its library, and prove that the models run in it.

    \b
    Examples:
      resolver rebuild output_graph.pb --build native_client/BUILD --out dist
      resolver rebuild output_graph.pb --build native_client/BUILD --runtime static \\
          --platform linux-aarch64 --out dist -- --remote_cache=http://cache.example
    """
    models, flags = building.models_and_flags(arguments)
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
        offline=offline,
        verify=not no_verify,
        platform=platform,
        march=march,
        cc=cc,
        sysroot=sysroot,
        runner=runner,
        shared_libstdcxx=shared_libstdcxx,
    )
    tf = tf or (str(source) if source else None)
    plan, site = plan_for_build(
        models, build, judged_rule(build, chosen), tf, device, memmapped, usage
    )
    # A client that already links what .pbmm files need must not lose it to the selection.
    mapped = make_plan(plan.needs, plan.index, memmapped=True)
    wanted = {p.target for p in mapped.provisions if p.origin is Origin.MEMMAPPED}
    if wanted <= {entry.label for entry in site.entries}:
        plan = mapped
    if dry_run:
        _show_rehearsal(rehearse(plan, build, chosen))
        return
    with building.interruptible(), building.listening() as progress:
        if "--nobuild" in flags:
            rehearse(plan, build, chosen, progress)
            result = None
        else:
            result = rebuild(plan, build, chosen, progress)
    if result:
        _show_patch(result.patch, "Patched")
        building.show_result(result)
    else:
        show("Bazel's analysis passed. With --nobuild, nothing was built, verified or changed.")


def _show_patch(patch: Patch, verb: str) -> None:
    for text in patch.notes:
        note(f"note: {one_line(text)}")
    for change in patch.files:
        counts = f"{len(patch.added)} added, {len(patch.removed)} removed"
        show(one_line(f"{verb} the deps of {patch.rule} in {change.path}: {counts}."))


def _show_rehearsal(rehearsal: Rehearsal) -> None:
    """A shell script, with what is no command as comments."""
    for text in rehearsal.notes:
        note(f"note: {one_line(text)}")
    for title in rehearsal.fetched:
        show(f"# Would fetch {title}")
    _show_patch(rehearsal.patch, "# Would patch")
    for label in rehearsal.patch.added:
        show(f"#   + {one_line(label)}")
    for path in rehearsal.files:
        show(f"# Would write {one_line(str(path))}")
    if rehearsal.runtime != "workspace":
        show("# Would generate this workspace, and add to it the files that the linker asks for.")
    show(shlex.join(["cd", str(rehearsal.folder)]))
    show(shlex.join(rehearsal.command))
