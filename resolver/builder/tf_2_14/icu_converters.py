"""ICU's conversion tables, which only models that read or write a legacy encoding need."""

import gzip
import re
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from resolver.builder.compile.core_package import PACKAGE, OptionalLibrary
from resolver.builder.tf_2_14 import third_party, tuning
from resolver.builder.toolchain.compilers import Compiler
from resolver.host.cache import cache_dir, created, digest
from resolver.host.resources import native_files
from resolver.host.templates import render
from resolver.plan import Plan

_FOLDER = "icu_converters"
# ICU converts these without tables. It compares names by their letters and digits alone.
_BUILT_IN = re.compile(r"utf(8|(16|32)(be|le)?)|usascii|iso88591")
_TABLES = (".cnv", "/cnvalias.icu")
_ALIGNMENT = 16


def is_needed(plan: Plan) -> bool:
    names = (
        str(variant["input_encoding"])
        for provision in plan.provisions
        for variant in provision.need.variants
        if "input_encoding" in variant
    )
    return not all(_BUILT_IN.fullmatch(re.sub(r"[\W_]", "", name.lower())) for name in names)


def library(tree: Path, compiler: Compiler) -> OptionalLibrary:
    return OptionalLibrary(f"//{PACKAGE}/{_FOLDER}", partial(_files, tree, compiler))


def _files(tree: Path, compiler: Compiler) -> dict[str, str | Path]:
    icu = third_party.ICU.artifact
    folder = cache_dir() / "static" / f"{_FOLDER}-{digest(str(tree), icu.place)}"
    created(folder, partial(_write_tables, tree, icu.folder))
    files: dict[str, str | Path] = {
        "converters.dat": folder / "converters.dat",
        "icu_converters.cc": native_files("optional")["icu_converters.cc"],
        "BUILD": render(
            "optional/icu_converters.BUILD.j2",
            copts=tuning.copts(compiler),
            runtime_package=PACKAGE,
        ),
    }
    return {f"{_FOLDER}/{name}": content for name, content in files.items()}


def _write_tables(tree: Path, icu: Path, folder: Path) -> None:
    """Repack the converters of TensorFlow's own ICU data, which is a C array in gzipped pieces.

    An ICU data file has a header, a count, and for each item the offsets of its name and its bytes.
    The names start with the release of ICU, so they have to be changed to ours.
    """
    pieces = sorted(tree.glob("third_party/icu/data/icu_conversion_data.c.gz.*"))
    source = gzip.decompress(b"".join(piece.read_bytes() for piece in pieces))
    numbers = source.partition(b"0.0, {")[2].partition(b"}")[0]
    data = bytes(map(int, numbers.split(b",")))
    (header_size,) = struct.unpack_from("<H", data)
    version = (icu / "source/common/unicode/uvernum.h").read_text(encoding="utf-8")
    release = re.findall(r"#define U_ICU_VERSION_MAJOR_NUM (\d+)", version)[0]
    items = {
        f"icudt{release}l/{name.partition('/')[2]}": content
        for name, content in _items(data[header_size:])
        if name.endswith(_TABLES)
    }
    (folder / "converters.dat").write_bytes(data[:header_size] + _packed(items))


def _items(body: bytes) -> Iterator[tuple[str, bytes]]:
    (count,) = struct.unpack_from("<I", body)
    entries = list(struct.iter_unpack("<II", body[4 : 4 + 8 * count]))
    ends = [*(start for _, start in entries[1:]), len(body)]
    for (name, start), end in zip(entries, ends, strict=True):
        yield body[name : body.index(0, name)].decode(), body[start:end]


def _packed(items: dict[str, bytes]) -> bytes:
    """Each item's bytes already end on a multiple of the alignment."""
    names = [name.encode() + b"\0" for name in items]
    name_offset = 4 + 8 * len(items)
    padding = -(name_offset + sum(map(len, names))) % _ALIGNMENT
    content_offset = name_offset + sum(map(len, names)) + padding
    entries = []
    for name, content in zip(names, items.values(), strict=True):
        entries.append(struct.pack("<II", name_offset, content_offset))
        name_offset, content_offset = name_offset + len(name), content_offset + len(content)
    table = [struct.pack("<I", len(items)), *entries, *names, bytes(padding)]
    return b"".join([*table, *items.values()])
