"""Protobuf's text format, turned into the binary one with only the fields that matter here."""

import codecs
import mmap
import re
import struct
import warnings
from collections.abc import Mapping

from resolver import dtypes
from resolver.model import wire
from resolver.model.wire import Malformed, OverLimit, Truncated

MAX_NESTING = 250
"""How deeply messages may nest."""

# For each message: field name -> (number, message or scalar kind). Other fields are skipped.
_Fields = Mapping[str, tuple[int, str]]
_SCHEMA: Mapping[str, _Fields] = {
    "saved_model": {"saved_model_schema_version": (1, "int"), "meta_graphs": (2, "metagraph")},
    "metagraph": {"meta_info_def": (1, "info"), "graph_def": (2, "graphdef")},
    "graphdef": {"node": (1, "node"), "library": (2, "library"), "versions": (4, "versions")},
    "info": {"tensorflow_version": (5, "string")},
    "versions": {"producer": (1, "int")},
    "library": {"function": (1, "function"), "gradient": (2, "gradient")},
    "gradient": {"function_name": (1, "string"), "gradient_func": (2, "string")},
    "function": {"signature": (1, "signature"), "node_def": (3, "node"), "attr": (5, "entry")},
    "signature": {"name": (1, "string"), "attr": (4, "attr_def")},
    "attr_def": {"name": (1, "string"), "default_value": (3, "value")},
    "node": {
        "name": (1, "string"),
        "op": (2, "string"),
        "input": (3, "string"),
        "device": (4, "string"),
        "attr": (5, "entry"),
    },
    "entry": {"key": (1, "string"), "value": (2, "value")},
    "value": {
        "list": (1, "list"),
        "s": (2, "string"),
        "i": (3, "int"),
        "b": (5, "bool"),
        "type": (6, "dtype"),
        "tensor": (8, "tensor"),
        "placeholder": (9, "string"),
        "func": (10, "call"),
    },
    # Items that are not kept still leave a mark, since an empty list means something else.
    "list": {"type": (6, "dtype"), "func": (9, "call")}
    | dict.fromkeys(("s", "i", "f", "b", "shape", "tensor"), (3, "mark")),
    "tensor": {
        "dtype": (1, "dtype"),
        "tensor_content": (4, "string"),
        "float_val": (5, "<f"),
        "double_val": (6, "<d"),
        "int_val": (7, "int"),
        "int64_val": (10, "int"),
    },
    "call": {"name": (1, "string"), "attr": (2, "entry")},
}
_ROOTS = {
    **{name: root for root in ("saved_model", "metagraph", "graphdef") for name in _SCHEMA[root]},
    **dict.fromkeys(("version", "debug_info"), "graphdef"),
    **dict.fromkeys(("saver_def", "collection_def", "signature_def"), "metagraph"),
    **dict.fromkeys(("asset_file_def", "object_graph_def"), "metagraph"),
}
# Text copied from a web page has no-break spaces, C2 A0, which separate tokens as spaces do.
_TOKEN = re.compile(rb"([\w.+/-]+|#[^\r\n]*|[^\s\xc2\xa0])\s*")
_START = re.compile(r"^[ \t]*([a-z_]+)\s*[:{<]", re.M)
_CLOSERS = {b"{": b"}", b"<": b">"}
_LONG_STRING = 1 << 14
_RELEASE_EVERY = 8 << 20


def identify(head: str) -> str:
    """Which message a text starts, or nothing if it is none of ours."""
    lines = (line for line in head.splitlines() if not line.lstrip().startswith("#"))
    first = _START.match("\n".join(lines).lstrip())
    return _ROOTS.get(first[1], "") if first else ""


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
        known = _SCHEMA.get(kind, {})
        out = bytearray()
        while self._token != closer:
            name = self._field_name()
            if depth == 0 and _ROOTS.get(name) != kind:
                raise Malformed(f"{name!r} is not a field of this kind of model")
            number, holds = known.get(name, (0, ""))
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
            value = self.message(holds, _CLOSERS[self._advance()], depth + 1)
            self._advance()
        elif holds in _SCHEMA:
            raise self._unexpected("'{'")
        elif self._token in (b'"', b"'"):
            value = self._string(keep=holds == "string")
        elif self._token[:1].isalnum() or self._token[:1] in (b"-", b"+", b"."):
            value = self._scalar(holds)
        else:
            raise self._unexpected("a value")
        return wire.encode(number, 0 if holds == "mark" else value) if number else b""

    def _scalar(self, holds: str) -> int | bytes:
        word = self._token.decode()
        value: int | bytes = 0
        if holds in ("<f", "<d"):
            # Only zeros and ones matter, so any other number may be written as 2.
            uniform = re.fullmatch(r"([01])(?:\.0*)?f?", word)
            value = struct.pack(holds, int(uniform[1]) if uniform else 2)
        elif holds == "bool":
            value = word in ("true", "True", "t", "1")
        elif holds == "dtype" and word.startswith("DT_"):
            value = dtypes.to_number(word)
        elif holds in ("int", "dtype", "string"):
            if holds == "string" or not re.fullmatch(r"-?(0x[0-9a-fA-F]{1,16}|\d{1,20})", word):
                raise self._unexpected("a quoted string" if holds == "string" else "a number")
            value = int(word, 16 if "x" in word else 10)
        self._advance()
        return value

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
    if b"\\" not in raw:
        return raw
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return codecs.decode(raw, "unicode_escape").encode("latin-1", "replace")
    except UnicodeDecodeError as error:
        raise Malformed("a string has a bad escape") from error
