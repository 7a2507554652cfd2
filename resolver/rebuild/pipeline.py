"""Patch, build, verify, and only then keep the result."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from resolver.bazel.invocation import Progress
from resolver.cache import cache_dir, digest
from resolver.errors import FindingError
from resolver.plan import Plan
from resolver.rebuild import report
from resolver.rebuild.delivery import applied, deliver, require_writable
from resolver.rebuild.preparation import Prepared, prepare
from resolver.rebuild.records import Built, Options, Rebuilt, Rehearsal
from resolver.rebuild.report import timings
from resolver.rebuild.verify import verify
from resolver.reference.recording import Reference, reference
from resolver.system.files import StrPath

_DEFAULTS = Options()
_PATCH_NAME = "BUILD.patch"


def _silent(line: str) -> None:
    pass


def rebuild(
    plan: Plan, build: StrPath, options: Options = _DEFAULTS, on_progress: Progress = _silent
) -> Rebuilt:
    """Make the library that `build` describes run the plan's models, and prove that it does.

    If anything fails, the user's files are left as they were.
    """
    job = prepare(plan, build, options, on_progress)
    folder = _destination(job, options)
    written = [change.path for change in (*job.edits, *job.patch.files)]
    for path in filter(None, [*written, options.report, folder and folder / _PATCH_NAME]):
        require_writable(Path(path))
    name = job.project.library_label(options.target).rpartition(":")[2]
    earlier = (folder or job.project.root / "bazel-bin" / job.project.package) / name
    invoker = job.builder.invoker
    with (
        invoker.session(),
        applied(job.edits),
        tempfile.TemporaryDirectory(dir=invoker.logs) as scratch,
    ):
        size_before = earlier.stat().st_size if earlier.is_file() else None
        references = [reference(model, job.wheel, options) for model in plan.needs.models]
        built = _build(job, references)
        on_progress("Verifying")
        moved = built if job.runtime == "workspace" else _moved(built, Path(scratch))
        kernels, verified = verify(moved, job.builder.provisions, references, options)
        result = Rebuilt(
            plan=plan,
            runtime=job.runtime,
            library=built.library,
            size_before=size_before,
            companions=(),
            patch=job.patch,
            kernels=kernels,
            verified=verified,
            actions=dict(invoker.actions),
            log=invoker.log,
            units=built.units,
            profiles=tuple(invoker.profiles),
            link_map=built.link_map,
        )
        result = _within_budget(result, options)
        with applied(job.patch.files):
            return _delivered(result, built, job, folder, Path(scratch)) if folder else result


def rehearse(
    plan: Plan, build: StrPath, options: Options = _DEFAULTS, on_progress: Progress | None = None
) -> Rehearsal:
    """What `rebuild` would do. No file of the user's is left changed.

    With `on_progress`, the command is also run, for the sake of Bazel flags such as `--nobuild`.
    """
    job = prepare(plan, build, options, on_progress or _silent, need_tools=bool(on_progress))
    if on_progress:
        with job.builder.invoker.session(), applied(job.edits, keep=False):
            job.builder.run()
    files = tuple(dict.fromkeys(change.path for change in (*job.edits, *job.patch.files)))
    command = tuple(job.builder.command())
    return Rehearsal(job.runtime, job.patch, files, job.builder.invoker.folder, command)


def _destination(job: Prepared, options: Options) -> Path | None:
    """Where the library goes. The next build in a generated workspace would overwrite it."""
    if options.out:
        return Path(os.path.abspath(options.out))
    if job.runtime == "workspace":
        return None
    return cache_dir() / "libraries" / f"{job.runtime}-{digest(str(job.project.build))}"


def _build(job: Prepared, references: Sequence[Reference]) -> Built:
    ranks = [each.rank for each in references if each.rank is not None]
    try:
        return job.builder.build(max(ranks) if len(ranks) == len(references) else None)
    finally:
        timings.remember(job.builder.invoker.profiles, job.runtime)


def _moved(built: Built, folder: Path) -> Built:
    """The library away from Bazel's tree, where it can only find what will be shipped with it."""
    deliver(folder, {built.library.name: built.library})
    for name, path in built.companions.items():
        (folder / name).symlink_to(path)
    return replace(built, library=folder / built.library.name)


def _within_budget(result: Rebuilt, options: Options) -> Rebuilt:
    """The report comes first, since it is most wanted when the library is too large."""
    if options.report:
        measured = report.measure(result)
        report.write_page(measured, options.report)
        result = replace(result, largest=tuple(report.summary(measured)))
    size, budget = result.library.stat().st_size, options.max_size
    if budget is not None and size > budget:
        raise FindingError(
            f"{result.library.name} has {size:,} bytes, which is over the budget of {budget:,}",
            f"{options.report or '--report FILE'} shows what takes the room.",
        )
    return result


def _delivered(
    result: Rebuilt, built: Built, job: Prepared, folder: Path, scratch: Path
) -> Rebuilt:
    # Its paths start with the client's folder, as in native_client/BUILD.
    patch = scratch / _PATCH_NAME
    patch.write_bytes(job.patch.diff(job.project.build.resolve().parent.parent))
    deliver(folder, {built.library.name: built.library, **built.companions, _PATCH_NAME: patch})
    companions = tuple(folder / name for name in built.companions)
    return replace(result, library=folder / built.library.name, companions=companions)
