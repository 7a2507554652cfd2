"""The steps of every build: prepare the models, plan, select, compile, link, verify, deliver."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from resolver.builder import report
from resolver.builder.delivery import applied, deliver, require_writable
from resolver.builder.models import PreparedModels
from resolver.builder.options import Checks, Listener
from resolver.builder.report import timings
from resolver.builder.request import Job, Request, Workspace
from resolver.builder.results import BuildResult, DryRun, LinkedLibrary, Verification
from resolver.builder.tools import Tools, runner_command
from resolver.builder.verify.outputs import require_comparable
from resolver.builder.verify.references import record
from resolver.builder.verify.verification import Settings, verify
from resolver.errors import FindingError
from resolver.host.files import require_not_input
from resolver.model.location import files_of
from resolver.reference.recording import Reference
from resolver.reference.running import input_files, require_used


def run(request: Request, listener: Listener) -> BuildResult:
    """Build, verify and deliver. If a step fails, the user's files are left as they were."""
    product, core = request.product, request.core
    _check_settings(request)
    job = _start(request, listener)
    workspace = core.workspace(job)
    for edit in workspace.edits:
        require_writable(edit.path)
    # A model that TensorFlow cannot run is refused here, before anything is compiled.
    references = _record_references(job) if request.checks.verify else []
    with _session(workspace, listener, keep_edits=True):
        previous = product.destination(core)
        size_before = previous.stat().st_size if previous.is_file() else None
        try:
            linked = workspace.build()
        finally:
            timings.remember(workspace.invoker.profiles, core.name)
        for text in core.portability_notes(job, linked.library):
            listener.on_note(text)
        result = BuildResult(
            plan=job.plan,
            runtime=core.name,
            platform=request.platform.machine.name,
            library=linked.library,
            size_before=size_before,
            linked=linked,
            verification=_verify(job, workspace, linked, references) if references else None,
            actions=dict(workspace.invoker.actions),
        )
        result = _check_size(result, request.checks)
        with tempfile.TemporaryDirectory(dir=workspace.invoker.logs) as scratch:
            return product.deliver(job, product.assemble(job, result, references, Path(scratch)))


def dry_run(request: Request, listener: Listener, analyze: bool = False) -> DryRun:
    """What `run` would do. Nothing is fetched, and none of the user's files is left changed.

    With `analyze`, tools are fetched and Bazel is run, for the sake of flags such as `--nobuild`.
    """
    core = request.core
    if analyze:
        job = _start(request, listener)
    else:
        tools = Tools(request.tools, request.platform, listener, is_dry_run=True)
        job = Job(request, PreparedModels(request.plan), tools, listener)
    workspace = core.workspace(job)
    if analyze:
        with _session(workspace, listener, keep_edits=False):
            workspace.run_bazel()
    downloads = job.tools.downloads_for(request.checks, core.downloads(job.tools))
    return DryRun(
        runtime=core.name,
        files=tuple(change.path for change in workspace.edits),
        folder=workspace.invoker.folder,
        command=tuple(workspace.command()),
        fetched=tuple(each.title for each in downloads if each.needs_network),
    )


def _check_settings(request: Request) -> None:
    """Refuse now what would otherwise fail after the build."""
    request.product.check_models(request.plan)
    request.product.check_destination(request.core)
    checks = request.checks
    if checks.report:
        require_writable(Path(checks.report))
        models = files_of(model.path for model in request.plan.needs.models)
        require_not_input(checks.report, [*models, *input_files(checks.inputs)])
    if checks.runner:
        runner_command(checks.runner)


def _start(request: Request, listener: Listener) -> Job:
    """Plan for the core, fetch the tools, and prepare the models."""
    tools = Tools(request.tools, request.platform, listener, ops=request.ops)
    plan = request.core.plan_for(request.plan, tools, listener)
    request.core.require_own_tools(tools)
    tools.fetcher.require(tools.downloads_for(request.checks, request.core.downloads(tools)))
    models = request.product.prepare_models(plan, tools, request.checks, listener)
    return Job(request, models, tools, listener)


def _record_references(job: Job) -> list[Reference]:
    """What Python TensorFlow computes. It uses Grappler only if the core does."""
    job.listener.on_progress("Running the models in Python TensorFlow")
    if verifier := job.request.product.verifier:
        return verifier.record(job)
    python, checks = job.tools.python, job.request.checks
    inputs = {
        model.path: input_files(checks.inputs_for(job.models.given_path(model)))
        for model in job.plan.needs.models
    }
    needs, has_grappler = job.plan.needs, job.request.core.has_grappler
    recorded = [
        record(
            each, needs, python, inputs[each.path], has_grappler, job.models.float_original(each)
        )
        for each in needs.models
    ]
    for file in input_files(checks.inputs):
        outcomes = (each.input_files for each in recorded if file in inputs[each.model.path])
        require_used([{file: each[file]} if each else {} for each in outcomes])
    require_comparable(recorded)
    # TensorFlow has run the original, and the library must run the copy that is delivered.
    copies = {copy.original.path: copy.path for copy in job.models.converted}
    return [replace(each, graph=copies.get(each.model.path, each.graph)) for each in recorded]


@contextmanager
def _session(workspace: Workspace, listener: Listener, keep_edits: bool) -> Iterator[None]:
    def on_wait() -> None:
        listener.on_progress("Waiting for another build that uses the same workspace")

    with workspace.invoker.session(on_wait), applied(workspace.edits, keep_edits):
        listener.on_progress("Compiling and linking")
        yield


def _verify(
    job: Job, workspace: Workspace, linked: LinkedLibrary, references: Sequence[Reference]
) -> Verification:
    job.listener.on_progress("Verifying")
    product, checks = job.request.product, job.request.checks
    if product.verifier:
        return product.verifier.verify(job, linked, references)
    runner = job.tools.runner(job.compiler, checks.runner)
    settings = Settings(runner, checks.tolerance, job.tools.python, product.has_eager_api)
    with tempfile.TemporaryDirectory(dir=workspace.invoker.logs) as scratch:
        if linked.is_relocatable:
            # Away from Bazel's tree, the library can only find the files that ship with it.
            deliver(Path(scratch), {linked.library.name: linked.library})
            for name, path in linked.companions.items():
                Path(scratch, name).symlink_to(path)
            linked = replace(linked, library=Path(scratch, linked.library.name))
        return verify(linked, product.interface, references, settings)


def _check_size(result: BuildResult, checks: Checks) -> BuildResult:
    """The report is written first, since it is most wanted when the library is too large."""
    if checks.report:
        measured = report.measure(result)
        report.write_page(measured, checks.report)
        result = replace(result, size_summary=tuple(report.summary(measured)))
    size, budget = result.library.stat().st_size, checks.max_size
    if budget is not None and size > budget:
        raise FindingError(
            f"{result.library.name} has {size:,} bytes, which is over the budget of {budget:,}",
            f"{checks.report or '--report FILE'} shows what takes the room.",
        )
    return result
