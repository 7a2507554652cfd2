"""Whether a library can have its relocations packed, which saves about a twelfth of its size.

A packed library relocates itself, with `native/static/packed_relocations.c`, just before its
constructors run. That is later than the loader would, so nothing may use its pointers earlier.
"""

import struct
from collections.abc import Iterator
from pathlib import Path

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

OUTPUT_GROUP = "--output_groups=packed"
"""Makes Bazel link a shared library again, with packed relocations."""

# The numbers of R_*_RELATIVE and R_*_IRELATIVE.
_KINDS = {"EM_X86_64": (8, 37), "EM_AARCH64": (1027, 1032), "EM_ARM": (23, 160)}
_WRITABLE = 2
# A library that defines these replaces the allocator of the whole process.
_ALLOCATOR = frozenset({"malloc", "calloc", "realloc", "free"})


def can_pack(library: Path) -> bool:
    """`library` was linked for glibc, with ordinary relocations."""
    with library.open("rb") as stream:
        file = ELFFile(stream)
        return (
            file["e_machine"] in _KINDS
            and _is_linked_by_lld(file)
            and not _has_own_initializer(file)
            and _exports_only_c_functions(file)
            and _relocations_can_wait(file)
        )


def _is_linked_by_lld(file: ELFFile) -> bool:
    comment = file.get_section_by_name(".comment")
    return comment is not None and b"LLD" in comment.data()


def _has_own_initializer(file: ELFFile) -> bool:
    """Whether `-init` names a function, which ours would displace."""
    dynamic, usual = file.get_section_by_name(".dynamic"), file.get_section_by_name(".init")
    assert isinstance(dynamic, DynamicSection)
    return any(
        not usual or tag["d_ptr"] != usual["sh_addr"] for tag in dynamic.iter_tags("DT_INIT")
    )


def _exports_only_c_functions(file: ELFFile) -> bool:
    """A program may copy exported data at start-up. And a library that is initialized earlier may
    bind to our copy of a template, of `operator new` or of `malloc`, and call it."""
    symbols = file.get_section_by_name(".dynsym")
    assert isinstance(symbols, SymbolTableSection)
    return all(
        symbol["st_info"]["type"] == "STT_FUNC"
        and not symbol.name.startswith("_Z")
        and symbol.name not in _ALLOCATOR
        for symbol in symbols.iter_symbols()
        if symbol["st_shndx"] != "SHN_UNDEF"
    )


def _relocations_can_wait(file: ELFFile) -> bool:
    """The loader calls the resolvers of indirect functions, and copies the first values of
    thread-local variables, before it initializes any library."""
    relative, indirect = _KINDS[file["e_machine"]]
    writable, thread_local = [], range(0)
    for segment in file.iter_segments():
        addresses = range(segment["p_vaddr"], segment["p_vaddr"] + segment["p_filesz"])
        if segment["p_type"] == "PT_TLS":
            thread_local = addresses
        elif segment["p_type"] == "PT_LOAD" and segment["p_flags"] & _WRITABLE:
            writable.append(addresses)
    return all(
        address not in thread_local and any(address in each for each in writable)
        if kind == relative
        else kind != indirect
        for address, kind in _relocations(file)
    )


def _relocations(file: ELFFile) -> Iterator[tuple[int, int]]:
    """The address and the kind of each. pyelftools is slow to parse ten thousand of them."""
    for section in file.iter_sections():
        if section["sh_type"] in ("SHT_REL", "SHT_RELA"):
            start = "<QI" if file.elfclass == 64 else "<IB"
            entry = f"{start}{section['sh_entsize'] - struct.calcsize(start)}x"
            yield from struct.iter_unpack(entry, section.data())
