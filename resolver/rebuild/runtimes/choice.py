"""Which runtime a client is built with, and from whose source its core comes."""

from dataclasses import dataclass
from pathlib import Path

from resolver.bazel.executable import Bazel, find_bazel
from resolver.errors import BuildError, InputError
from resolver.plan import Plan
from resolver.provision.supplies import TENSORFLOW_VERSION
from resolver.rebuild.options import RUNTIMES, Options
from resolver.rebuild.products.client.project import Project
from resolver.rebuild.runtimes.static.core import RELEASE
from resolver.tensorflow_tree.bazel_demand import bazel_demand
from resolver.tensorflow_tree.sources import series, version_of
from resolver.tensorflow_tree.wheel import Wheel, check_match
from resolver.toolchain.compilers import has_system_compiler


class WrongBazel(BuildError):
    """The user's Bazel is not one that their TensorFlow can be built with."""


@dataclass(frozen=True)
class Choice:
    runtime: str
    tree: Path | None
    """The user's source, if that is what gets compiled. Otherwise it is the pinned release's."""
    notes: tuple[str, ...] = ()
    """Why, where the user could have expected something else."""


def choose_runtime(
    plan: Plan,
    project: Project,
    tree: Path | None,
    wheel: Wheel | None,
    options: Options,
    need_tools: bool = True,
) -> Choice:
    """`tree` is the user's TensorFlow, if they have one, and `wheel` is that of their Python.

    Unless it will `need_tools`, the choice assumes that a missing Bazel will be installed.
    """
    name, notes = options.runtime, []
    if name not in (*RUNTIMES, None):
        raise InputError(f"{name}: no such runtime", f"Choose one of {', '.join(RUNTIMES)}.")
    if options.names_a_platform and name not in ("static", None):
        raise InputError(
            f"--platform, --march, --cc and --sysroot are not for the {name} runtime",
            "Use --runtime static.",
        )
    is_inside = tree is not None and project.root.resolve() == tree.resolve()
    if name is None and tree and is_inside and not options.names_a_platform:
        try:
            workspace_bazel(project, tree, options)
            name = "workspace"
        except BuildError as error:
            if not need_tools and not isinstance(error, WrongBazel):
                notes.append(
                    f"{error}. Until that changes, a real run builds outside this workspace."
                )
                name = "workspace"
            elif plan.needs.device != "CPU":
                raise
            else:
                notes.append(f"Not building in TensorFlow's own workspace: {error}.")
    if name == "workspace":
        return Choice(name, _workspace_tree(plan, project, tree))
    if plan.needs.device != "CPU":
        raise InputError(
            f"the {name or 'wheel'} runtime has no GPU kernels",
            "Link the client into TensorFlow's checkout, and use --runtime workspace.",
        )
    if name is None and not options.names_a_platform and not has_system_compiler():
        notes.append("g++ is not on PATH, so the static runtime is built, with a pinned Clang.")
        name = "static"
    name = name or ("static" if options.names_a_platform else "wheel")
    if tree and name == "wheel" and (obstacle := _why_no_wheel(tree, wheel)):
        if series(version_of(tree)) != RELEASE:
            notes.append(f"{tree} is not compiled: {obstacle}.")
            tree = None
        elif options.runtime:
            raise InputError(
                obstacle, "Use --runtime static, which compiles the core from this source."
            )
        else:
            notes.append(f"Using the static runtime, since {obstacle}.")
            name = "static"
    if tree and name == "static" and series(version_of(tree)) != RELEASE:
        notes.append(f"{tree} is not compiled: the static runtime is made for {RELEASE} alone.")
        tree = None
    return Choice(name, tree, tuple(notes))


def workspace_bazel(project: Project, tree: Path, options: Options) -> Bazel:
    """The user's Bazel, if it is one that their TensorFlow can be built with."""
    demand = bazel_demand(tree)
    hint = (
        f"Install {demand or 'Bazel'}, and put it on PATH or name it with --bazel. "
        "`--runtime wheel` needs none of yours."
    )
    try:
        bazel = find_bazel(options.bazel, project.root)
    except BuildError as error:
        raise BuildError(str(error), hint) from error
    if demand and not demand.admits(bazel.version):
        found = ".".join(map(str, bazel.version))
        raise WrongBazel(f"{tree} demands {demand}, and {bazel.executable} is {found}", hint)
    return bazel


def _workspace_tree(plan: Plan, project: Project, tree: Path | None) -> Path:
    if tree is None:
        raise InputError(
            f"{project.build}: the workspace runtime needs TensorFlow's source, and none is near",
            "Give --tf the checkout, or leave --runtime out, and resolver fetches a core.",
        )
    version, indexed = version_of(tree), plan.index.release.version
    if plan.index.tree != tree.resolve() and series(version) != series(indexed):
        raise InputError(
            f"{tree}: this is TensorFlow {version}, but the index describes {indexed}",
            f"Give `--tf {tree}` instead, so that the index is made from it.",
        )
    return tree


def _why_no_wheel(tree: Path, wheel: Wheel | None) -> str:
    """Empty if the tree has a wheel to link to: the user's own, or the pinned one."""
    version = version_of(tree)
    if wheel and version == (version_of(wheel.include) or wheel.version):
        try:
            check_match(wheel, tree)
        except InputError as error:
            return str(error)
        return ""
    if version == TENSORFLOW_VERSION:
        return ""
    return f"this Python has no wheel of TensorFlow {version}"
