"""Protobuf's text format, turned into the binary one with only the fields that matter here."""

import mmap
import re
import struct

from resolver import dtypes
from resolver.model import text_schema as schema
from resolver.model import wire
from resolver.model.wire import Malformed, OverLimit, Truncated

MAX_NESTING = 250
"""How deeply messages may nest."""

# Text copied from a web page has no-break spaces, C2 A0, which separate tokens as spaces do.
_TOKEN = re.compile(rb"([\w.+/-]+|#[^\r\n]*|[^\s\xc2\xa0])\s*")
_START = re.compile(r"([a-z_]+)\s*[:{<\[]")
_INTEGER = re.compile(r"-?(?:(0x[0-9a-f]{1,32})|(0[0-7]{0,32})|[1-9]\d{0,19})", re.I)
_ESCAPE = re.compile(
    rb"""\\(?:([0-7]{1,3})|[xX]([0-9a-fA-F]{1,2})|(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|(.))""", re.S
)
# The escapes that protobuf itself writes mean the same to Python, whose codec is much quicker.
_RARE_ESCAPE = re.compile(rb"""\\(?![0-3][0-7]{2}|[nrt'"\\])""")
_ESCAPED = dict(zip(b"abfnrtv\\?'\"", b"\a\b\f\n\r\t\v\\?'\"", strict=True))
_CLOSERS = {b"{": b"}", b"<": b">"}
_LONG_STRING = 1 << 14
_RELEASE_EVERY = 8 << 20


def identify(head: str) -> str:
    """Which message a text starts, or nothing if it is none of ours."""
    first = _START.match(re.sub(r"#[^\r\n]*", "", head).lstrip())
    return schema.ROOTS.get(first[1], "") if first else ""


def to_binary(text: bytes | mmap.mmap, start: int, kind: str) -> bytes:
    parser = _Parser(text, start)
    try:
        return parser.message(kind, b"", 0)
    except Malformed as error:
        blocks = range(0, parser.position, 1 << 20)
        line = 1 + sum(text[b : min(b + (1 << 20), parser.position)].count(b"\n") for b in blocks)
        raise type(error)(f"line {line}: {error}") from error


class _Parser:
    def __init__(self, text: bytes | mmap.mmap, start: int) -> None:
        self._text = text
        self._end = start
        self._released = 0
        self.position = start
        self._token = b""
        self._advance()

    def _advance(self) -> bytes:
        """Give the current token, and move to the next. At the end the token is empty."""
        current = self._token
        while match := _TOKEN.search(self._text, self._end):
            self.position, self._end = match.span()
            self._token = match[1]
            if self._token[0] != ord("#"):
                return current
        self._token = b""
        return current

    def message(self, kind: str, closer: bytes, depth: int) -> bytes:
        if depth > MAX_NESTING:
            raise OverLimit(f"messages nest more than {MAX_NESTING} deep")
        known, single = schema.MESSAGES.get(kind, {}), schema.SINGLE.get(kind, ())
        out, seen = bytearray(), set()
        while self._token != closer:
            name = self._field_name()
            if name not in known and (kind in schema.COMPLETE or name in schema.HOLDING_NODES):
                raise Malformed(f"{name!r} cannot stand here: check its name, and the braces above")
            if name in single:
                if name in seen:
                    raise Malformed(f"a second {name!r} in one {kind}: check the braces above")
                seen.add(name)
            number, holds = known.get(name, schema.PASSED_OVER)
            if self._token == b":":
                self._advance()
            if self._token == b"[":
                self._advance()
                while self._token != b"]":
                    out += self._value(number, holds, depth)
                    if self._token == b",":
                        self._advance()
                self._advance()
            else:
                out += self._value(number, holds, depth)
            if self._token in (b",", b";"):
                self._advance()
        return bytes(out)

    def _field_name(self) -> str:
        self._release(self.position)
        if self._token == b"[":
            # An extension, or the type of an Any.
            while self._token and self._advance() != b"]":
                pass
            return ""
        name = self._token.decode(errors="replace")
        if not name.isidentifier():
            raise self._unexpected("a field name")
        self._advance()
        return name

    def _unexpected(self, wanted: str) -> Malformed:
        if not self._token:
            return Truncated(f"the text ends where {wanted} should be")
        return Malformed(
            f"{self._token[:40].decode(errors='replace')!r} stands where {wanted} should be"
        )

    def _value(self, number: int, holds: str, depth: int) -> bytes:
        value: int | bytes
        if self._token in _CLOSERS:
            if holds not in schema.MESSAGES and holds not in ("", "mark"):
                raise self._unexpected("a value")
            value = self.message(holds, _CLOSERS[self._advance()], depth + 1)
            self._advance()
        elif holds in schema.MESSAGES:
            raise self._unexpected("'{'")
        elif self._token in (b'"', b"'"):
            value = self._string(keep=holds == "string")
        elif self._token[:1].isalnum() or self._token[:1] in (b"-", b"+", b"."):
            value = self._scalar(holds)
        else:
            raise self._unexpected("a value")
        return wire.encode(number, 0 if holds == "mark" else value) if number else b""

    def _scalar(self, holds: str) -> int | bytes:
        # A minus sign is a token of its own, so a space may follow it.
        sign = self._advance() if self._token == b"-" else b""
        word = (sign + self._token).decode(errors="replace")
        value: int | bytes = 0
        if holds in ("<f", "<d"):
            # Only zeros and ones matter, so any other number may be written as 2.
            number = self._float(word)
            value = struct.pack(holds, number if number in (0, 1) else 2)
        elif holds == "bool":
            is_word = word in ("true", "True", "t", "false", "False", "f")
            value = word[0] in "tT" if is_word else self._integer(word)
        elif holds == "dtype" and word.startswith("DT_"):
            value = dtypes.to_number(word)
        elif holds in ("int", "dtype"):
            value = self._integer(word)
        elif holds == "string":
            raise self._unexpected("a quoted string")
        self._advance()
        return value

    def _integer(self, word: str) -> int:
        if not (match := _INTEGER.fullmatch(word)):
            raise self._unexpected("a number")
        return int(word, 16 if match[1] else 8 if match[2] else 10)

    def _float(self, word: str) -> float:
        try:
            return float(re.sub(r"(?<!n)f$", "", word.lower()))
        except ValueError:
            return self._integer(word)

    def _string(self, keep: bool) -> bytes:
        """Adjacent strings, joined. One that is not kept, such as weights, is never copied."""
        text, parts = self._text, []
        while self._token in (b'"', b"'"):
            start = end = self.position + 1
            while True:
                end = text.find(self._token, end)
                if end < 0:
                    raise Truncated("a string is never closed")
                escapes = end
                while text[escapes - 1] == ord("\\"):
                    escapes -= 1
                if (end - escapes) % 2 == 0:
                    break
                end += 1
                self._release(end)
            if keep and end - start <= _LONG_STRING:
                parts.append(_unescape(text[start:end]))
            self._end = end + 1
            self._advance()
        return b"".join(parts)

    def _release(self, position: int) -> None:
        """Give back the pages that have been read, so that memory does not grow with the file."""
        if position - self._released > _RELEASE_EVERY and isinstance(self._text, mmap.mmap):
            self._released = position
            self._text.madvise(mmap.MADV_DONTNEED)


def _unescape(raw: bytes) -> bytes:
    if b"\n" in raw:
        raise Malformed("a string is not closed on its line")
    if _RARE_ESCAPE.search(raw):
        return _ESCAPE.sub(_escaped_bytes, raw)
    return raw.decode("unicode_escape").encode("latin-1") if b"\\" in raw else raw


def _escaped_bytes(escape: re.Match[bytes]) -> bytes:
    octal, hexadecimal, code_point, letter = escape.groups()
    try:
        if code_point:
            return chr(int(code_point[1:], 16)).encode(errors="surrogatepass")
        if letter:
            return bytes([_ESCAPED[letter[0]]])
        return bytes([int(octal, 8) & 0xFF if octal else int(hexadecimal, 16)])
    except (KeyError, ValueError, OverflowError) as error:
        raise Malformed("a string has a bad escape") from error
