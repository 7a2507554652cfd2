"""Escaping untrusted text, from a model or a log, for terminals, Starlark and C++."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with control characters escaped. Newlines and tabs stay."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    """`text` as one printable line, safe for a table cell or a Starlark comment."""
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def string_literal(text: str) -> str:
    """A double-quoted literal that Starlark and C++ both read back as the UTF-8 of `text`."""
    out = []
    previous = 0
    for byte in text.encode("utf-8", "surrogateescape"):
        trigraph = byte == previous == ord("?")
        if byte in b'"\\':
            out.append("\\" + chr(byte))
        elif 32 <= byte < 127 and not trigraph:
            out.append(chr(byte))
        else:
            out.append(f"\\{byte:03o}")
        previous = byte
    return '"' + "".join(out) + '"'
