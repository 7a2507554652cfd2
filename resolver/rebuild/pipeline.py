"""Patch, build, verify, and only then keep the result."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from resolver.bazel.executable import Bazel, find_bazel
from resolver.bazel.invocation import Progress
from resolver.cache import cache_dir, digest
from resolver.errors import BuildError
from resolver.plan import Plan
from resolver.provision import supplies
from resolver.rebuild.compile.kernels_package import PROBE
from resolver.rebuild.delivery import applied, deliver, require_writable
from resolver.rebuild.options import Listener, Options
from resolver.rebuild.preparation import Prepared, Survey, prepare_surveyed, survey
from resolver.rebuild.proving import Proof, within_budget
from resolver.rebuild.results import Rebuilt, Rehearsal
from resolver.rebuild.runtimes.builder import Built, Job
from resolver.rebuild.runtimes.generated import invoker_for
from resolver.rebuild.tools import ToolSearch, target_platform
from resolver.system.files import StrPath, require_not_input

_DEFAULTS = Options()
_SILENT = Listener()
_PATCH_NAME = "BUILD.patch"


def rebuild(
    plan: Plan,
    build: StrPath,
    options: Options = _DEFAULTS,
    on_progress: Progress | Listener = _SILENT,
) -> Rebuilt:
    """Make the library that `build` describes run the plan's models, and prove that it does.

    If anything fails, the user's files are left as they were.
    """
    listener = Listener.of(on_progress)
    surveyed = survey(plan, build, options, listener)
    folder = _destination(surveyed, options)
    written = [change.path for change in surveyed.patch.files]
    for path in filter(None, [*written, options.report, folder and folder / _PATCH_NAME]):
        require_writable(Path(path))
    if options.report:
        require_not_input(options.report, [surveyed.project.build])
    job = prepare_surveyed(plan, surveyed, options, listener)
    for edit in job.edits:
        require_writable(edit.path)
    proof = Proof(job.runtime, job.plan, job.builder, job.python, job.tools, options, listener)
    references = proof.references()
    name = job.project.library_label(options.target).name
    earlier = (folder or job.project.root / "bazel-bin" / job.project.package) / name
    invoker = job.builder.invoker
    with (
        invoker.session(),
        applied(job.edits),
        tempfile.TemporaryDirectory(dir=invoker.logs) as scratch,
    ):
        size_before = earlier.stat().st_size if earlier.is_file() else None
        built = proof.build()
        result = proof.result(built, references, Path(scratch), job.patch)
        result = within_budget(replace(result, size_before=size_before), options)
        with applied(job.patch.files):
            return _delivered(result, built, job, folder, Path(scratch)) if folder else result


def rehearse(
    plan: Plan,
    build: StrPath,
    options: Options = _DEFAULTS,
    on_progress: Progress | Listener | None = None,
) -> Rehearsal:
    """What `rebuild` would do. No file of the user's is left changed.

    With `on_progress`, the command is also run, for the sake of Bazel flags such as `--nobuild`.
    Without it, nothing is fetched either.
    """
    notes: list[str] = []
    listener = Listener.of(on_progress or Listener(on_note=notes.append))
    surveyed = survey(plan, build, options, listener, need_tools=bool(on_progress))
    if on_progress is None and surveyed.choice.runtime != "workspace":
        return replace(_on_paper(plan, surveyed, options), notes=tuple(notes))
    job = prepare_surveyed(plan, surveyed, options, listener, need_tools=bool(on_progress))
    if on_progress:
        with job.builder.invoker.session(), applied(job.edits, keep=False):
            job.builder.run()
    files = tuple(dict.fromkeys(change.path for change in (*job.edits, *job.patch.files)))
    command = tuple(job.builder.command())
    return Rehearsal(
        job.runtime, job.patch, files, job.builder.invoker.folder, command, notes=tuple(notes)
    )


def _on_paper(plan: Plan, surveyed: Survey, options: Options) -> Rehearsal:
    """The command of a generated workspace, whether or not its tools are here."""
    project, patch, choice, python = surveyed
    search = ToolSearch(choice.runtime, choice.tree, python, replace(options, bazel=None))
    bazel = search.bazel or Bazel(str(supplies.bazel_program()), (), ())
    if options.bazel:
        try:
            bazel = find_bazel(options.bazel)
        except BuildError:
            bazel = Bazel(os.fspath(options.bazel), (), ())
    job = Job(
        plan, choice.tree or supplies.TENSORFLOW_SOURCE.folder, bazel, options, _SILENT.on_progress
    )
    invoker = invoker_for(job, choice.runtime, target_platform(options), project.root)
    command = invoker.build_command([project.library_label(options.target), PROBE])
    missing = [supply for supply in search.supplies() if supply.needs_network]
    fetched = [s.title for s in missing if not (options.bazel and s is supplies.BAZEL)]
    files = tuple(change.path for change in patch.files)
    return Rehearsal(choice.runtime, patch, files, invoker.folder, tuple(command), tuple(fetched))


def _destination(surveyed: Survey, options: Options) -> Path | None:
    """Where the library goes. The next build in a generated workspace would overwrite it."""
    runtime = surveyed.choice.runtime
    if options.out:
        return Path(os.path.abspath(options.out))
    if runtime == "workspace":
        return None
    return cache_dir() / "libraries" / f"{runtime}-{digest(str(surveyed.project.build))}"


def _delivered(
    result: Rebuilt, built: Built, job: Prepared, folder: Path, scratch: Path
) -> Rebuilt:
    # Its paths start with the client's folder, as in native_client/BUILD.
    patch = scratch / _PATCH_NAME
    patch.write_bytes(job.patch.diff(job.project.build.resolve().parent.parent))
    licences = {f"licenses/{name}": licence for name, licence in built.licences.items()}
    libraries = {built.library.name: built.library, **built.companions}
    deliver(folder, {**libraries, **licences, _PATCH_NAME: patch})
    companions = tuple(folder / name for name in built.companions)
    return replace(result, library=folder / built.library.name, companions=companions)
