"""`resolver rebuild`."""

import shlex
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from resolver.builder.entry_points import rebuild, rehearse, rule_to_patch
from resolver.builder.options import Options
from resolver.builder.results import DryRun
from resolver.buildfile import Patch
from resolver.cli import building, options
from resolver.cli.options import option, switch
from resolver.cli.output import note, show
from resolver.cli.patch import plan_for_build
from resolver.cli.progress import listening
from resolver.host.quoting import one_line
from resolver.plan import Origin, make_plan


class Runtime(str, Enum):
    workspace = "workspace"
    static = "static"
    wheel = "wheel"


@options.with_usage
@building.with_build_flags
def command(
    arguments: building.Arguments,
    build: Annotated[Path, option("--build", "FILE", "The BUILD file.")],
    shared: Options,
    runtime: Annotated[
        Runtime | None, typer.Option(help="Default: the first of these that can work.")
    ] = None,
    out: Annotated[
        Path | None, option("--out", "DIR", "Put the library and the patch here.")
    ] = None,
    tf: options.Tf = None,
    source: Annotated[
        Path | None, option("--source", "DIR", "Your TensorFlow's source, if --tf is no checkout.")
    ] = None,
    rule: options.Rule = None,
    target: Annotated[
        str, option("--target", "NAME", "The rule that links the library, if several do.")
    ] = "",
    prune: Annotated[bool, switch("--prune", "Also remove unused kernel deps.")] = False,
    device: options.DeviceOption = options.Device.cpu,
    memmapped: Annotated[
        bool, typer.Option(help="Also add what a .pb needs once it is converted to .pbmm.")
    ] = False,
    dry_run: Annotated[
        bool, switch("--dry-run", "Print the commands, and change nothing.")
    ] = False,
    verbose: building.Verbose = False,
    usage: options.Usage = options.NO_FLAGS,
) -> None:
    """Patch a BUILD file, build its library, and verify that the models run in it.

    \b
    Examples:
      resolver rebuild output_graph.pb --build native_client/BUILD --out dist
      resolver rebuild output_graph.pb --build native_client/BUILD \\
          --platform linux-aarch64 --out dist -- --remote_cache=http://cache.example
    """
    models, flags = building.models_and_flags(arguments)
    chosen = replace(
        shared,
        runtime=runtime.value if runtime else None,
        source=source,
        rule=rule,
        prune=prune,
        target=target,
        out=out,
        bazel_flags=flags,
    )
    tf = tf or (str(source) if source else None)
    rule = rule_to_patch(build, chosen)
    usage = building.with_custom_ops(usage, chosen)
    plan, site = plan_for_build(models, build, rule, tf, device, memmapped, usage)
    # A client that already links what .pbmm files need must not lose it to the selection.
    mapped = make_plan(plan.needs, plan.index, memmapped=True)
    wanted = {p.target for p in mapped.provisions if p.origin is Origin.MEMMAPPED}
    if wanted <= {entry.label for entry in site.entries}:
        plan = mapped
    if dry_run or "--nobuild" in flags:
        with listening(verbose) as listener:
            preview = rehearse(plan, build, chosen, listener, analyze=not dry_run)
        if dry_run:
            _show_script(preview)
        else:
            show("Bazel's analysis passed. With --nobuild, nothing was built, verified or changed.")
        return
    with listening(verbose) as listener:
        result = rebuild(plan, build, chosen, listener)
    _show_patch(result.patch, "Patched")
    building.show_summary(result, verbose)


def _show_patch(patch: Patch, verb: str) -> None:
    for text in patch.notes:
        note(f"note: {one_line(text)}")
    for change in patch.files:
        counts = f"{len(patch.added)} added, {len(patch.removed)} removed"
        show(one_line(f"{verb} the deps of {patch.rule} in {change.path}: {counts}."))


def _show_script(preview: DryRun) -> None:
    """A shell script of the commands, with everything else as comments."""
    for title in preview.fetched:
        show(f"# Would fetch {title}")
    _show_patch(preview.patch, "# Would patch")
    for label in preview.patch.added:
        show(f"#   + {one_line(label)}")
    for path in preview.files:
        show(f"# Would write {one_line(str(path))}")
    if preview.runtime != "workspace":
        show("# Would generate this workspace, and add to it the files that the linker asks for.")
    show(shlex.join(["cd", str(preview.folder)]))
    show(shlex.join(preview.command))
