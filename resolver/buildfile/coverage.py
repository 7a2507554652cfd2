"""What some deps provide, through aliases and their own deps."""

import re
from collections.abc import Iterable, Mapping
from functools import cache

from resolver.bazel import labels
from resolver.buildfile.deps import Entry
from resolver.index import Index, Target
from resolver.plan import Provision

_MOBILE = re.compile(r"android|portable|mobile|ios_")
_BLANKETS = re.compile(
    r"^//tensorflow/core/kernels[/:]|_kernels(?:_impl)?$|^//tensorflow/core:ops$"
)


class Catalogue:
    """An index's targets, as a BUILD file's deps see them."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self.compiled = cache(self._compiled)

    def knows(self, label: str) -> bool:
        return self.index.target(label) is not None

    def _compiled(self, label: str) -> Mapping[str, str]:
        """Each registering file that a label links, and the library that compiles it."""
        # A mobile library has no sources at all on the platform that the index describes.
        mobile = bool(_MOBILE.search(labels.name_of(label)))
        return {
            source: target.label
            for target in self.index.closure([label], any_configuration=mobile)
            for source in target.srcs + (target.other_srcs if mobile else ())
            if self.index.registers(source) and target.kind != "filegroup"
        }

    def actual(self, label: str) -> Target | None:
        """The target behind any aliases."""
        target, seen = self.index.target(label), {label}
        while target and target.kind == "alias" and target.deps and target.deps[0] not in seen:
            seen.add(target.deps[0])
            target = self.index.target(target.deps[0])
        return target

    def only_registers(self, label: str) -> bool:
        """Whether a dep is there for its kernels or op definitions, and for nothing else."""
        target = self.actual(label)
        if target is None or not self.compiled(label):
            return False
        if any(map(self.index.registers, target.srcs)):
            return not all("/core/framework/" in source for source in self._own(target))
        return not (target.srcs or target.hdrs) and bool(_BLANKETS.search(label))

    def _own(self, target: Target) -> list[str]:
        return [source for source in target.srcs if self.index.registers(source)]

    def holds_kernels(self, label: str) -> bool:
        """Whether a dep that only registers is for kernels, rather than op definitions."""
        target = self.actual(label)
        own = self._own(target) if target else []
        return any(map(self.index.kernels_in, own)) if own else not is_op_library(label)


def is_op_library(label: str) -> bool:
    return bool(re.search(r"_ops?_lib$|^//tensorflow/core:ops$|^//tensorflow/core/ops:", label))


def commented_ops(entry: Entry) -> set[str]:
    """The words of a trailing comment that could name ops."""
    return set(re.findall(r"(?<![\w>])_*[A-Z][\w>]*", re.sub(r"\(.*?\)", "", entry.comment)))


class Coverage:
    """What a set of deps provides. One that the index lacks is trusted for its comment's ops."""

    def __init__(self, catalogue: Catalogue, entries: Iterable[Entry], added: Iterable[str] = ()):
        self.sources: set[str] = set()
        self.trusted_kernels: set[str] = set()
        self.trusted_ops: set[str] = set()
        for label in added:
            self.sources.update(catalogue.compiled(label))
        for entry in entries:
            if catalogue.knows(entry.label):
                self.sources.update(catalogue.compiled(entry.label))
            elif is_op_library(entry.label):
                self.trusted_ops |= commented_ops(entry)
            else:
                self.trusted_kernels |= commented_ops(entry)

    def has_kernel(self, provision: Provision) -> bool:
        kernel = provision.kernel
        return not kernel or kernel.source in self.sources or kernel.op in self.trusted_kernels

    def has_definition(self, provision: Provision) -> bool:
        op_def = provision.op_def
        return op_def.source in self.sources or op_def.name in self.trusted_ops
