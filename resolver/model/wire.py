"""The protobuf wire format, read in place.

The protobuf library loads a whole message, weights included, and needs TensorFlow's schema.
This reader seeks past what it is not asked for, so its cost follows the nodes, not the bytes.
"""

from collections.abc import Iterator
from typing import IO

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5
MAX_FIELD_BYTES = 64 << 20
"""The most that is ever read at once: a name, or an attribute that is not a tensor."""

_WINDOW = 1 << 14
_STRING_TAGS = frozenset(number << 3 | BYTES for number in range(1, 16))
"""The one-byte tags of length-delimited fields."""


class Malformed(Exception):
    """The bytes are not a valid message of the expected type."""


class Truncated(Malformed):
    """A field runs past the end of its message or file."""


class OverLimit(Exception):
    """The input is well formed as far as it was read, but exceeds a stated limit."""


def varint(data: bytes, position: int) -> tuple[int, int]:
    """The number at `position`, and the position after it."""
    value = shift = 0
    while shift < 70:
        if position >= len(data):
            raise Truncated("a number is cut short")
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
        shift += 7
    raise Malformed("a number is too long")


def _header(data: bytes, position: int) -> tuple[int, int, int, int]:
    """A field's number and wire type, then its value or its length, then the next position."""
    tag, position = varint(data, position)
    number, kind = tag >> 3, tag & 7
    if number == 0 or kind not in (VARINT, FIXED64, BYTES, FIXED32):
        raise Malformed("a field has an impossible tag")
    if kind in (VARINT, BYTES):
        return number, kind, *varint(data, position)
    return number, kind, 8 if kind == FIXED64 else 4, position


def fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    """The fields of a message in memory. Fixed-width values come as bytes."""
    position, end = 0, len(data)
    while position < end:
        tag = data[position]
        # Most fields are short strings, with one byte for the tag and one for the length.
        if tag in _STRING_TAGS and position + 1 < end and (value := data[position + 1]) < 0x80:
            number, position = tag >> 3, position + 2
        else:
            number, kind, value, position = _header(data, position)
            if kind == VARINT:
                yield number, value
                continue
        position += value
        if position > end:
            raise Truncated("a field is cut short")
        yield number, data[position - value : position]


def packed(value: int | bytes) -> Iterator[int]:
    """The numbers of a repeated field, which come one by one or packed together."""
    position = 0
    if isinstance(value, int):
        yield value
    while isinstance(value, bytes) and position < len(value):
        number, position = varint(value, position)
        yield number


def signed(value: int) -> int:
    return value - (1 << 64) if value >> 63 else value


def as_bytes(value: int | bytes) -> bytes:
    if isinstance(value, int):
        raise Malformed("a number stands where text or a message should be")
    return value


def as_text(value: int | bytes) -> str:
    try:
        return as_bytes(value).decode()
    except UnicodeDecodeError as error:
        raise Malformed("a name is not UTF-8") from error


def encode_varint(value: int) -> bytes:
    value &= (1 << 64) - 1
    out = bytearray()
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
    return bytes(out)


def encode(number: int, value: int | bytes) -> bytes:
    """Serialize one field: a varint, or length-delimited bytes."""
    if isinstance(value, int):
        return encode_varint(number << 3) + encode_varint(value)
    return encode_varint(number << 3 | BYTES) + encode_varint(len(value)) + value


class Source:
    """A seekable stream, read through a small window."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.size = stream.seek(0, 2)
        self._window = b""
        self._start = 0

    def read(self, start: int, size: int) -> bytes:
        """Up to `size` bytes from `start`."""
        offset = start - self._start
        if offset < 0 or offset + size > len(self._window):
            if not 0 <= start <= self.size:
                raise Truncated("an offset points outside the file")
            if size > MAX_FIELD_BYTES:
                raise OverLimit(f"a name or attribute is over {MAX_FIELD_BYTES >> 20} MiB")
            self._stream.seek(start)
            self._window, self._start, offset = self._stream.read(max(size, _WINDOW)), start, 0
        return self._window[offset : offset + size]

    def whole(self) -> "Span":
        return Span(self, 0, self.size)


class Span:
    """The byte range of a message or string that has not been read yet."""

    __slots__ = ("size", "source", "start")

    def __init__(self, source: Source, start: int, size: int) -> None:
        self.source, self.start, self.size = source, start, size

    def read(self) -> bytes:
        return self.source.read(self.start, self.size)

    def fields(self) -> Iterator[tuple[int, "int | Span"]]:
        source, position, end = self.source, self.start, self.start + self.size
        while position < end:
            number, kind, value, used = _header(source.read(position, min(20, end - position)), 0)
            position += used
            if kind == VARINT:
                yield number, value
            else:
                if position + value > end:
                    raise Truncated("a field is cut short")
                yield number, Span(source, position, value)
                position += value

    def each(self, wanted: int) -> Iterator["Span"]:
        """The messages or strings in one field."""
        return (as_span(value) for number, value in self.fields() if number == wanted)


def as_span(value: int | bytes | Span) -> Span:
    if not isinstance(value, Span):
        raise Malformed("a number stands where a message should be")
    return value
