"""Which core a client's library is built with, and from whose source tree."""

from pathlib import Path

from resolver.builder.cores.static import StaticCore
from resolver.builder.cores.wheel import WheelCore
from resolver.builder.cores.workspace import WorkspaceCore, WrongBazelError, workspace_bazel
from resolver.builder.gaps import require_no_gaps
from resolver.builder.ops.additions import lasting
from resolver.builder.options import Listener
from resolver.builder.products.client import Client
from resolver.builder.request import Core
from resolver.builder.tf_2_14.layout import RELEASE
from resolver.builder.tf_2_14.unbuildable import obstacles_in
from resolver.builder.toolchain.compilers import has_system_compiler
from resolver.builder.tools import Tools
from resolver.errors import BuildError, InputError
from resolver.host.downloads.artifacts import TENSORFLOW_VERSION
from resolver.index.tree.sources import series, version_of
from resolver.plan import Plan
from resolver.reference.wheel import check_match

RUNTIMES = (WorkspaceCore.name, WheelCore.name, StaticCore.name)


def choose_cores(
    runtime: str | None,
    plan: Plan,
    client: Client,
    tree: Path | None,
    tools: Tools,
    listener: Listener,
) -> list[Core]:
    """The core to use, and then the one to use if the first cannot build this library.

    `tree` is the user's own TensorFlow source, if they have one.
    """
    has_op_sources, gaps = bool(tools.ops.op_sources), client.patch.gaps
    if runtime == "workspace" and has_op_sources:
        raise InputError(
            "--op-source is not for the workspace runtime, which compiles what BUILD files list",
            "Use --runtime static, or give the op a rule of its own and keep only --op-library.",
        )
    require_no_gaps(gaps if runtime == "workspace" else lasting(gaps, plan, has_op_sources))
    # Only a generated workspace gets kernels from outside TensorFlow's tree.
    adds_kernels = has_op_sources or bool(gaps)
    is_portable = tools.platform.is_portable
    if runtime not in (*RUNTIMES, None):
        raise InputError(f"{runtime}: no such runtime", f"Choose one of {', '.join(RUNTIMES)}.")
    if is_portable and runtime not in ("static", None):
        raise InputError(
            f"--platform, --march, --cc and --sysroot are not for the {runtime} runtime",
            "Use --runtime static.",
        )
    is_default = runtime is None and not is_portable
    if runtime == "workspace" or (
        is_default
        and not adds_kernels
        and tree
        and _can_use_workspace(plan, client, tree, tools, listener)
    ):
        return [WorkspaceCore(plan, client, tree)]
    if plan.needs.device != "CPU":
        raise InputError(
            f"the {runtime or 'static'} runtime has no GPU kernels",
            "Link the client into TensorFlow's checkout, and use --runtime workspace.",
        )

    may_use_wheel = runtime == "wheel" or (is_default and has_system_compiler())
    obstacle = _why_no_wheel(tree, tools) if tree and may_use_wheel else ""
    if tree and series(version_of(tree)) != RELEASE:
        if may_use_wheel and not obstacle:
            # Only this core keeps the user's own release.
            return [WheelCore(tree)]
        reason = obstacle or f"the static runtime is made for {RELEASE} alone"
        listener.on_note(f"{tree} is not compiled: {reason}.")
        tree, obstacle = None, ""
    if runtime == "wheel":
        if obstacle:
            raise InputError(obstacle, "Use --runtime static, which compiles this source's core.")
        return [WheelCore(tree)]
    if obstacle or not may_use_wheel:
        return [StaticCore(tree)]
    if ops := [op for op, found in obstacles_in(plan).items() if found.is_in_wheel]:
        listener.on_note(f"Using the wheel runtime, since the static one cannot run {ops[0]}.")
        return [WheelCore(tree)]
    if function := client.desktop_only_call():
        listener.on_note(f"Using the wheel runtime, since {function} fails in the static one.")
        return [WheelCore(tree)]
    return [StaticCore(tree), WheelCore(tree)]


def _can_use_workspace(
    plan: Plan, client: Client, tree: Path, tools: Tools, listener: Listener
) -> bool:
    """Whether the client is inside TensorFlow's checkout, and the right Bazel is at hand."""
    if client.project.root.resolve() != tree.resolve():
        return False
    try:
        workspace_bazel(client.project, tree, tools)
    except BuildError as error:
        if tools.is_dry_run and not isinstance(error, WrongBazelError):
            listener.on_note(f"{error}. Until that changes, a real run builds elsewhere.")
            return True
        if plan.needs.device != "CPU":
            raise
        listener.on_note(f"Not building in TensorFlow's own workspace: {error}.")
        return False
    return True


def _why_no_wheel(tree: Path, tools: Tools) -> str:
    """Empty if there is a wheel of this tree to link to: the user's own, or the pinned one."""
    version = version_of(tree)
    if wheel := tools.own_wheel(version):
        try:
            check_match(wheel, tree)
        except InputError as error:
            return str(error)
    elif version != TENSORFLOW_VERSION:
        return f"this Python has no wheel of TensorFlow {version}"
    return ""
