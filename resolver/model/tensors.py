"""Summarizes constant tensors, whose values decide some of Grappler's rewrites."""

import math
import struct
import zlib

from resolver.model import wire
from resolver.model.graph import Literal
from resolver.model.wire import Span

_DTYPE, _SHAPE, _CONTENT = 1, 2, 4
_DIMENSION, _SIZE = 2, 1
_FLOATS, _DOUBLES, _INTS, _INT64S, _BOOLS, _HALVES = 5, 6, 7, 10, 11, 13
_COMPLEX64, _COMPLEX128 = 9, 12
_AS_VARINTS = (_INTS, _INT64S, _BOOLS, _HALVES)
_BFLOAT16 = 14
# By the number of a dtype: the layout of one element, and the field that may list them instead.
_LAYOUTS = {
    1: ("<f", _FLOATS),
    2: ("<d", _DOUBLES),
    3: ("<i", _INTS),
    4: ("<B", _INTS),
    5: ("<h", _INTS),
    6: ("<b", _INTS),
    8: ("<ff", _COMPLEX64),
    9: ("<q", _INT64S),
    10: ("<?", _BOOLS),
    _BFLOAT16: ("<H", _HALVES),
    17: ("<H", _INTS),
    18: ("<dd", _COMPLEX128),
    19: ("<e", _HALVES),
}
_HEAD_BYTES = 96
_MAX_DIMENSIONS = 8


def read_literal(tensor: bytes) -> Literal | None:
    """Summarize a TensorProto's value. The result is None if it holds no numbers."""
    fields = list(wire.fields(tensor))
    single = dict(fields)
    dtype = single.get(_DTYPE)
    if not isinstance(dtype, int) or dtype not in _LAYOUTS:
        return None
    layout, listed = _LAYOUTS[dtype]
    width = struct.calcsize(layout)
    data = wire.as_bytes(single.get(_CONTENT, b""))
    if not data and listed in _AS_VARINTS:
        varints = (n for field, value in fields if field == listed for n in wire.packed(value))
        data = b"".join((number % 256**width).to_bytes(width, "little") for number in varints)
    elif not data:
        data = b"".join(wire.as_bytes(value) for field, value in fields if field == listed)
    shape = _dimensions(wire.as_bytes(single[_SHAPE])) if _SHAPE in single else None
    digest = zlib.crc32(tensor)
    if len(data) < width:
        return Literal(None, len(shape), 0, 1, digest) if shape and 0 in shape else None
    first = data[:width]
    fill = _number(first, layout, dtype) if data == first * (len(data) // width) else None
    size = len(data) // width if shape is None else math.prod(shape)
    numbers: tuple[float | None, ...] = ()
    if 0 < size <= _MAX_DIMENSIONS:
        # A list of values that is too short repeats its last.
        starts = (min(at * width, len(data) // width * width - width) for at in range(int(size)))
        numbers = tuple(_number(data[at : at + width], layout, dtype) for at in starts)
    if shape is None:
        return Literal(fill, None, math.inf, math.inf, digest, numbers)
    volume = math.prod(max(abs(number or 0), 1) for number in numbers) if numbers else math.inf
    return Literal(fill, len(shape), size, volume, digest, numbers)


def tensor_head(tensor: Span) -> bytes:
    """A large TensorProto, cut down to its dtype, its shape and its first elements."""
    kept = bytearray()
    for number, value in tensor.fields():
        if isinstance(value, int):
            kept += wire.encode(number, value) if number == _DTYPE else b""
        elif number in (_SHAPE, _CONTENT):
            kept += wire.encode(
                number, value.source.read(value.start, min(value.size, _HEAD_BYTES))
            )
        elif number > _CONTENT:
            break
    return bytes(kept)


def _number(element: bytes, layout: str, dtype: int) -> float | None:
    if dtype == _BFLOAT16:  # It is the upper half of a float.
        element, layout = b"\0\0" + element, "<f"
    real, *imaginary = struct.unpack(layout, element)
    return None if any(imaginary) or math.isnan(real) else float(real)


def _dimensions(shape: bytes) -> list[float]:
    dimensions = (
        dict(wire.fields(wire.as_bytes(d)))
        for field, d in wire.fields(shape)
        if field == _DIMENSION
    )
    return [
        float(size) if isinstance(size := each.get(_SIZE, 0), int) else 0 for each in dimensions
    ]
