"""Reading ELF files, and removing symbol definitions from them."""

import io
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection, GNUVerSymSection
from elftools.elf.hash import GNUHashSection
from elftools.elf.sections import Symbol, SymbolTableSection

from resolver.errors import InputError
from resolver.host.files import unreadable

MUSL = re.compile(r"libc\.so|(libc\.musl|ld-musl)-.*")
"""The names by which libraries ask for musl."""


@contextmanager
def opened(path: Path) -> Iterator["Elf"]:
    """Open a library or a program. An unreadable or damaged file raises `InputError`."""
    try:
        with open(path, "rb") as stream:
            yield Elf(ELFFile(stream))
    except OSError as error:
        raise unreadable(path, error) from error
    except ELFError as error:
        raise InputError(
            f"{path}: not a Linux library, or a damaged one: {error}",
            "Give a library such as libdeepspeech.so.",
        ) from error


def without_definitions(content: bytes, names: Container[str]) -> bytes:
    """A copy of an object file in which these symbols are undefined."""
    file, edited = ELFFile(io.BytesIO(content)), bytearray(content)
    table = file.get_section_by_name(".symtab")
    assert isinstance(table, SymbolTableSection)
    for number, symbol in enumerate(table.iter_symbols()):
        if symbol.name in names and symbol["st_info"]["bind"] != "STB_LOCAL":
            symbol.entry.update(st_shndx="SHN_UNDEF", st_value=0, st_size=0)
            symbol["st_info"]["bind"], symbol["st_other"]["visibility"] = (
                "STB_GLOBAL",
                "STV_DEFAULT",
            )
            start = table["sh_offset"] + number * table["sh_entsize"]
            edited[start : start + table["sh_entsize"]] = file.structs.Elf_Sym.build(symbol.entry)
    return bytes(edited)


class Elf:
    def __init__(self, file: ELFFile) -> None:
        self._file = file

    @property
    def machine(self) -> str:
        """The processor, as ELF names it: `EM_X86_64`, `EM_AARCH64`, `EM_ARM`."""
        return str(self._file["e_machine"])

    @property
    def needed(self) -> list[str]:
        """The shared libraries that this file depends on."""
        return [
            tag.needed  # type: ignore[attr-defined]
            for section in self._file.iter_sections()
            if isinstance(section, DynamicSection)
            for tag in section.iter_tags("DT_NEEDED")
        ]

    @property
    def needs_musl(self) -> bool:
        return any(map(MUSL.fullmatch, self.needed))

    @property
    def needed_versions(self) -> set[str]:
        """The symbol versions that those libraries must have, such as `GLIBC_2.17`."""
        return {
            version.name
            for section in self._file.iter_sections()
            if isinstance(section, GNUVerNeedSection)
            for _, versions in section.iter_versions()
            for version in versions
        }

    @property
    def exported(self) -> set[str]:
        return {s.name for s in self._symbols() if s.name and s["st_shndx"] != "SHN_UNDEF"}

    @property
    def unresolved(self) -> set[str]:
        """The undefined symbols that are not weak, and that no versioned library provides."""
        versions = self._file.get_section_by_name(".gnu.version")
        return {
            symbol.name
            for number, symbol in enumerate(self._symbols())
            if symbol["st_shndx"] == "SHN_UNDEF" and symbol["st_info"]["bind"] == "STB_GLOBAL"
            if not isinstance(versions, GNUVerSymSection)
            or not isinstance(versions.get_symbol(number)["ndx"], int)
        }

    def exported_among(self, names: Iterable[str]) -> set[str]:
        """Those of `names` that are exported. In a large library this is faster than `exported`."""
        table = self._file.get_section_by_name(".gnu.hash")
        if not isinstance(table, GNUHashSection):
            return self.exported.intersection(names)
        return {name for name in names if table.get_symbol(name)}

    def _symbols(self) -> Iterable[Symbol]:
        table = self._file.get_section_by_name(".dynsym")
        return table.iter_symbols() if isinstance(table, SymbolTableSection) else ()
