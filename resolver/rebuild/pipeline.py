"""Patch, build, verify, and only then keep the result."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from resolver.errors import FindingError
from resolver.files import StrPath, cache_dir
from resolver.plan import Plan
from resolver.rebuild.delivery import applied, deliver, require_writable
from resolver.rebuild.folders import digest
from resolver.rebuild.invocation import Progress
from resolver.rebuild.preparation import Prepared, prepare
from resolver.rebuild.records import Built, Options, Rebuilt, Rehearsal
from resolver.rebuild.references import reference
from resolver.rebuild.verify import verify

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
    for change in (*job.edits, *job.patch.files):
        require_writable(change.path)
    if folder:
        require_writable(folder / _PATCH_NAME)
    invoker = job.builder.invoker
    name = job.project.library_label(options.target).rpartition(":")[2]
    earlier = (folder or job.project.root / "bazel-bin" / job.project.package) / name
    with invoker.session(), applied(job.edits), tempfile.TemporaryDirectory() as scratch:
        size_before = earlier.stat().st_size if earlier.is_file() else None
        references = [reference(model, job.wheel, options) for model in plan.needs.models]
        ranks = [each.rank for each in references if each.rank is not None]
        built = job.builder.build(max(ranks) if len(ranks) == len(references) else None)
        files = {built.library.name: built.library, **built.companions}
        on_progress("Verifying")
        moved = _moved(built, Path(scratch)) if built.probe else built
        kernels, verified = verify(moved, job.builder.provisions, references, options)
        _check_size(built.library, options.max_size)
        if options.out:
            files[_PATCH_NAME] = Path(scratch, _PATCH_NAME)
            files[_PATCH_NAME].write_bytes(
                job.patch.diff(job.project.build.resolve().parent.parent)
            )
        with applied(job.patch.files):
            if folder:
                deliver(folder, files)
    return Rebuilt(
        plan=plan,
        runtime=job.runtime,
        library=folder / built.library.name if folder else built.library,
        size_before=size_before,
        companions=tuple(folder / name for name in built.companions) if folder else (),
        patch=job.patch,
        kernels=kernels,
        verified=verified,
        actions=dict(invoker.actions),
        log=invoker.log,
        units=built.units,
        profiles=tuple(invoker.profiles),
        link_map=built.link_map,
    )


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


def _moved(built: Built, folder: Path) -> Built:
    """The library away from Bazel's tree, where it can only find what will be shipped with it."""
    deliver(folder, {built.library.name: built.library})
    for name, path in built.companions.items():
        (folder / name).symlink_to(path)
    return replace(built, library=folder / built.library.name)


def _check_size(library: Path, budget: int | None) -> None:
    if budget is not None and (size := library.stat().st_size) > budget:
        raise FindingError(
            f"{library.name} has {size:,} bytes, which is over the budget of {budget:,}",
            "--report, without --max-size, shows what takes the room.",
        )
