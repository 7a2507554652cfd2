"""Find deps that register the same kernel twice, which makes the op fail at run time."""

from collections.abc import Iterator

from resolver.buildfile.coverage import Catalogue, Coverage, is_op_library
from resolver.buildfile.entries import Entry
from resolver.index import Index, Kernel
from resolver.plan import Dep


def registers_twice(entry: Entry, label: str, catalogue: Catalogue) -> bool:
    """Whether `entry` and `label` compile the same registration in two different libraries."""
    compiled = catalogue.compiled(label)
    if catalogue.knows(entry.label):
        own = catalogue.compiled(entry.label) if catalogue.only_registers(entry.label) else {}
        return any(compiled.get(source, library) != library for source, library in own.items())
    index, ops = catalogue.index, catalogue.claim(entry).stock
    if is_op_library(entry.label):
        return any(op_def.source in compiled for op in ops if (op_def := index.op(op)))
    return any(kernel.source in compiled for op in ops for kernel in _usual_kernels(op, index))


def replacement_deps(entry: Entry, left: Coverage, catalogue: Catalogue) -> Iterator[Dep]:
    """The stock targets for the ops of a removed dep that the remaining deps (`left`) lack."""
    index = catalogue.index
    target = catalogue.actual(entry.label)
    own = target.srcs if target else ()
    claimed = catalogue.claim(entry).stock
    defined = {op for source in own for op in index.ops_in(source)}
    served = {kernel.op for source in own for kernel in index.kernels_in(source)}
    (defined if is_op_library(entry.label) else served).update(claimed)
    for op in sorted(served - left.trusted_kernels):
        kernels = _usual_kernels(op, index)
        if kernels and left.sources.isdisjoint(kernel.source for kernel in kernels):
            yield from _replacement(kernels[0].target, op, "kernel", entry, index)
    for op in sorted(defined - left.trusted_ops):
        if (op_def := index.op(op)) and op_def.source not in left.sources:
            yield from _replacement(op_def.target, op, "op-library", entry, index)


def stock_targets(entry: Entry, catalogue: Catalogue) -> list[str]:
    """The stock targets for the ops in the comment on a fork's label."""
    deps = replacement_deps(entry, Coverage(catalogue, ()), catalogue)
    return list(dict.fromkeys(dep.label for dep in deps))


def _replacement(owner: str, op: str, role: str, entry: Entry, index: Index) -> Iterator[Dep]:
    label = index.public_label(owner)
    if label and label != entry.label:
        yield Dep(label, (op,), role)


def _usual_kernels(op: str, index: Index) -> list[Kernel]:
    """An op's kernels in a build without CUDA. Those in tensorflow/core come first."""
    kernels = (k for k in index.kernels(op) if k.target and not k.cuda_only and not k.label)
    return sorted(kernels, key=lambda k: (k.device != "CPU", "/core/" not in k.source))
