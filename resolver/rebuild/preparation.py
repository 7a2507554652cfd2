"""Settling what a rebuild will use, and refusing early what cannot work."""

import os
from pathlib import Path
from typing import NamedTuple

from resolver import dtypes
from resolver.bazel.executable import Bazel, find_bazel, require_compiler
from resolver.bazel.invocation import Progress
from resolver.buildfile import FileChange, Patch, make_patch
from resolver.buildfile.source import BuildFile
from resolver.errors import BuildError, FindingError, InputError
from resolver.plan import Plan
from resolver.rebuild.products.client.project import Project, locate
from resolver.rebuild.records import RUNTIMES, Job, Options
from resolver.rebuild.runtimes.generated import BAZEL_VERSION, GeneratedWorkspace
from resolver.rebuild.runtimes.linked_core import Runtime
from resolver.rebuild.runtimes.static import static_runtime
from resolver.rebuild.runtimes.wheel import wheel_runtime
from resolver.rebuild.runtimes.workspace import Checkout
from resolver.selection import find_checkout
from resolver.system.files import StrPath
from resolver.tensorflow_tree.sources import version_of
from resolver.tensorflow_tree.wheel import Wheel, check_match, find_wheel


class Prepared(NamedTuple):
    runtime: str
    project: Project
    patch: Patch
    builder: Checkout | GeneratedWorkspace
    edits: list[FileChange]
    """What must be written to the user's files before Bazel starts."""
    wheel: Wheel | None


def prepare(
    plan: Plan, build: StrPath, options: Options, on_progress: Progress, need_tools: bool = True
) -> Prepared:
    patch = make_patch(plan, build, rule=options.rule, prune=options.prune)
    if patch.gaps:
        need, more = patch.gaps[0].need, len(patch.gaps) - 1
        types = f" ({dtypes.describe(need.types)})" if need.types else ""
        raise FindingError(
            f"no library can run {need.op}{types}: {patch.gaps[0].message}",
            patch.gaps[0].advice + f" `resolver ops-to-targets` lists {more} more." * bool(more),
        )
    file = BuildFile.read(build)
    tree = _tree(plan, file.path, options)
    patched = BuildFile(file.path, patch.files[-1].after) if patch.files else file
    project = locate(file.path, patched.code.decode(errors="surrogateescape"), tree)
    name = options.runtime or ("workspace" if project.root.resolve() == tree.resolve() else "wheel")
    if name not in RUNTIMES:
        raise InputError(f"{name}: no such runtime", f"Choose one of {', '.join(RUNTIMES)}.")
    wheel = find_wheel(options.python)
    runtime = None if name == "workspace" else _runtime(name, plan, tree, wheel)
    try:
        bazel = _bazel(name, project, options)
    except BuildError:
        if need_tools:
            raise
        bazel = Bazel(os.fspath(options.bazel or "bazel"), (), ())
    job = Job(plan, project, tree, bazel, options, on_progress)
    if runtime:
        return Prepared(name, project, patch, GeneratedWorkspace(job, runtime), [], wheel)
    checkout = Checkout(job)
    return Prepared(name, project, patch, checkout, [*checkout.edits(), *patch.files], wheel)


def _tree(plan: Plan, build: Path, options: Options) -> Path:
    found = options.source or plan.index.tree or find_checkout(build.parent)
    if not found:
        raise InputError(
            f"{build}: a rebuild needs TensorFlow's source, and none was found near this file",
            "Give --tf the checkout.",
        )
    tree = Path(os.path.abspath(found))
    version, indexed = version_of(tree), plan.index.release.version
    if not version:
        raise InputError(f"{tree}: not a TensorFlow source tree", "Name the top of a checkout.")
    if version.split(".")[:2] != indexed.split(".")[:2]:
        raise InputError(
            f"{tree}: this is TensorFlow {version}, but the index describes {indexed}",
            "Give --tf the checkout, so that the index is made from it.",
        )
    return tree


def _runtime(name: str, plan: Plan, tree: Path, wheel: Wheel | None) -> Runtime:
    if plan.needs.device != "CPU":
        raise InputError(f"the {name} runtime has no GPU kernels", "Use --runtime workspace.")
    if wheel is None:
        raise InputError(
            f"the {name} runtime needs TensorFlow's wheel, which this Python does not have",
            f"Run `pip install tensorflow-cpu=={version_of(tree)}`, or give --python an "
            "interpreter that has it.",
        )
    check_match(wheel, tree)
    if name == "static":
        return static_runtime(tree, plan, wheel.include)
    return wheel_runtime(wheel, plan.index)


def _bazel(name: str, project: Project, options: Options) -> Bazel:
    if name == "workspace":
        bazel = find_bazel(options.bazel, project.root)
        # A configured checkout, or a flag, may name a toolchain of its own.
        if not options.bazel_flags and not (project.root / ".tf_configure.bazelrc").exists():
            require_compiler()
        return bazel
    bazel = find_bazel(options.bazel, environment={"USE_BAZEL_VERSION": BAZEL_VERSION})
    if bazel.version[0] not in (6, 7):
        raise BuildError(
            f"{bazel.executable} is Bazel {bazel.version[0]}, but the {name} runtime needs 6 or 7",
            "Install one, for example with `micromamba create -p DIR -c conda-forge "
            f"bazel={BAZEL_VERSION}`, and name it with --bazel.",
        )
    require_compiler()
    return bazel
