"""Remove the formatting that loggers, terminals and web pages add to an error message.

The result has no white space at all, so it does not matter where lines were wrapped or joined.
"""

import codecs
import html
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import IO

from resolver.host.files import encoding_of
from resolver.index.summaries import squash

BLOCK = 1 << 16

_QUOTES = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u2032`\u00b4", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u2033", '"')
    | dict.fromkeys("*", "")  # Markdown's marks for bold and italics.
    | dict.fromkeys("\u200b\u200c\u200d\u2060\ufeff\u00ad\x00", "")
)
_ESCAPE = re.compile(r"\\{1,8}(u[0-9a-fA-F]{4}|x1[bB]|033|[nrt\"'/_*<>\[\]])")
_ESCAPED = {"n": "\n", "r": "\n", "t": "\t", "x1b": "\x1b", "x1B": "\x1b", "033": "\x1b"}
_COLOUR = re.compile(r"(?:\x1b|\^\[|\u241b|\ufffd)\[[\d;?]{0,40}[A-Za-z]")
_ENTITY = re.compile(r"&(?:#\d{1,6}|#x[0-9a-fA-F]{1,5}|[a-z]{2,6});")
_TAG = re.compile(r"</?(?:br|p|pre|code|span|div|b|i|em|strong)\b[^<>]{0,200}>")
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
# The prefixes of logcat and of Cloud ML, as they read with no white space. A terminal may have
# wrapped them, or joined the lines that they start.
_KNOWN_PREFIX = re.compile(
    rf"\d\d-\d\d{_CLOCK}[\d-]{{0,16}}(?:/[\w.?]{{1,80}}?)?[VDIWEF]/?[A-Za-z][\w.]{{0,30}}(?:\(\d+\))?:"
    r"|[VDIWEF]/[A-Za-z][\w.]{0,30}\(\d{1,7}\):"
    rf"|(?:ERROR|WARNING|INFO)\d{{4}}-\d\d-\d\d{_CLOCK}[+-]\d{{4}}[a-z-]{{1,30}}\d"
    rf"|\d{{4}}-\d\d-\d\dT{_CLOCK}Z(?:std(?:out|err)[FP])?"
    r'|","(?:stream|time|timestamp|severity)":"[^{}]{0,200}\}\{"(?:log|message|textPayload)":"'
)
_DIGITS = str.maketrans("123456789", "000000000")
_PREFIX_END = re.compile(r".*(?:[:|\]>)#] |\t|00:00\S* (?:\S* )?(?:[A-Z]+ |std\w+ )*)")
# Consecutive lines often share these words, but they are content and never a log prefix.
_CONTENT = re.compile(
    r"device=|Kernel|egister|NodeDef|Node n|Could n|Flex|Op type|TensorFlow:|DT_|\[\["
)
_OPENING = re.compile(r'(?:.{0,40}")?([^"]{3,120}?(?:\| |\]: ))')
_QUOTED = re.compile(r"(?<!\S)>+ ")
_PREFIX_LIMIT = 200


def blocks(stream: IO[bytes]) -> Iterator[str]:
    """A log's text, in pieces that end where a line does, if one ends nearby."""
    # A log that was emptied while its writer had it open starts with a run of zero bytes.
    data = re.sub(rb"\A\0{4,}", b"", stream.read(BLOCK))
    decoder = codecs.getincrementaldecoder(encoding_of(data))("replace")
    text = decoder.decode(data)
    while data := stream.read(BLOCK):
        cut = (
            text.rfind("\n", len(text) // 2) + 1 or text.rfind(" ", len(text) // 2) + 1 or len(text)
        )
        yield text[:cut]
        text = text[cut:] + decoder.decode(data)
    yield text + decoder.decode(b"", final=True)


def clean(text: str) -> str:
    lines = list(filter(None, _QUOTED.sub("", _unescape(text)).splitlines()))
    # Escapes and prefixes that a line break had split are whole again once it is gone.
    joined = _KNOWN_PREFIX.sub("", squash(_unescape(squash("".join(_without_prefixes(lines))))))
    # If lines were joined into one, remove every repetition of the first line's prefix.
    opening = _OPENING.match(lines[0]) if lines else None
    if opening and not _CONTENT.search(opening[1]):
        joined = re.sub(re.sub(r"\d", r"\\d", re.escape(squash(opening[1]))), "", joined)
    return joined


def _unescape(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        return chr(int(code[1:], 16)) if code[0] == "u" else _ESCAPED.get(code, code)

    text = _COLOUR.sub("", _ESCAPE.sub(character, text))
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _TAG.sub(" ", text))
    is_plain = text.isascii() and not any(mark in text for mark in "`*\0")
    return text if is_plain else text.translate(_QUOTES)


def _without_prefixes(lines: list[str]) -> Iterator[str]:
    """Strip log prefixes of any format, by removing the start that neighbouring lines share."""
    shapes = ["", *(line[:_PREFIX_LIMIT].translate(_DIGITS) for line in lines), ""]
    for line, length in zip(
        lines, map(_prefix_length, shapes, shapes[1:], shapes[2:]), strict=True
    ):
        yield line[length:]


@lru_cache(maxsize=1024)
def _prefix_length(above: str, shape: str, below: str) -> int:
    shared = (os.path.commonprefix([shape, other]) for other in (above, below))  # noqa: RUF071
    common = min(filter(_PREFIX_END.match, shared), key=len, default="")
    if content := _CONTENT.search(shape):
        common = common[: content.start()]
    prefix = _PREFIX_END.match(common)
    return prefix.end() if prefix else 0
