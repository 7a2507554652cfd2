"""The OpList and KernelList that TensorFlow's C API returns."""

from collections.abc import Iterator

from resolver import dtypes
from resolver.index import AttrDef, Kernel, OpDef
from resolver.model import wire
from resolver.model.nodes import decode_attr
from resolver.model.wire import as_bytes, as_text


def _each(message: bytes, wanted: int) -> Iterator[bytes]:
    return (as_bytes(value) for number, value in wire.fields(message) if number == wanted)


def read_ops(op_list: bytes) -> Iterator[OpDef]:
    for op in _each(op_list, 1):
        attrs = {}
        for parts in (dict(wire.fields(attr)) for attr in _each(op, 4)):
            default = decode_attr("", as_bytes(parts.get(3, b""))).value
            allowed = decode_attr("", as_bytes(parts.get(7, b""))).value
            types = allowed if isinstance(allowed, tuple) else ()
            attrs[as_text(parts[1])] = AttrDef(as_text(parts[2]), 3 in parts, default, types)
        yield OpDef(as_text(next(_each(op, 1))), attrs)


def read_kernels(kernel_list: bytes) -> Iterator[Kernel]:
    for kernel in _each(kernel_list, 1):
        parts = dict(wire.fields(kernel))
        constraints = {
            as_text(next(_each(constraint, 1))): tuple(
                value for allowed in _each(constraint, 2) for value in _values(allowed)
            )
            for constraint in _each(kernel, 3)
        }
        op, device, label = (as_text(parts.get(number, b"")) for number in (1, 2, 5))
        priority = parts.get(6)
        yield Kernel(
            op, device, label, constraints, priority=priority if isinstance(priority, int) else 0
        )


def _values(attr_value: bytes) -> Iterator[str | int | bool]:
    """The items of a list of strings, integers, booleans or dtypes."""
    for items in _each(attr_value, 1):
        for number, value in wire.fields(items):
            if number == 2:
                yield as_text(value)
                continue
            for item in wire.packed(value):
                if number == 6:
                    yield dtypes.from_number(item)
                else:
                    yield bool(item) if number == 5 else wire.signed(item)
