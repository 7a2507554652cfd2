"""How exact plans are: which kernels ran and are missing, and which serve nothing.

Usage: python -m benchmarks.exactness zoo FOLDER
       python -m benchmarks.exactness models FOLDER...
       python -m benchmarks.exactness seeded FIRST_SEED COUNT
       python -m benchmarks.exactness signatures FIRST_SEED COUNT

`zoo` compares plans with recorded runs, and the others with what `--trace` finds. `models` takes
every model in some folders, and `signatures` generates models that have two signatures. Both plan
each model whole, for each signature alone, and for all its signatures together.
"""

import importlib
import json
import multiprocessing
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random
from typing import Any, NamedTuple, TypeVar

from resolver import InputError, Plan, Workload, dtypes, resolve
from resolver.check.header.registry import DEFAULT_OPS, parse_pairs, registry_of
from resolver.model import ModelInfo, Need, read_needs
from resolver.plan.gaps import serving_kernels
from resolver.plan.selection import open_index
from resolver.plan.serving import is_seen_in, traced_provisions
from resolver.reference import tracing
from resolver.reference.running import request_for

_RELEASE = "2.14"
_SUFFIXES = (".pb", ".pbtxt", ".pbmm", ".meta")
_Result = TypeVar("_Result")


class Score(NamedTuple):
    model: str
    missing: list[str]
    """The kernels that ran, and that the targets or the header lack, or lack for those dtypes."""
    spare: list[str]
    """An op for each class of the header that serves neither those nor the model's nodes."""
    classes: int


def score(name: str, plan: Plan, ran: Iterable[Need], written: Iterable[Need]) -> Score:
    seen = [each for need in ran for each in traced_provisions(need, plan.index, "CPU")]
    registry = registry_of(plan) | parse_pairs(DEFAULT_OPS)
    missing = {
        f"{each.need.op} ({dtypes.describe(each.need.types)})"
        for each in seen
        if not any(is_seen_in(planned, each) for planned in plan.provisions)
        or (each.kernel and each.kernel.class_name not in registry.classes)
    }
    planned = [provision.kernel for provision in plan.provisions if provision.kernel]
    ops = {"SendOp": "_Send", "RecvOp": "_Recv"} | {k.class_name: k.op for k in planned}
    used = [each.kernel for each in seen if each.kernel]
    used += [kernel for need in written for kernel in serving_kernels(need, plan.index, "CPU")]
    spare = registry.classes - {kernel.class_name for kernel in used}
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

    index = open_index(_RELEASE)
    for name, known in json.loads((folder / "expected.json").read_text()).items():
        plan = resolve(folder / known["path"], tf=index, workload=zoo_workload(known))
        yield score(name, plan, needs(known["ran"]), needs(known["written"]))


def models(folders: Iterable[Path]) -> Iterator[Score]:
    for path in (path for folder in folders for path in sorted(folder.rglob("*"))):
        if path.suffix in _SUFFIXES:
            yield from _in_every_workload(path)


def seeded(seeds: Iterable[int]) -> Iterator[Score]:
    from benchmarks.seeded import make_model

    for seed in seeds:
        with tempfile.TemporaryDirectory(prefix="resolver-seeded-") as scratch:
            path, workload = _in_child(make_model, seed, Path(scratch))
            yield from _against_trace(path.name, path, workload)


def signatures(seeds: Iterable[int]) -> Iterator[Score]:
    from benchmarks.seeded.signatures import make

    for seed in seeds:
        with tempfile.TemporaryDirectory(prefix="resolver-seeded-") as scratch:
            path = _in_child(make, Random(seed), Path(scratch, f"signatures-{seed}"))
            yield from _in_every_workload(path)


def _in_every_workload(path: Path) -> Iterator[Score]:
    try:
        names = tuple(signature.name for signature in read_needs(path).models[0].signatures)
    except InputError:
        return  # Many files with these suffixes hold other messages.
    for chosen in dict.fromkeys([(), *((name,) for name in names), names]):
        title = " --signature ".join([str(path), *chosen])
        yield from _against_trace(title, path, Workload(signatures=chosen))


def _against_trace(name: str, path: Path, workload: Workload) -> Iterator[Score]:
    """The plan's score, unless TensorFlow cannot load the model."""
    try:
        plan = resolve(path, tf=_RELEASE, workload=workload)
        answer = _in_child(_trace, plan.needs.models[0])
    except Exception as error:
        print(f"{name} was not traced: {type(error).__name__}", flush=True)
        return
    if answer["skipped"]:
        print(f"{name} did not run to its end: {answer['error'][:100]!r}", flush=True)
    written = [need for need in plan.needs.items if not need.dormant or need.op == "Placeholder"]
    yield score(name, plan, tracing.traced_needs(str(path), answer), written)


def _trace(model: ModelInfo) -> dict[str, Any]:
    from resolver.reference.worker import tracer

    return tracer.main(request_for(model, None))


def _in_child(function: Callable[..., _Result], *arguments: object) -> _Result:
    """Call a function in a fork, which may crash, and which need not import TensorFlow again."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def _scores(kind: str, arguments: list[str]) -> Iterator[Score]:
    if kind == "zoo":
        return zoo(Path(arguments[0]))
    # TensorFlow reads these variables once, as it is imported.
    os.environ.update(tracing.ENVIRONMENT)
    importlib.import_module("resolver.reference.worker.tracer")
    if kind == "models":
        return models(map(Path, arguments))
    first, count = map(int, arguments)
    return {"seeded": seeded, "signatures": signatures}[kind](range(first, first + count))


def main() -> None:
    done = []
    for each in _scores(sys.argv[1], sys.argv[2:]):
        done.append(each)
        if each.missing:
            print(f"{each.model} lacks {', '.join(each.missing)}", flush=True)
    spare = Counter(op for each in done for op in each.spare)
    classes, failed = sum(each.classes for each in done), sum(bool(each.missing) for each in done)
    print(f"{failed} of {len(done)} plans lack a kernel that ran.")
    print(f"{spare.total()} of {classes} classes are spare ({spare.total() / classes:.1%}):")
    print(", ".join(f"{op} {count}" for op, count in spare.most_common()))
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
