"""The steps that most commands start with: read the models, choose the index, make the plan."""

from collections.abc import Collection, Sequence
from enum import Enum
from pathlib import Path

from resolver.cli import findings
from resolver.cli.output import note, progress_bar
from resolver.cli.usage import NO_FLAGS, Usage
from resolver.host.quoting import one_line
from resolver.index import Index, bundled_versions
from resolver.model import Needs, read_needs
from resolver.plan import Plan, make_plan
from resolver.plan.selection import select_index


class Device(str, Enum):
    cpu = "cpu"
    gpu = "gpu"


def load_needs(
    models: Sequence[str], device: Device = Device.cpu, usage: Usage = NO_FLAGS
) -> Needs:
    """Read the models, and run them if `--trace` asks for it."""
    needs = read_needs(models, device.value, usage.workload)
    if not usage.trace:
        return needs
    # Imported late: most runs start no other process.
    from resolver.reference.tracing import trace

    note("Running the models in TensorFlow...")
    return trace(needs, python=usage.python, inputs=usage.inputs)


def load_index(
    tf: str | None,
    needs: Needs | None = None,
    *,
    near: Path | None = None,
    labels: Collection[str] = (),
    version: str = "",
) -> Index:
    """Choose the index, and say on standard error which and why."""
    with progress_bar() as progress:
        selection = select_index(
            tf, needs, near=near, labels=labels, version=version, progress=progress
        )
    index = selection.index
    source = "bundled" if not index.tree and index.name in bundled_versions() else index.name
    note(f"Using TensorFlow {index.release.version} ({source}): {selection.reason}.")
    for text in selection.notes:
        note(f"note: {one_line(text)}")
    if index.tree and (unclear := {p.path for p in index.problems if not p.deliberate}):
        note(
            f"note: {len(unclear)} file(s) were not fully understood; `resolver index` names them."
        )
    return index


def load_plan(
    models: Sequence[str],
    tf: str | None,
    device: Device = Device.cpu,
    *,
    memmapped: bool = False,
    near: Path | None = None,
    labels: Collection[str] = (),
    version: str = "",
    usage: Usage = NO_FLAGS,
) -> Plan:
    """Read the models, choose the index, make the plan and print its notes."""
    needs = load_needs(models, device, usage)
    plan = make_plan(
        needs, load_index(tf, needs, near=near, labels=labels, version=version), memmapped=memmapped
    )
    for text in plan.notes:
        note(f"note: {one_line(text)}")
    findings.note_workload(plan)
    return plan
