"""Which files of TensorFlow a plan needs, and what can be left out of each."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from resolver import dtypes
from resolver.host.cache import digest
from resolver.index import Index
from resolver.plan import Provision

# These hold tensors of other dtypes, on which their kernels dispatch at run time.
_CONTAINERS = frozenset({"DT_VARIANT", "DT_RESOURCE"})
_FIXED_TYPE = re.compile(r"(\w+)\)?\s*$")


class Select(str, Enum):
    """How much of each Bazel target is left out. Each docstring says what that level drops."""

    TYPES = "types"
    """Other kernels and ops, and the code for other dtypes and casts."""
    KERNELS = "kernels"
    """Other kernels and ops."""
    FILES = "files"
    """Files that register nothing needed."""
    TARGETS = "targets"
    """Nothing."""


@dataclass(frozen=True)
class Unit:
    """One compilation unit. Its sets list what is kept, and None keeps everything of that kind."""

    source: str
    target: str
    """The rule that compiles `source` in TensorFlow's own build."""
    ops: frozenset[str] | None = frozenset()
    kernels: frozenset[str] = frozenset()
    """Class names. They count only if `ops` is not None."""
    types: frozenset[str] | None = None
    casts: frozenset[tuple[str, str]] | None = None
    merged: tuple[str, ...] = ()
    """Small siblings of `source`, compiled along with it."""
    helper: bool = False
    """True if it is compiled because other code calls it, and not because it registers anything."""
    plain: bool = False
    """True if it is compiled with TensorFlow's own macros, and without the precompiled header."""
    replaced: tuple[str, ...] = ()
    """Functions to rename with the prefix `Replaced_`, so that our own can take their place."""
    custom: bool = False
    """True for one of the user's own files. It is selected by `ops` and `types` alone."""

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.source, *self.merged)

    @property
    def name(self) -> str:
        stem = posixpath.splitext(posixpath.basename(self.source))[0]
        return f"{stem}-{digest(self.source)[:6]}"

    @property
    def wrapper(self) -> str:
        """The generated file that includes the sources."""
        return f"units/{self.name}{'.c' if self.source.endswith('.c') else '.cc'}"

    @property
    def object_name(self) -> str:
        return self.name + ".pic.o"


def listed(names: Iterable[str]) -> str:
    """Names in the form that the generated `ops_to_register.h` searches."""
    return "".join(sorted({"".join(name.split()).replace(",", ";") + "|" for name in names}))


def types_of(provision: Provision) -> set[str]:
    """The dtypes that a kernel is chosen for, and those that its op's signature fixes."""
    signature = (*provision.op_def.inputs, *provision.op_def.outputs)
    words = (match[1] for text in signature if (match := _FIXED_TYPE.search(text)))
    fixed = {dtypes.from_spelling(word) for word in words if word not in provision.op_def.attrs}
    chosen = {dtype.removesuffix("_REF") for dtype in dtypes.flatten(provision.need.types)}
    for name, allowed in (provision.kernel.constraints if provision.kernel else {}).items():
        if name not in provision.need.types:
            fixed.update(map(str, allowed))
    return chosen | (fixed & set(dtypes.BY_NUMBER))


def all_types(provisions: Iterable[Provision]) -> frozenset[str]:
    return frozenset(dtype for provision in provisions for dtype in types_of(provision))


def registering_units(index: Index, provisions: Iterable[Provision], select: Select) -> list[Unit]:
    """The files that register the kernels and define the ops of `provisions`."""
    provisions = list(provisions)
    ops: dict[str, set[str]] = defaultdict(set)
    served: dict[str, list[Provision]] = defaultdict(list)
    targets = {}
    for provision in provisions:
        definition, kernel = provision.op_def, provision.kernel
        ops[definition.source].add(provision.need.op)
        targets[definition.source] = definition.target
        if kernel:
            ops[kernel.source].add(provision.need.op)
            targets[kernel.source] = kernel.target
            served[kernel.source].append(provision)
    if select is Select.TARGETS:
        for rule in index.closure(targets.values()):
            targets |= {path: rule.label for path in rule.srcs if index.registers(path)}
    if select in (Select.TARGETS, Select.FILES):
        return [Unit(source, target, ops=None) for source, target in sorted(targets.items())]
    units = []
    for source, target in sorted(targets.items()):
        types = all_types(served[source])
        if types & _CONTAINERS:
            types = all_types(provisions)
        classes = frozenset(p.kernel.class_name for p in served[source] if p.kernel)
        trimmed = select is Select.TYPES and bool(served[source])
        units.append(
            Unit(source, target, frozenset(ops[source]), classes, types if trimmed else None)
        )
    return units
