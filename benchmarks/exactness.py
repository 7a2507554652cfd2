"""How exact plans are: which kernels ran and are missing, and which serve nothing.

Usage: python -m benchmarks.exactness zoo FOLDER
       python -m benchmarks.exactness seeded FIRST_SEED COUNT
"""

import json
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from resolver import Plan, Workload, resolve
from resolver.check.header.registry import DEFAULT_OPS, parse_pairs, registry_of
from resolver.model import Need
from resolver.plan.gaps import serving_kernels
from resolver.plan.selection import open_index
from resolver.reference import tracing
from resolver.reference.running import request_for


class Score(NamedTuple):
    model: str
    missing: list[str]
    """The kernels that ran, and that the targets or the header lack."""
    spare: list[str]
    """An op for each class of the header that serves neither those nor the model's nodes."""
    classes: int


def score(name: str, plan: Plan, ran: Iterable[Need], written: Iterable[Need]) -> Score:
    def kernels(needs: Iterable[Need]) -> list[Any]:
        return [kernel for need in needs for kernel in serving_kernels(need, plan.index, "CPU")]

    used, registry = kernels(ran), registry_of(plan) | parse_pairs(DEFAULT_OPS)
    planned = [provision.kernel for provision in plan.provisions if provision.kernel]
    missing = {
        f"{kernel.op} ({kernel.class_name})"
        for kernel in used
        if kernel not in planned or kernel.class_name not in registry.classes
    }
    ops = {"SendOp": "_Send", "RecvOp": "_Recv"} | {k.class_name: k.op for k in planned}
    spare = registry.classes - {kernel.class_name for kernel in used + kernels(written)}
    return Score(
        name, sorted(missing), sorted(ops.get(each, each) for each in spare), len(registry.classes)
    )


def zoo_workload(known: Mapping[str, Any]) -> Workload:
    if known["signature"]:
        return Workload(signatures=(known["signature"],))
    return Workload(feeds=tuple(known["feeds"]), fetches=tuple(known["fetches"]))


def zoo(folder: Path) -> Iterator[Score]:
    """Against the kernels that the folder's `expected.json` records."""

    def needs(entries: Iterable[Mapping[str, Any]]) -> Iterator[Need]:
        for entry in entries:
            types = {k: v if isinstance(v, str) else tuple(v) for k, v in entry["types"].items()}
            yield Need(entry["op"], types)

    index = open_index("2.14")
    for name, known in json.loads((folder / "expected.json").read_text()).items():
        plan = resolve(folder / known["path"], tf=index, workload=zoo_workload(known))
        yield score(name, plan, needs(known["ran"]), needs(known["written"]))


def seeded(seeds: Iterable[int]) -> Iterator[Score]:
    """Against the worker of `--trace`. It runs here, so TensorFlow must not be imported yet."""
    os.environ.update(tracing.ENVIRONMENT)
    import tensorflow

    from benchmarks.seeded import make_model
    from resolver.reference.worker import tracer

    index = open_index(tensorflow.__version__)
    for seed in seeds:
        with tempfile.TemporaryDirectory(prefix="resolver-seeded-") as scratch:
            path, workload = make_model(seed, Path(scratch))
            plan = resolve(path, tf=index, workload=workload)
            answer = tracer.main(request_for(plan.needs.models[0], None))
        if answer["skipped"]:
            print(f"{path.name} did not run to its end: {answer['error']}", flush=True)
        written = [
            need for need in plan.needs.items if not need.dormant or need.op == "Placeholder"
        ]
        yield score(path.name, plan, tracing.traced_needs(str(path), answer), written)


def main() -> None:
    kind, *arguments = sys.argv[1:]
    if kind == "zoo":
        scores = zoo(Path(arguments[0]))
    else:
        first, count = map(int, arguments)
        scores = seeded(range(first, first + count))
    done = []
    for each in scores:
        done.append(each)
        if each.missing:
            print(f"{each.model} lacks {', '.join(each.missing)}", flush=True)
    spare = Counter(op for each in done for op in each.spare)
    classes, failed = sum(each.classes for each in done), sum(bool(each.missing) for each in done)
    print(f"{failed} of {len(done)} models lack a kernel that ran.")
    print(f"{spare.total()} of {classes} classes are spare ({spare.total() / classes:.1%}):")
    print(", ".join(f"{op} {count}" for op, count in spare.most_common()))
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
