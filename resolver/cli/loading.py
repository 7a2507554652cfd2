"""The steps that most commands start with: read the models, choose the index, make the plan."""

from collections.abc import Collection, Sequence
from pathlib import Path

from resolver.cli import findings
from resolver.cli.options import NO_FLAGS, Device, Usage
from resolver.cli.output import note, print_notes, progress_bar
from resolver.index import Index, bundled_versions
from resolver.model import Needs, read_needs
from resolver.plan import Plan, make_plan
from resolver.plan.selection import select_index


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
    """Choose the index, and report the choice and its reason on standard error."""
    with progress_bar() as progress:
        selection = select_index(
            tf, needs, near=near, labels=labels, version=version, progress=progress
        )
    index = selection.index
    source = "bundled" if not index.tree and index.name in bundled_versions() else index.name
    note(f"Using TensorFlow {index.release.version} ({source}): {selection.reason}.")
    print_notes(selection.notes)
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
    print_notes(plan.notes)
    findings.note_workload(plan)
    return plan
