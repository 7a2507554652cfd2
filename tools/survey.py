"""Builds one library with every op that has a CPU kernel, and counts the ops that are refused.

usage: python -m tools.survey --out DIR [-- BAZEL_FLAG...]
"""

import argparse
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from resolver.builder.tf_2_14 import layout
from resolver.builder.tf_2_14.unbuildable import obstacle_to
from resolver.check.library.ask import ask_library
from resolver.index import Index, Kernel, bundled_index
from resolver.model import Need, Needs
from resolver.plan import Plan, make_plan
from resolver.plan.lookup import refused_attrs
from resolver.plan.runtime import REWRITTEN
from resolver.rebuild import Listener, Options, build

INDEX = bundled_index(layout.RELEASE)
# Python's and XLA's kernels are not counted. The index has none of oneDNN's or the TPU's.
_NOT_COUNTED = re.compile("tensorflow/(python|compiler/jit)/")
_USUAL_DTYPES = ("DT_FLOAT", "DT_INT32", "DT_INT64")


def cpu_kernels(index: Index) -> dict[str, list[Kernel]]:
    """The kernels of each op that the survey counts."""
    kernels: dict[str, list[Kernel]] = {}
    for kernel in index.all_kernels():
        if (
            kernel.device == "CPU"
            and not kernel.cuda_only
            and not _NOT_COUNTED.match(kernel.source)
        ):
            kernels.setdefault(kernel.op, []).append(kernel)
    return kernels


def refused_ops() -> list[str]:
    return sorted(
        op for op, kernels in cpu_kernels(INDEX).items() if any(map(obstacle_to, kernels))
    )


def with_every_op(needs: Needs) -> Needs:
    """`needs`, and one more for each op that it lacks and that can be built."""
    skipped = {*(need.op for need in needs.items if not need.dormant), *refused_ops()}
    more = (
        min(_needs_of(kernels), key=_unusual_dtypes)
        for op, kernels in cpu_kernels(INDEX).items()
        if op not in skipped
    )
    return replace(needs, items=(*needs.items, *more))


def _needs_of(kernels: Iterable[Kernel]) -> Iterator[Need]:
    for kernel in kernels:
        op_def = INDEX.op(kernel.op)
        assert op_def
        types = {
            name: str(values[0]) if op_def.attrs[name].kind == "type" else (str(values[0]),)
            for name, values in kernel.constraints.items()
            if name in op_def.attrs and op_def.attrs[name].is_type
        }
        # Some kernels are registered for dtypes that their op does not allow.
        if not refused_attrs(types, op_def):
            yield Need(kernel.op, types, label=kernel.label)


def _unusual_dtypes(need: Need) -> tuple[int, bool]:
    dtypes = list(need.types.values())
    return sum(dtype not in _USUAL_DTYPES for dtype in dtypes), "DT_FLOAT" not in dtypes


def build_library(plan: Plan, out: Path, platform: str | None, flags: Sequence[str]) -> Path:
    options = Options(out=out, platform=platform, verify=False, bazel_flags=flags)
    return build(plan, options, Listener(on_detail=lambda x: print(x, file=sys.stderr))).library


def report(library: Path) -> bool:
    """Print the counts. Returns whether the library registers every op that is not refused."""
    counted, refused = set(cpu_kernels(INDEX)), set(refused_ops())
    registry = ask_library(library)
    # A session replaces the rewritten ops by others, so they need only their definitions.
    served = {kernel.op for kernel in registry.all_kernels()} | (
        REWRITTEN.keys() & registry.op_names
    )
    built = counted & served
    print(f"{len(built)} of {len(counted)} ops are built: {len(built) / len(counted):.1%}")
    print(f"{len(refused)} are refused: {', '.join(sorted(refused))}")
    if lost := counted - built - refused:
        print(f"{len(lost)} are neither: {', '.join(sorted(lost))}")
    return not lost


def main() -> int:
    parser = argparse.ArgumentParser(description="Build every op that has a CPU kernel.")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("flags", nargs="*", metavar="BAZEL_FLAG")
    options = parser.parse_args()
    plan = make_plan(with_every_op(Needs((), ())), INDEX)
    return int(not report(build_library(plan, options.out, None, options.flags)))


if __name__ == "__main__":
    sys.exit(main())
