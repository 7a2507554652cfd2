"""Find the kernel for a node, by the same rules as TensorFlow's kernel registry."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from resolver.dtypes import Types, Value
from resolver.index import Kernel, OpDef
from resolver.model import Need


def with_defaults(need: Need, op_def: OpDef) -> Need:
    """Fill in the default of each type attribute that the need's nodes leave out."""
    types = dict(need.types)
    for name, attr in op_def.attrs.items():
        if attr.is_type and name not in types:
            stated = [variant[name] for variant in need.variants if name in variant]
            if () in stated:
                types[name] = ()
            elif not stated and isinstance(attr.default, str | tuple):
                types[name] = attr.default
    ordered = sorted(types.items())
    return need if ordered == list(need.types.items()) else replace(need, types=dict(ordered))


def refused_attrs(types: Types, op_def: OpDef) -> list[str]:
    """The type attributes whose dtype the op's definition itself does not allow."""
    return [
        name
        for name, value in types.items()
        if (attr := op_def.attrs.get(name)) and attr.allowed and not _holds(value, attr.allowed)
    ]


def find_kernels(need: Need, op_def: OpDef, kernels: Sequence[Kernel], device: str) -> list[Kernel]:
    """The kernels that the need's nodes use on a device. Empty if any node has none.

    There is one, unless the nodes differ in a constrained attribute or leave one open.
    """
    usable = [k for k in kernels if k.label == need.label and (device == "GPU" or not k.cuda_only)]
    constrained = {name for kernel in usable for name in kernel.constraints} - set(need.types)
    defaults = {name: attr.default for name, attr in op_def.attrs.items()}
    settings = {
        tuple((name, variant.get(name, defaults.get(name))) for name in sorted(constrained)): None
        for variant in need.variants or ({},)
    }
    found: list[Kernel] = []
    for setting in settings:
        values = {**dict(setting), **need.types}
        best = _best(usable, device, values) or _best(usable, "DEFAULT", values)
        if not best:
            return []
        found += [kernel for kernel in best if kernel not in found]
    return found


def accepts(kernel: Kernel, values: Mapping[str, Value]) -> bool:
    """Whether a kernel's constraints hold. An attribute whose value is not known passes."""
    return all(
        values.get(name) is None or _holds(values[name], allowed)
        for name, allowed in kernel.constraints.items()
    )


def _best(kernels: Iterable[Kernel], device: str, values: Mapping[str, Value]) -> list[Kernel]:
    matching = [k for k in kernels if k.device == device and accepts(k, values)]
    if any(values.get(name) is None for kernel in matching for name in kernel.constraints):
        return matching
    # A tie means that two libraries register the kernel. Core's is the one that builds link.
    return sorted(
        matching, key=lambda k: (not k.target, -k.priority, "/core/" not in k.source, k.source)
    )[:1]


def _holds(value: Value, allowed: Sequence[Value]) -> bool:
    return all(item in allowed for item in value) if isinstance(value, tuple) else value in allowed
