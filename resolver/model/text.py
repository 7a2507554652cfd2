"""Converts a text model to the binary format with protobuf's parser, so that one reader reads both.

protobuf is slow to import, so this module is imported only for a text model.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import IO, Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from resolver import dtypes
from resolver.model import text_schema as schema
from resolver.model.nodes import SMALL_NODE_BYTES
from resolver.model.wire import Malformed, OverLimit

_CHUNK = 1 << 20
# A byte takes up to four characters. A string that is cut to this length is still too long for the
# binary reader to load, so the reader treats it as it treats the whole string.
_LONGEST_STRING = 4 * SMALL_NODE_BYTES + 64
_STRING_OR_COMMENT = r""""[^"\n]*"?|'[^'\n]*'?|#.*"""
_RESPELLED = re.compile(rf"{_STRING_OR_COMMENT}|\bDT_\w+|-\s+|\b\d[\d.eE+-]*F\b")
_HEX = "[0-9a-fA-F]"
_RARE_ESCAPE = re.compile(rf"\\(u{_HEX}{{4}}|U00(?:0{_HEX}|10){_HEX}{{4}}|[^0-7abfnrtvx])")


def to_binary(text: IO[str], kind: str) -> bytes:
    """Serialize a text as the message `kind` of the schema. Large weights are cut short."""
    message = message_factory.GetMessageClass(_pool().FindMessageTypeByName(kind))()
    line_number = 0

    def lines() -> Iterator[str]:
        nonlocal line_number
        for line in _shortened_lines(text):
            line_number += 1
            yield _RESPELLED.sub(_respell, line)

    try:
        _Parser(allow_unknown_field=True).ParseLines(lines(), message)
    except (text_format.ParseError, Malformed) as error:
        # protobuf starts with the position and a copy of the line, which may be very long.
        cause = re.sub(r"(?s)^\d+:\d+ : ('.*?\n?': )?", "", str(error))
        line = error.GetLine() if isinstance(error, text_format.ParseError) else None
        raise Malformed(f"line {line or line_number}: {cause[:200].rstrip('.')}") from error
    except RecursionError as error:
        raise OverLimit(f"line {line_number}: messages nest more than 200 deep") from error
    return bytes(message.SerializeToString())


class _Parser(text_format._Parser):  # type: ignore[misc]
    """Skips unknown fields only where that cannot lose an op. The public API skips all or none."""

    def _SkipFieldContents(self, tokenizer: Any, field_name: str, message_type: str) -> None:
        if message_type in schema.COMPLETE or field_name in schema.HOLDING_NODES:
            raise tokenizer.ParseErrorPreviousToken(
                f"{field_name!r} cannot stand here: check its name, and the braces above"
            )
        super()._SkipFieldContents(tokenizer, field_name, message_type)


@cache
def _pool() -> Any:
    """The schema's descriptors, in a pool of their own so that they never meet TensorFlow's."""
    file = descriptor_pb2.FileDescriptorProto(name="text_schema.proto")
    for kind, fields in schema.MESSAGES.items():
        message = file.message_type.add(name=kind)
        for name, (number, holds) in fields.items():
            # Where a field repeats by mistake, the binary reader merges it as protobuf would.
            label = "LABEL_OPTIONAL" if name in schema.SINGLE.get(kind, ()) else "LABEL_REPEATED"
            if holds in schema.MESSAGES:
                details: dict[str, object] = {"type": "TYPE_MESSAGE", "type_name": "." + holds}
            else:
                packed = name.endswith("_val")
                details = {"type": "TYPE_" + holds.upper(), "options": {"packed": packed}}
            message.field.add(name=name, number=number, label=label, **details)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


def _shortened_lines(text: IO[str]) -> Iterator[str]:
    """The lines of a text, read in chunks and with long strings cut, so weights take no memory."""
    line = ""
    while chunk := text.readline(max(_CHUNK, len(line))):
        if (len(chunk) - len(chunk.rstrip("\\"))) % 2:
            chunk += text.read(1)
        # With these three escapes in octal, a string ends at the next quotation mark.
        line += chunk.replace("\\\\", r"\134").replace('\\"', r"\042").replace("\\'", r"\047")
        if len(line) > _LONGEST_STRING:
            line = re.sub(_STRING_OR_COMMENT, _shorten, line)
        if line.endswith("\n"):
            yield line
            line = ""
    if line:
        yield line


def _shorten(match: re.Match[str]) -> str:
    token = match[0]
    if len(token) <= _LONGEST_STRING:
        return token
    # The cut must not fall inside an escape, of which the longest has ten characters.
    escape = token.rfind("\\", _LONGEST_STRING - 10, _LONGEST_STRING)
    closing_quote = token[0] if token.endswith(token[0]) else ""
    return token[: escape if escape > 0 else _LONGEST_STRING] + closing_quote


def _respell(match: re.Match[str]) -> str:
    """Rewrite a dtype as its number, and forms that only protobuf's C++ parser reads correctly."""
    token = match[0]
    if token.startswith("DT_"):
        return str(dtypes.to_number(token))
    if token[0] not in "\"'":
        return token.rstrip().lower()  # `- 1`, `1.5F` or a comment.
    if not token[1:].endswith(token[0]):
        raise Malformed("a string is not closed on its line")
    return _RARE_ESCAPE.sub(_respell_escape, token)


def _respell_escape(match: re.Match[str]) -> str:
    letter, code_point = match[1][0], match[1][1:]
    if code_point:
        encoded = chr(int(code_point, 16)).encode(errors="surrogatepass")
        return "".join(f"\\{byte:03o}" for byte in encoded)
    if letter not in "?X":
        raise Malformed("a string has a bad escape")
    return r"\077" if letter == "?" else r"\x"
