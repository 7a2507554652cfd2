"""Work out which kernels and op definitions a set of deps provides, transitively."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from resolver.bazel import labels
from resolver.buildfile.absence import Absence
from resolver.buildfile.comments import listed_names
from resolver.buildfile.entries import Entry
from resolver.buildfile.heuristics import is_kernel_label
from resolver.index import Index, Target
from resolver.plan import Provision, xla

SESSION = "//tensorflow/core:direct_session"

_MOBILE = re.compile(r"(?:android|portable|mobile|ios)_")
_AGGREGATE_TARGET = re.compile(
    r"^//tensorflow/core/kernels[/:]|_kernels(?:_impl)?$|^//tensorflow/core:ops$"
)
# An index has no shared libraries. Each of these links all of //tensorflow/core:tensorflow.
_WHOLE_LIBRARY = re.compile(r"//tensorflow:(?:lib)?tensorflow(?:_cc)?(?:\.so[.\d]*)?")
_CAMEL_CASE = re.compile(r"[a-z0-9][A-Z]")


class Claim(NamedTuple):
    """The ops that a dep's comment is trusted to provide."""

    stock: frozenset[str] = frozenset()
    """The ops that the index knows. All others are `custom`."""
    custom: frozenset[str] = frozenset()


class Catalogue:
    """Answers questions about labels, from the index and from the user's checkout."""

    def __init__(
        self,
        index: Index,
        model_ops: Collection[str] = (),
        fork: Callable[[str], Target | None] = lambda label: None,
        absence: Absence | None = None,
    ) -> None:
        """`fork` looks up the targets that the checkout has and the index does not."""
        self.index, self.absence = index, absence
        self._model_ops = set(model_ops)
        self._fork = fork
        self.target = cache(self._target)
        self.compiled = cache(self._compiled)
        self.has_session = cache(self._has_session)
        self.has_kernels = cache(self._has_kernels)
        self._linked = cache(self._closure)
        self._own = cache(self._registering_files)
        self._is_session = cache(self._compiles_session)

    def knows(self, label: str) -> bool:
        return self.target(label) is not None

    def is_absent(self, label: str) -> bool:
        """Whether a label names a kernel target that the user's checkout does not have."""
        is_unknown = is_kernel_label(label) and not self.knows(label)
        return is_unknown and self.absence is not None and self.absence.lacks(label)

    def actual(self, label: str) -> Target | None:
        """The target behind any aliases."""
        target, seen = self.target(label), {label}
        while target and target.kind == "alias" and target.deps and target.deps[0] not in seen:
            seen.add(target.deps[0])
            target = self.target(target.deps[0])
        return target

    def only_registers(self, label: str) -> bool:
        """Whether a dep's only purpose is to register kernels or op definitions."""
        target = self.actual(label)
        if target is None or is_mobile(target.label) or not self.compiled(label):
            return False
        if own := self._own(target.label):
            return not all("/core/framework/" in source for source in own)
        return not (target.srcs or target.hdrs) and bool(_AGGREGATE_TARGET.search(label))

    def holds_kernels(self, label: str) -> bool:
        """Whether a dep that `only_registers` holds kernels, as opposed to op definitions."""
        target = self.actual(label)
        own = self._own(target.label) if target else []
        return any(map(self.index.kernels_in, own)) if own else not is_op_library(label)

    def claim(self, entry: Entry) -> Claim:
        """The ops that the comment on an unknown label is trusted to provide.

        The comment must contain only op names. It counts for TensorFlow's own ops only if the label
        is in a kernel package, which is where forks put their subsets of stock targets.
        """
        groups = [] if self.knows(entry.label) else listed_names(entry.comment)
        names = {name for words in groups for name in words}
        stock = frozenset(filter(self.index.op, names))
        unknown = names - stock - self._model_ops
        if unknown and any(len(words) > 1 for words in groups):
            return Claim()
        is_trusted = is_kernel_label(entry.label) and not entry.is_followed
        if is_trusted and all(map(_CAMEL_CASE.search, unknown)):
            return Claim(stock, frozenset(names - stock))
        return Claim(custom=frozenset(names - stock - unknown))

    def is_below_tensorflow(self, label: str) -> bool:
        """Whether a label is in a repository that TensorFlow itself links, as Abseil is."""
        return label.partition("//")[0] in self._lower_repositories

    @cached_property
    def _lower_repositories(self) -> set[str]:
        deps = (dep for target in self._linked(SESSION) for dep in target.deps)
        return {dep.partition("//")[0] for dep in deps} - {""}

    def _target(self, label: str) -> Target | None:
        if _WHOLE_LIBRARY.fullmatch(label) and self.index.target("//tensorflow/core:tensorflow"):
            return Target(label, "alias", deps=("//tensorflow/core:tensorflow",))
        return self.index.target(label) or self._fork(label)

    def _closure(self, label: str) -> list[Target]:
        found, pending = {}, [label]
        while pending:
            if (each := pending.pop()) not in found and (target := self.target(each)):
                found[each] = target
                pending += target.deps + (target.other_deps if is_mobile(each) else ())
        return [found[each] for each in sorted(found) if found[each].kind != "filegroup"]

    def _compiled(self, label: str) -> Mapping[str, str]:
        """Map each linked source file that registers something to the library that compiles it."""
        linked = (target.label for target in self._linked(label))
        return {source: library for library in linked for source in self._own(library)}

    def has_xla(self, label: str, device: str) -> bool:
        """Whether a label links XLA's compiler for a device."""
        return any(target.label == xla.COMPILERS[device] for target in self._linked(label))

    def _has_session(self, label: str) -> bool:
        linked = (target.label for target in self._linked(label))
        return label == SESSION or any(map(self._is_session, linked))

    def _registering_files(self, label: str) -> list[str]:
        return list(filter(self.index.registers, self._sources(label)))

    def _compiles_session(self, label: str) -> bool:
        # `core_cpu` declares NewSession, which fails unless this file registers its factory.
        return any(source.endswith("/direct_session.cc") for source in self._sources(label))

    def _sources(self, label: str) -> tuple[str, ...]:
        target = self.target(label) or Target(label)
        # A mobile library has no sources on the desktop platform that the index describes.
        return target.srcs + (target.other_srcs if is_mobile(label) else ())

    def _has_kernels(self, label: str) -> bool:
        """Whether a label is a kernel target, or links kernels beyond those of a bare session."""
        if not self.knows(label):
            return is_kernel_label(label) and not is_op_library(label)
        if self.only_registers(label):
            return self.holds_kernels(label)
        more = self.compiled(label).keys() - self.compiled(SESSION).keys()
        return any(map(self.index.kernels_in, more))


@cache
def is_mobile(label: str) -> bool:
    return label.startswith("//tensorflow/core") and bool(_MOBILE.match(labels.name_of(label)))


def is_op_library(label: str) -> bool:
    return bool(re.search(r"_ops?_lib$|^//tensorflow/core:ops$|^//tensorflow/core/ops:", label))


class Coverage:
    """What a set of deps provides."""

    def __init__(self, catalogue: Catalogue, entries: Iterable[Entry], added: Iterable[str] = ()):
        self.sources: set[str] = set()
        self.trusted_kernels: set[str] = set()
        self.trusted_ops: set[str] = set()
        self._catalogue, self._entries = catalogue, list(entries)
        for label in added:
            self.sources.update(catalogue.compiled(label))
        for entry in self._entries:
            self.sources.update(catalogue.compiled(entry.label))
            if entry.comment and not catalogue.is_absent(entry.label):
                trusted = self.trusted_ops if is_op_library(entry.label) else self.trusted_kernels
                trusted.update(*catalogue.claim(entry))

    def compiles_with_xla(self, op: str, device: str) -> bool:
        """Whether the deps run an op that has no kernel but the one that calls XLA."""
        kernels = filter(xla.calls_compiler, self._catalogue.index.kernels(op))
        return any(kernel.source in self.sources for kernel in kernels) and any(
            self._catalogue.has_xla(entry.label, device) for entry in self._entries
        )

    def has_kernel(self, provision: Provision) -> bool:
        kernel = provision.kernel
        return not kernel or kernel.source in self.sources or kernel.op in self.trusted_kernels

    def has_definition(self, provision: Provision) -> bool:
        op_def = provision.op_def
        return op_def.source in self.sources or op_def.name in self.trusted_ops

    def lacking(self, provision: Provision) -> tuple[str, ...]:
        """The labels to add to get a provision's kernel and op definition."""
        kernel = () if self.has_kernel(provision) else (provision.target,)
        definition = () if self.has_definition(provision) else (provision.op_target,)
        return tuple(dict.fromkeys(kernel + definition))
