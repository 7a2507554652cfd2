"""Reading and writing the loaded parts of a little-endian ELF object file.

pyelftools cannot write one.
"""

import struct
from dataclasses import dataclass, field
from typing import NamedTuple

PROGBITS, SYMTAB, STRTAB, RELA, NOBITS, REL, INIT_ARRAY, SYMTAB_SHNDX = 1, 2, 3, 4, 8, 9, 14, 18
WRITE, ALLOC, EXECUTE, INFO_LINK, LINK_ORDER, TLS, RETAIN = 1, 2, 4, 0x40, 0x80, 0x400, 0x200000
LOCAL, WEAK = 0, 2
NO_TYPE, SECTION_SYMBOL, TLS_SYMBOL = 0, 3, 6

_COMMON, _EXTENDED_INDEX, _FIRST_RESERVED_INDEX = 0xFFF2, 0xFFFF, 0xFF00
_ARM_ATTRIBUTES = ".ARM.attributes"


@dataclass(eq=False)
class Section:
    name: str
    kind: int
    flags: int
    alignment: int
    data: bytes | bytearray
    relocations: list["Relocation"] = field(default_factory=list)
    owner: "Section | None" = None
    """The code that this section describes, if it is an unwind table."""


@dataclass(eq=False)
class Symbol:
    name: str
    kind: int = NO_TYPE
    binding: int = LOCAL
    visibility: int = 0
    section: Section | None = None
    value: int = 0
    size: int = 0
    reserved_index: int = 0
    """Without a section: 0 if the symbol is undefined, and `SHN_ABS` if it is a number."""

    @property
    def is_undefined(self) -> bool:
        return not (self.section or self.reserved_index)


class Relocation(NamedTuple):
    offset: int
    kind: int
    symbol: Symbol | None
    addend: int | None
    """None on a processor that keeps addends in the section's data."""


@dataclass
class ObjectFile:
    header: bytes
    """The ELF header, which says what processor the file is for."""
    sections: list[Section]
    symbols: list[Symbol]


class _SectionHeader(NamedTuple):
    name: int = 0
    kind: int = 0
    flags: int = 0
    address: int = 0
    offset: int = 0
    size: int = 0
    link: int = 0
    info: int = 0
    alignment: int = 0
    entry_size: int = 0


class _Layout:
    """The records of a 32-bit or of a 64-bit file."""

    def __init__(self, identification: bytes) -> None:
        self.is_wide = identification[4] == 2
        word = "Q" if self.is_wide else "I"
        self.header = struct.Struct(f"<16sHHI3{word}I6H")
        self.section = struct.Struct(f"<II4{word}II2{word}")
        self.symbol = struct.Struct("<IBBHQQ" if self.is_wide else "<IIIBBH")
        self.relocation = {
            REL: struct.Struct(f"<2{word}"),
            RELA: struct.Struct(f"<2{word}{word.lower()}"),
        }
        self.kind_bits = 32 if self.is_wide else 8

    def swapped(self, symbol: tuple[int, ...], to_file: bool) -> tuple[int, ...]:
        """Converts between a file's order and: name, info, visibility, index, value, size."""
        split = 4 if to_file else 3
        return symbol if self.is_wide else (symbol[0], *symbol[split:], *symbol[1:split])


def read(content: bytes) -> ObjectFile:
    """Section groups, debug information and comments are left out."""
    layout = _Layout(content)
    *_, table, _, _, _, _, _, count, names_index = layout.header.unpack_from(content)
    # With too many sections for the ELF header, the first section's header has these two numbers.
    first = _SectionHeader(*layout.section.unpack_from(content, table))
    end = table + (count or first.size) * layout.section.size
    headers = [_SectionHeader(*row) for row in layout.section.iter_unpack(content[table:end])]
    names = headers[first.link if names_index == _EXTENDED_INDEX else names_index]

    def data(header: _SectionHeader) -> bytes:
        if header.kind == NOBITS:
            return bytes(header.size)
        return content[header.offset : header.offset + header.size]

    def text(strings: _SectionHeader, offset: int) -> str:
        start = strings.offset + offset
        return content[start : content.index(0, start)].decode("latin-1")

    sections = {
        index: Section(name, each.kind, each.flags, each.alignment or 1, data(each))
        for index, each in enumerate(headers)
        if (name := text(names, each.name)) == _ARM_ATTRIBUTES or each.flags & ALLOC
    }
    (symbol_table,) = (each for each in headers if each.kind == SYMTAB)
    extended = b"".join(data(each) for each in headers if each.kind == SYMTAB_SHNDX)
    symbols, commons = [], []
    for number, row in enumerate(layout.symbol.iter_unpack(data(symbol_table))):
        offset, info, visibility, index, value, size = layout.swapped(row, to_file=False)
        name = text(headers[symbol_table.link], offset)
        symbol = Symbol(name, info & 15, info >> 4, visibility, None, value, size)
        if index == _EXTENDED_INDEX:
            symbol.section = sections.get(struct.unpack_from("<I", extended, 4 * number)[0])
        elif index == _COMMON:
            commons.append(Section(".bss", NOBITS, ALLOC | WRITE, value, bytes(size)))
            symbol.section, symbol.value = commons[-1], 0
        elif index >= _FIRST_RESERVED_INDEX:
            symbol.reserved_index = index
        else:
            symbol.section = sections.get(index)
        symbols.append(symbol)
    bits = layout.kind_bits
    for index, each in enumerate(headers):
        if each.kind in layout.relocation and each.info in sections:
            sections[each.info].relocations += [
                Relocation(
                    offset,
                    info & ((1 << bits) - 1),
                    symbols[info >> bits] if info >> bits else None,
                    addend[0] if addend else None,
                )
                for offset, info, *addend in layout.relocation[each.kind].iter_unpack(data(each))
            ]
        elif each.flags & LINK_ORDER and index in sections:
            sections[index].owner = sections.get(each.link)
    return ObjectFile(content[: layout.header.size], [*sections.values(), *commons], symbols[1:])


def write(file: ObjectFile) -> bytes:
    layout = _Layout(file.header)
    content, strings, headers = bytearray(layout.header.size), bytearray(1), [_SectionHeader()]
    indices = {section: index for index, section in enumerate(file.sections, 1)}
    table_index = len(indices) + 1
    symbols = sorted(file.symbols, key=lambda symbol: symbol.binding != LOCAL)
    numbers: dict[Symbol | None, int] = {None: 0}
    numbers.update((symbol, number) for number, symbol in enumerate(symbols, 1))

    def stored(name: str) -> int:
        if not name:
            return 0
        strings.extend(name.encode("latin-1") + b"\0")
        return len(strings) - len(name) - 1

    def add(name: str, kind: int, data: bytes | bytearray, alignment: int = 8, **more: int) -> None:
        offset = stored(name)
        content.extend(bytes(-len(content) % alignment))
        place = {"offset": len(content), "size": len(data), "alignment": alignment}
        headers.append(_SectionHeader(offset, kind, **place, **more))
        content.extend(b"" if kind == NOBITS else data)

    for each in file.sections:
        link = indices[each.owner] if each.owner else 0
        add(each.name, each.kind, each.data, each.alignment, flags=each.flags, link=link)
    rows = [bytes(layout.symbol.size)]
    for symbol in symbols:
        index = indices[symbol.section] if symbol.section else symbol.reserved_index
        info = symbol.binding << 4 | symbol.kind
        row = (stored(symbol.name), info, symbol.visibility, index, symbol.value, symbol.size)
        rows.append(layout.symbol.pack(*layout.swapped(row, to_file=True)))
    relocated = [section for section in file.sections if section.relocations]
    strings_index = table_index + len(relocated) + 1
    first_global = 1 + sum(symbol.binding == LOCAL for symbol in symbols)
    links = {"link": strings_index, "info": first_global, "entry_size": layout.symbol.size}
    add(".symtab", SYMTAB, b"".join(rows), **links)
    for each in relocated:
        kind, prefix = (REL, ".rel") if each.relocations[0].addend is None else (RELA, ".rela")
        record = layout.relocation[kind]
        rows = [
            record.pack(
                offset, numbers[target] << layout.kind_bits | how, *[addend] * (kind == RELA)
            )
            for offset, how, target, addend in each.relocations
        ]
        links = {"link": table_index, "info": indices[each], "entry_size": record.size}
        add(prefix + each.name, kind, b"".join(rows), flags=INFO_LINK, **links)
    add(".strtab", STRTAB, strings, alignment=1)
    content.extend(bytes(-len(content) % 8))
    *start, _, flags, size, _, _, entry_size, _, _ = layout.header.unpack(file.header)
    end = (len(content), flags, size, 0, 0, entry_size, len(headers), strings_index)
    layout.header.pack_into(content, 0, *start, *end)
    return bytes(content) + b"".join(layout.section.pack(*header) for header in headers)
