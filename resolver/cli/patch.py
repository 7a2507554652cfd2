"""`resolver patch`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from resolver.buildfile import Patch, make_patch
from resolver.buildfile.locate import Site, find_site
from resolver.buildfile.source import BuildFile
from resolver.cli import findings, loading, options
from resolver.cli.options import option, switch
from resolver.cli.output import note, print_notes, show_bytes
from resolver.errors import InputError
from resolver.host.quoting import one_line
from resolver.index import Index
from resolver.plan import Origin, Plan, make_plan
from resolver.plan.selection.choice import likely_indexes


@options.with_usage
def command(
    models: options.Models,
    build: Annotated[Path, option("--build", "FILE", "The BUILD file.")],
    write: Annotated[bool, switch("--write", "Apply the patch too.")] = False,
    rule: options.Rule = None,
    prune: Annotated[
        bool, switch("--prune", "Remove unused kernel deps, unless marked # keep.")
    ] = False,
    slim: Annotated[
        bool, switch("--slim", "Add targets of just the needed files to the checkout.")
    ] = False,
    tf: options.Tf = None,
    device: options.DeviceOption = options.Device.cpu,
    memmapped: options.Memmapped = False,
    usage: options.Usage = options.NO_FLAGS,
) -> None:
    """Print the diff that makes a BUILD file cover some models.

    \b
    Examples:
      resolver patch output_graph.pb --build native_client/BUILD | git apply
      resolver patch output_graph.pb --build native_client/BUILD --prune --write
    """
    plan, site = plan_for_build(models, build, rule, tf, device, memmapped, usage)
    patch = make_patch(plan, build, rule=rule, prune=prune, slim=slim)
    print_notes(patch.notes)
    if tf is None:
        note_other_releases(
            plan, site, "patch", lambda p: make_patch(p, build, rule=rule, prune=prune).files
        )
    base = _base(patch, site.build)
    if write:
        patch.write()
    show_bytes(patch.diff(base))
    counts = f"{len(patch.added)} added, {len(patch.removed)} removed"
    holder = patch.rule + f" (for {site.rule.name})" * (patch.rule != site.rule.name)
    if not patch.files:
        note(one_line(f"{site.rule.name} in {build} needs no change."))
    elif write:
        note(one_line(f"Patched the deps of {holder} in {build}: {counts}."))
    else:
        place = "" if base == Path.cwd().resolve() else f" Its paths start at {base}."
        note(one_line(f"Deps of {holder}: {counts}. --write applies this diff.{place}"))
    if patch.gaps:
        note(findings.gaps_text(patch.gaps))
    raise typer.Exit(1 if patch.gaps else 0)


def plan_for_build(
    models: list[str],
    build: Path,
    rule: str | None,
    tf: str | None,
    device: options.Device,
    memmapped: bool,
    usage: options.Usage = options.NO_FLAGS,
) -> tuple[Plan, Site]:
    """The plan, on the TensorFlow that the BUILD file's workspace and labels point to."""
    site = find_site(BuildFile.read(build), rule)
    known = {entry.label for entry in site.entries}
    near = site.build.path.parent
    plan = loading.load_plan(
        models, tf, device, memmapped=memmapped, near=near, labels=known, usage=usage
    )
    return plan, site


def note_other_releases(
    plan: Plan, site: Site, noun: str, result: Callable[[Plan], object]
) -> None:
    """Warn if the release was guessed, and another likely release gives a different `result`."""
    known = {entry.label for entry in site.entries}
    likely = likely_indexes(plan.needs, site.build.path.parent, known)
    memmapped = any(provision.origin is Origin.MEMMAPPED for provision in plan.provisions)

    def result_on(index: Index) -> object:
        try:
            return result(make_plan(plan.needs, index, memmapped=memmapped))
        except InputError:
            return None

    own = result(plan) if likely else None
    others = [i.name for i in likely if i is not plan.index and result_on(i) != own]
    if others:
        note(
            f"warning: the release is a guess, and TensorFlow {' or '.join(others)} would give "
            f"another {noun}. Say which you build with --tf."
        )


def _base(patch: Patch, build: BuildFile) -> Path:
    """The current folder if it holds every changed file, else the nearest workspace that does."""
    here = Path.cwd().resolve()
    paths = [change.path.resolve() for change in patch.files]
    if all(path.is_relative_to(here) for path in paths):
        return here
    return Path(os.path.commonpath([build.workspace.resolve(), *(p.parent for p in paths)]))
