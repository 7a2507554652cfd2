"""Turns the output of `ld -r` into an object that any linker links well, with no special flags.

A final link drops unused code, folds identical functions and hides symbols. `ld -r` does little of
that, GNU ld cannot fold, and the pinned toolchain has no objcopy. So those steps are done here.
"""

import re
import struct
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from resolver.builder.forms import object_file as elf
from resolver.builder.forms.object_file import Relocation, Section, Symbol

_ORDINARY = re.compile(
    r"\.(text|rodata|data\.rel\.ro|data|bss|tdata|tbss|gcc_except_table|ARM\.ex(idx|tab))(?=\.|$)"
)
_FRAMES = ".eh_frame"
_UNREAD_NAMES = ".rodata._ZTSNSt3__110__function"
# The program's own constructors have a priority above 100, so they can already use the library.
_INITIALIZERS = ".init_array.00100"
_KEPT_FLAGS = elf.WRITE | elf.ALLOC | elf.EXECUTE | elf.TLS | elf.LINK_ORDER
# A linker puts its veneers between sections, and some of ARM's branches reach only 1 MiB.
_MAX_CODE_BYTES = 1 << 18
_CIE_POINTER = -1
"""Our own kind of relocation, from a frame's description to the record that it builds on."""


def sealed(content: bytes, exported: re.Pattern[str]) -> bytes:
    """The object with only what it uses, in which only the `exported` symbols have names."""
    file = elf.read(content)
    sections = [part for section in file.sections for part in _records(section)]
    public = [
        symbol
        for symbol in file.symbols
        if symbol.section and symbol.binding != elf.LOCAL and not symbol.visibility
        if exported.fullmatch(symbol.name)
    ]
    # On ARM, these symbols mark which bytes are instructions.
    markers = [replace(symbol) for symbol in file.symbols if symbol.name.startswith("$")]
    sections = _used(sections, public)
    _empty_unread_names(sections, file.symbols)
    leaders = _identical_code(sections)
    for symbol in file.symbols:
        if symbol.section in leaders:
            symbol.section = leaders[symbol.section]
    sections = _used(sections, public)
    return elf.write(elf.ObjectFile(file.header, *_merged(sections, public, markers)))


def _records(section: Section) -> Iterator[Section]:
    """A section itself, or each record of `.eh_frame`, so that those can go with their code."""
    if section.name != _FRAMES:
        yield section
        return
    pending = sorted(section.relocations, key=lambda each: -each.offset)
    records: dict[int, Section] = {}
    start = 0
    while start < len(section.data):
        end = start + 4 + struct.unpack_from("<I", section.data, start)[0]
        record = replace(section, alignment=4, data=section.data[start:end], relocations=[])
        while pending and pending[-1].offset < end:
            each = pending.pop()
            record.relocations.append(each._replace(offset=each.offset - start))
        if distance := int.from_bytes(record.data[4:8], "little"):
            code = next((each.symbol for each in record.relocations if each.offset == 8), None)
            record.owner = code.section if code else None
            common = Symbol("", section=records[start + 4 - distance])
            record.relocations.append(Relocation(4, _CIE_POINTER, common, None))
        records[start], start = record, end
    yield from records.values()


def _owned(sections: Iterable[Section]) -> Mapping[Section | None, list[Section]]:
    owned: dict[Section | None, list[Section]] = defaultdict(list)
    for section in sections:
        owned[section.owner].append(section)
    return owned


def _is_root(section: Section) -> bool:
    """Whether it may be used without a reference, as a list of constructors is."""
    is_ordinary = section.name == _FRAMES or _ORDINARY.match(section.name)
    return not is_ordinary or bool(section.flags & elf.RETAIN)


def _used(sections: Sequence[Section], public: Iterable[Symbol]) -> list[Section]:
    owned, reached = _owned(sections), set()
    pending = [*filter(_is_root, sections), *(symbol.section for symbol in public)]
    while pending:
        if (section := pending.pop()) and section not in reached:
            reached.add(section)
            pending += [each.symbol.section for each in section.relocations if each.symbol]
            pending += owned[section]
    return [section for section in sections if section in reached]


def _empty_unread_names(sections: Iterable[Section], symbols: Iterable[Symbol]) -> None:
    """Do for the object what `native/static/no_function_names.lds` does for a shared library."""
    emptied = {section for section in sections if section.name.startswith(_UNREAD_NAMES)}
    for section in emptied:
        section.data = b"\0"
    for symbol in symbols:
        if symbol.section in emptied:
            symbol.size = min(symbol.size, 1)


def _identical_code(sections: Sequence[Section]) -> dict[Section, Section]:
    """For each function, the first one that has the same instructions and refers to the same.

    Functions with equal bytes start in one class. Classes are then split until all the members of
    each refer to equal classes, which also finds equal functions that call each other.
    """
    owned = _owned(sections)
    code = [each for each in sections if each.flags & elf.EXECUTE and not _is_root(each)]
    contents: dict[Section, Hashable] = {}
    targets: dict[Section, list[Section]] = {}
    for section in (*code, *(table for each in code for table in owned[each])):
        references: list[Hashable] = []
        targets[section] = list(owned[section])
        for offset, kind, symbol, addend in section.relocations:
            if symbol and symbol.section:
                references.append((offset, kind, addend, symbol.kind, symbol.value))
                targets[section].append(symbol.section)
            else:
                references.append((offset, kind, addend, symbol))
        contents[section] = (bytes(section.data), section.alignment, *references)
    leaders = _first_of_each(contents)
    while True:
        refined = _first_of_each(
            {
                section: (leader, *(leaders.get(each, each) for each in targets[section]))
                for section, leader in leaders.items()
            }
        )
        if refined == leaders:
            return {section: leaders[section] for section in code}
        leaders = refined


def _first_of_each(keys: Mapping[Section, Hashable]) -> dict[Section, Section]:
    firsts: dict[Hashable, Section] = {}
    return {section: firsts.setdefault(key, section) for section, key in keys.items()}


def _merged(
    sections: Sequence[Section], public: Sequence[Symbol], markers: Iterable[Symbol]
) -> tuple[list[Section], list[Symbol]]:
    """A few large sections in place of the many small ones, and the symbols that they need."""
    outputs, places = _laid_out(sections)
    symbols: dict[Hashable, Symbol] = {}

    def moved(symbol: Symbol, keeps_name: bool = False) -> Symbol:
        if symbol.is_undefined:
            return symbols.setdefault(symbol, _import(symbol))
        output, start = places[symbol.section] if symbol.section else (None, 0)
        new = replace(symbol, section=output, value=start + symbol.value)
        if keeps_name:
            return symbols.setdefault(symbol, new)
        if new.kind == elf.SECTION_SYMBOL:
            new.kind = elf.TLS_SYMBOL if output and output.flags & elf.TLS else elf.NO_TYPE
        new.name, new.binding, new.visibility = "", elf.LOCAL, 0
        return symbols.setdefault((output, new.value, new.kind), new)

    for symbol in (*public, *(marker for marker in markers if marker.section in places)):
        moved(symbol, keeps_name=True)
    local: dict[Symbol | None, Symbol | None] = {None: None}
    for section, (output, start) in places.items():
        for offset, kind, target, addend in section.relocations:
            if kind == _CIE_POINTER and target and target.section:
                distance = start + offset - places[target.section][1]
                struct.pack_into("<I", output.data, start + offset, distance)
                continue
            if target and target not in local:
                local[target] = moved(target)
            output.relocations.append(Relocation(start + offset, kind, local[target], addend))
    # Without this section, a linker makes the program's stack executable.
    outputs.append(Section(".note.GNU-stack", elf.PROGBITS, 0, 1, b""))
    return outputs, list(symbols.values())


def _import(symbol: Symbol) -> Symbol:
    """An optional C++ symbol that the library lacks must not bind to the program's own."""
    is_optional = symbol.binding == elf.WEAK and symbol.name.startswith("_Z")
    return replace(symbol, name=f"resolver.absent.{symbol.name}") if is_optional else symbol


def _laid_out(
    sections: Sequence[Section],
) -> tuple[list[Section], dict[Section, tuple[Section, int]]]:
    """The large sections, and the place of each small one in them."""
    outputs: list[Section] = []
    current: dict[Hashable, Section] = {}
    places: dict[Section, tuple[Section, int]] = {}
    owned = _owned(each for each in sections if each.flags & elf.LINK_ORDER)
    for first in sorted((s for s in sections if not s.flags & elf.LINK_ORDER), key=_priority):
        for section in (first, *owned[first]):
            ordinary = _ORDINARY.match(section.name)
            name = ordinary[0] if ordinary else section.name
            name = _INITIALIZERS if section.kind == elf.INIT_ARRAY else name
            owner = None if section is first else places[first][0]
            key = (name, section.kind, section.flags & _KEPT_FLAGS)
            output = current.get((key, owner))
            if not output or (name == ".text" and len(output.data) > _MAX_CODE_BYTES):
                output = current[key, owner] = Section(*key, 1, bytearray(), owner=owner)
                outputs.append(output)
            output.alignment = max(output.alignment, section.alignment)
            start = len(output.data) + -len(output.data) % section.alignment
            output.data += bytes(start - len(output.data)) + section.data
            places[section] = output, start
    return outputs, places


def _priority(section: Section) -> int:
    """Constructors that have a priority run before the others."""
    number = re.fullmatch(r"\.init_array\.(\d+)", section.name)
    return int(number[1]) if number else 1 << 16
