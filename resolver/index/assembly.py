"""Building an index from records."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from resolver.index import store
from resolver.index.index import Index
from resolver.index.records import Kernel, OpDef, Problem, Release, Target


def assemble(
    release: Release,
    ops: Iterable[OpDef],
    kernels: Iterable[Kernel],
    targets: Iterable[Target] = (),
    owners: Mapping[str, Sequence[str]] | None = None,
    public_labels: Mapping[str, str] | None = None,
    problems: Iterable[Problem] = (),
) -> Index:
    """An index of these records. If an op is defined twice, the definition in `core` wins."""
    sections: dict[str, dict[str, Any]] = {name: {} for name in store.SECTIONS}

    def note(source: str, role: str, op: str) -> None:
        row = sections["sources"].setdefault(source, {"owners": (owners or {}).get(source, [])})
        row[role] = sorted({*row.get(role, ()), op})

    for op in sorted(ops, key=lambda op: (not op.target, "/core/" not in op.source, op.source)):
        sections["ops"].setdefault(op.name, store.encode(op, without="name"))
        note(op.source, "ops", op.name)
    for kernel in sorted(kernels, key=lambda kernel: kernel.source):
        sections["kernels"].setdefault(kernel.op, []).append(store.encode(kernel, without="op"))
        note(kernel.source, "kernels", kernel.op)
    sections["labels"].update(public_labels or {})
    for target in targets:
        if not target.testonly:
            sections["targets"][target.label] = store.encode(target, without="label")
    ordered = sorted(set(problems), key=lambda problem: (problem.path, problem.message))
    return Index(store.pack(release, tuple(ordered), sections))
