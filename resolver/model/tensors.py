"""Whether a small constant is all zeros or all ones, which is when Grappler rewrites its user."""

import struct

from resolver.model import wire

_DTYPE, _CONTENT = 1, 4
# By dtype: the layout of one element, and the field that lists the elements instead.
_LAYOUTS = {1: ("<f", 5), 2: ("<d", 6), 3: ("<i", 7), 9: ("<q", 10)}


def uniform_value(tensor: bytes) -> int | None:
    """0 or 1 if every element of a TensorProto is that, else None."""
    fields = list(wire.fields(tensor))
    dtype = next((value for number, value in fields if number == _DTYPE), 0)
    if not isinstance(dtype, int) or dtype not in _LAYOUTS:
        return None
    layout, listed = _LAYOUTS[dtype]
    data = b"".join(
        wire.encode_varint(value) if isinstance(value, int) else value
        for number, value in fields
        if number in (_CONTENT, listed)
    )
    as_varints = layout in ("<i", "<q") and all(number != _CONTENT for number, _ in fields)
    for value in (0, 1):
        element = bytes([value]) if as_varints else struct.pack(layout, value)
        if data and data.count(element) * len(element) == len(data):
            return value
    return None
