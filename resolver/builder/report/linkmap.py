"""Reading the map that GNU ld, gold or lld writes with `-Map`."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_LLD_HEAD = re.compile(r"\s*VMA\s+LMA\s+Size\s+Align\s+Out\s+In\s+Symbol")
_LLD_ROW = re.compile(r"\s*([0-9a-f]+)\s+[0-9a-f]+\s+([0-9a-f]+)\s+\d+ ( *)(\S.*)")
_LLD_INPUT_INDENT = 8
_GNU_HEAD = re.compile(r"Linker script and memory map|Memory map")
_GNU_ROW = re.compile(r"( ?)(\S.*?)?\s+0x([0-9a-f]+)\s+0x([0-9a-f]+)(?: +(\S.*))?")
_NOT_IN_THE_FILE = (".bss", ".tbss", ".relro_padding")


class Piece(NamedTuple):
    """A run of bytes in the linked file."""

    section: str
    """The output section."""
    origin: str
    """The object, or `archive(member)`. Empty for what the linker itself made."""
    address: int
    size: int
    name: str = ""
    """The input section."""


def read_pieces(text: str) -> list[Piece]:
    """What is loaded from the file, by address. No two pieces overlap."""
    lines = text.splitlines()
    rows = _lld(lines[1:]) if lines and _LLD_HEAD.match(lines[0]) else _gnu(lines)
    pieces: list[Piece] = []
    for whole, parts in rows:
        if whole.address and whole.section not in _NOT_IN_THE_FILE:
            pieces += _tiled(whole, parts)
    return pieces


def _tiled(whole: Piece, parts: list[Piece]) -> Iterator[Piece]:
    """Split one output section into pieces with no gaps. Padding joins the piece before it.

    Sections that were merged or folded are listed at their old size, so each is cut off where
    the next one starts.
    """
    end = whole.address + whole.size
    inside = [part for part in parts if part.size and whole.address <= part.address < end]
    inside.sort(key=lambda part: part.address)
    if not inside or inside[0].address > whole.address:
        inside.insert(0, whole)
    for part, stop in zip(inside, [*(part.address for part in inside[1:]), end], strict=True):
        if stop > part.address:
            yield part._replace(size=stop - part.address)


def _lld(lines: Iterable[str]) -> list[tuple[Piece, list[Piece]]]:
    sections: list[tuple[Piece, list[Piece]]] = []
    for row in filter(None, map(_LLD_ROW.fullmatch, lines)):
        address, size, indent, name = int(row[1], 16), int(row[2], 16), len(row[3]), row[4]
        if indent == 0:
            sections.append((Piece(name, "", address, size), []))
        elif indent == _LLD_INPUT_INDENT and sections:
            origin, _, inner = name.rpartition(":(")
            origin = origin.removeprefix("<internal>")
            sections[-1][1].append(Piece(sections[-1][0].section, origin, address, size, inner))
    return sections


def _gnu(lines: Iterable[str]) -> list[tuple[Piece, list[Piece]]]:
    sections: list[tuple[Piece, list[Piece]]] = []
    started = False
    held = ""
    for line in lines:
        started = started or bool(_GNU_HEAD.fullmatch(line))
        # A long name stands alone, and its numbers follow on the next line.
        row = _GNU_ROW.fullmatch((held if line.startswith("   ") else "") + line.rstrip())
        held = line if not row and line[:2].strip() else ""
        if not (started and row and row[2]) or row[2] == "*fill*" or row[2] == "** fill":
            continue
        address, size = int(row[3], 16), int(row[4], 16)
        if not row[1]:
            sections.append((Piece(row[2], "", address, size), []))
        elif sections:
            section = sections[-1][0].section
            # GNU ld attributes its own tables to the first object on its command line.
            own = row[2].startswith(("**", ".rel", ".dyn", ".got", ".plt", ".gnu.", ".eh_frame_"))
            origin = "" if own else row[5] or ""
            sections[-1][1].append(Piece(section, origin, address, size, row[2]))
    return sections
