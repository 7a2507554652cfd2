"""What the kernels from outside TensorFlow's tree add to a plan, and to the files of a build."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from resolver.builder.compile.units import Select, Unit, all_types
from resolver.builder.ops.custom import LABEL, CustomOps
from resolver.builder.ops.sources import OpSources
from resolver.host.resources import native_files
from resolver.index import Index, Kernel
from resolver.index.extension import ExtendedIndex
from resolver.index.tree.sources import Sources
from resolver.plan import Gap, Plan, Provision, xla
from resolver.traversal import reachable

_XLA_SOURCE = "resolver/kernels/xla_ops.cc"
_XLA_LABEL = "//resolver_kernels:xla_ops"


def lasting(gaps: Iterable[Gap], plan: Plan, has_op_sources: bool) -> list[Gap]:
    """The gaps that would stay if the plan were made with `extended_index`."""

    def may_be_filled(gap: Gap) -> bool:
        if gap not in plan.gaps or plan.needs.device != "CPU":
            return False
        if xla.is_xla_only(gap.need.op, plan.index):
            return gap.need.op in xla.OWN_KERNELS
        return has_op_sources

    return [gap for gap in gaps if not may_be_filled(gap)]


def extended_index(index: Index, plan: Plan, custom: CustomOps | None) -> Index:
    """`index` with the user's ops, and with our kernels for the XLA ops that the plan has."""
    named = {*plan.needs.op_names, *(gap.need.op for gap in plan.gaps)}
    own = [op for op in map(index.op, sorted(named & set(xla.OWN_KERNELS))) if op]
    ops = [replace(op, source=_XLA_SOURCE, target=_XLA_LABEL) for op in own]
    kernels = [
        Kernel(op.name, "CPU", "", {}, xla.OWN_KERNELS[op.name], _XLA_SOURCE, _XLA_LABEL)
        for op in own
    ]
    if custom:
        ops += custom.ops
        kernels += custom.kernels
    return ExtendedIndex(index, ops, kernels) if ops or kernels else index


def added_files(custom: CustomOps | None) -> dict[str, str]:
    """The texts of the sources that `extended_index` may name, and of their headers."""
    return {
        _XLA_SOURCE: native_files("ops")["xla_ops.cc"],
        **(custom.sources.files if custom else {}),
    }


def custom_units(sources: OpSources, provisions: Sequence[Provision], select: Select) -> list[Unit]:
    """Every source is compiled, since nothing says which of them an op needs."""
    own = [each for each in provisions if LABEL in (each.target, each.op_target)]
    selects_ops = select in (Select.TYPES, Select.KERNELS)
    ops = frozenset(each.need.op for each in own) if selects_ops else None
    types = all_types(own) if select is Select.TYPES else None
    return [
        Unit(path, LABEL, ops, types=types, plain=True, custom=True) for path in sources.compiled
    ]


def tensorflow_helpers(sources: OpSources, tree: Sources) -> Iterator[str]:
    """The files of TensorFlow that custom ops may call into: those of the headers they reach."""

    def successors(path: str) -> list[str]:
        implementation = path.removesuffix(".h") + ".cc"
        return [
            *tree.includes(path).values(),
            *([implementation] if tree.text(implementation) else []),
        ]

    reached = reachable(sources.compiled, successors)
    return (path for path in reached if path.endswith(".cc") and path not in sources.files)
