"""Settling what the rebuild of a client will use, and refusing early what cannot work."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from resolver.bazel.executable import Bazel
from resolver.buildfile import FileChange, Patch, make_patch
from resolver.buildfile.source import BuildFile
from resolver.errors import BuildError, InputError
from resolver.plan import Plan
from resolver.rebuild import core_plan, tools
from resolver.rebuild.options import Listener, Options
from resolver.rebuild.products.client.library import ClientLibrary
from resolver.rebuild.products.client.project import Project, locate
from resolver.rebuild.runtimes.builder import Builder, Job
from resolver.rebuild.runtimes.choice import Choice, choose_runtime, workspace_bazel
from resolver.rebuild.runtimes.generated import GeneratedWorkspace, invoker_for
from resolver.rebuild.runtimes.static import static_runtime
from resolver.rebuild.runtimes.wheel import wheel_runtime
from resolver.rebuild.runtimes.workspace import OwnWorkspace
from resolver.rebuild.tools import Python, Tools
from resolver.selection import find_checkout
from resolver.system.files import StrPath
from resolver.tensorflow_tree.sources import version_of
from resolver.tensorflow_tree.wheel import check_match
from resolver.toolchain.compilers import require_compiler


class Survey(NamedTuple):
    """What can be settled without fetching anything."""

    project: Project
    patch: Patch
    choice: Choice
    python: Python


class Prepared(NamedTuple):
    runtime: str
    project: Project
    patch: Patch
    builder: Builder
    edits: list[FileChange]
    """What must be written to the user's files before Bazel starts."""
    python: Python
    plan: Plan
    """For the core that is linked."""
    tools: Tools | None = None
    """None in the user's own workspace, which has its own."""


def survey(
    plan: Plan, build: StrPath, options: Options, listener: Listener, need_tools: bool = True
) -> Survey:
    patch = make_patch(plan, build, rule=judged_rule(build, options), prune=options.prune)
    core_plan.require_no_gaps(patch.gaps)
    file = BuildFile.read(build)
    tree = own_tree(plan, file.path.parent, options)
    patched = BuildFile(file.path, patch.files[-1].after) if patch.files else file
    project = locate(file.path, patched.code.decode(errors="surrogateescape"), tree)
    project.library_label(options.target)
    python = tools.own_python(options, listener)
    choice = choose_runtime(plan, project, tree, python.wheel, options, need_tools)
    for text in choice.notes:
        listener.on_note(text)
    return Survey(project, patch, choice, python)


def judged_rule(build: StrPath, options: Options) -> str | None:
    """`--rule`; or else `--target`, which settles between two libraries that link TensorFlow."""
    name = options.target.rpartition(":")[2]
    return options.rule or (name if name in BuildFile.read(build).rules else None)


def own_tree(plan: Plan, near: Path | None, options: Options) -> Path | None:
    found = options.source or plan.index.tree or (near and find_checkout(near))
    tree = Path(os.path.abspath(found)) if found else None
    if tree and not version_of(tree):
        raise InputError(f"{tree}: not a TensorFlow source tree", "Name the top of a checkout.")
    return tree


def prepare(
    plan: Plan,
    build: StrPath,
    options: Options,
    on_progress: Callable[[str], None] | Listener,
    need_tools: bool = True,
) -> Prepared:
    listener = Listener.of(on_progress)
    return prepare_surveyed(
        plan, survey(plan, build, options, listener, need_tools), options, listener, need_tools
    )


def prepare_surveyed(
    plan: Plan, surveyed: Survey, options: Options, listener: Listener, need_tools: bool = True
) -> Prepared:
    project, patch, choice, python = surveyed
    if choice.runtime == "workspace":
        return _in_own_workspace(plan, surveyed, options, listener, need_tools)
    linked_plan = core_plan.for_core(plan, choice.tree, listener)
    search = tools.ToolSearch(choice.runtime, choice.tree, python, options)
    found = search.tools(listener.supplier(options))
    if choice.runtime == "static":
        runtime = static_runtime(
            found.tree, linked_plan, found.linked.include, found.compiler, found.supplier
        )
    else:
        check_match(found.linked, found.tree)
        runtime = wheel_runtime(found.linked, linked_plan.index, found.tree)
    target, releases = project.library_label(options.target), (plan.index, linked_plan.index)
    platform = found.compiler.platform
    product = ClientLibrary(project, target, releases, found.tree, platform, listener.on_note)
    job = Job(linked_plan, found.tree, found.bazel, options, listener.on_progress)
    invoker = invoker_for(job, runtime.name, platform, project.root)
    compilers = (found.compiler, found.host_compiler)
    builder = GeneratedWorkspace(job, runtime, product, compilers, invoker)
    return Prepared(runtime.name, project, patch, builder, [], found.python, linked_plan, found)


def _in_own_workspace(
    plan: Plan, surveyed: Survey, options: Options, listener: Listener, need_tools: bool
) -> Prepared:
    project, patch, choice, python = surveyed
    assert choice.tree
    try:
        bazel = workspace_bazel(project, choice.tree, options) if project.has_workspace else None
        # A configured checkout, or a flag, may name a toolchain of its own.
        if not options.bazel_flags and not (project.root / ".tf_configure.bazelrc").exists():
            require_compiler()
    except BuildError:
        if need_tools:
            raise
        bazel = None
    bazel = bazel or Bazel(os.fspath(options.bazel or "bazel"), (), ())
    builder = OwnWorkspace(Job(plan, choice.tree, bazel, options, listener.on_progress), project)
    edits = [*builder.edits(), *patch.files]
    if need_tools and options.verify and python.wheel is None:
        python = tools.pinned_python(listener.supplier(options))
    return Prepared("workspace", project, patch, builder, edits, python, plan)
