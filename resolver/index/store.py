"""The index file: gzip members that hold lines of text, parsed only when asked for.

The first member is one JSON header. Each later member is a section of `key<TAB>JSON` lines,
sorted by key. docs/index.md describes the format.
"""

import json
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, asdict, fields
from functools import cached_property
from typing import Any

from resolver.errors import InputError
from resolver.index.records import AttrDef, Kernel, OpDef, Problem, Release, Target

FORMAT = "resolver-index"
FORMAT_VERSION = 1
SECTIONS = ("ops", "kernels", "sources", "labels", "targets")
MAX_BYTES = 256 << 20
"""The limit on an index file, and on each section once unpacked."""

_GZIP = 31


class Section(Mapping[str, Any]):
    """One section, unpacked on first use, with each row's JSON parsed on request."""

    def __init__(self, member: bytes, name: str) -> None:
        self._member = member
        self._name = name

    @cached_property
    def _rows(self) -> dict[str, str]:
        try:
            lines = _inflate(self._member)[0].decode(errors="replace").split("\n")[:-1]
            return dict(line.split("\t", 1) for line in lines)
        except (zlib.error, ValueError) as error:
            raise _damaged(self._name) from error

    def __getitem__(self, key: str) -> Any:
        return json.loads(self._rows[key])

    def __contains__(self, key: object) -> bool:
        return key in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)


def pack_section(rows: Mapping[str, Any]) -> bytes:
    """The gzip member that `Section` reads."""
    return _deflate("".join(f"{key}\t{_json(rows[key])}\n" for key in sorted(rows)))


def pack(
    release: Release, problems: tuple[Problem, ...], sections: Mapping[str, Mapping[str, Any]]
) -> bytes:
    """The bytes of an index file. The same content always gives the same bytes."""
    members = [pack_section(sections[name]) for name in SECTIONS]
    body = b"".join(members)
    header = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "release": asdict(release),
        "problems": [asdict(problem) for problem in problems],
        "sections": [[name, len(member)] for name, member in zip(SECTIONS, members, strict=True)],
        "crc32": zlib.crc32(body),
    }
    return _deflate(_json(header) + "\n") + body


def unpack(data: bytes, name: str) -> tuple[Release, tuple[Problem, ...], dict[str, Section]]:
    """The parts of an index file, which is called `name` in errors."""
    if not data.startswith(b"\x1f\x8b"):
        raise _not_an_index(name)
    try:
        first, body = _inflate(data)
    except zlib.error as error:
        raise _damaged(name) from error
    try:
        header = json.loads(first)
    except (ValueError, RecursionError) as error:
        raise _not_an_index(name) from error
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise _not_an_index(name)
    try:
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{name}: this index has format {header['format_version']}, from a newer release "
                f"of resolver; this release reads up to format {FORMAT_VERSION}",
                "Upgrade resolver, or make the index again with `resolver index`.",
            )
        if zlib.crc32(body) != header["crc32"]:
            raise _damaged(name)
        sections, start = {}, 0
        for section, size in header["sections"]:
            sections[section] = Section(body[start : start + size], name)
            start += size
        return (
            Release(**_tuples(header["release"])),
            tuple(Problem(**problem) for problem in header["problems"]),
            {section: sections[section] for section in SECTIONS},
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise _damaged(name) from error


def encode(record: OpDef | AttrDef | Kernel | Target, *, without: str = "") -> dict[str, Any]:
    """A record as JSON, without its key and the fields that have their default value."""
    row = {}
    for field in fields(record):
        value = getattr(record, field.name)
        default = field.default if field.default is not MISSING else {}
        if field.name != without and value != default:
            is_attrs = field.name == "attrs"
            row[field.name] = {k: encode(v) for k, v in value.items()} if is_attrs else value
    return row


def decode_attr(row: dict[str, Any]) -> AttrDef:
    return AttrDef(**_tuples(row))


def decode_op(name: str, row: dict[str, Any]) -> OpDef:
    attrs = {key: decode_attr(attr) for key, attr in row.pop("attrs", {}).items()}
    return OpDef(name, attrs, **_tuples(row))


def decode_kernel(op: str, row: dict[str, Any]) -> Kernel:
    return Kernel(op, constraints=_tuples(row.pop("constraints", {})), **row)


def decode_target(label: str, row: dict[str, Any]) -> Target:
    return Target(label, **_tuples(row))


def _tuples(row: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in row.items()}


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=True)


def _deflate(text: str) -> bytes:
    packer = zlib.compressobj(9, wbits=_GZIP)
    return packer.compress(text.encode(errors="replace")) + packer.flush()


def _inflate(data: bytes) -> tuple[bytes, bytes]:
    """The first member's content, and the bytes after that member."""
    unpacker = zlib.decompressobj(_GZIP)
    content = unpacker.decompress(data, MAX_BYTES)
    if not unpacker.eof:
        raise zlib.error("cut short, or over the limit")
    return content, unpacker.unused_data


def _not_an_index(name: str) -> InputError:
    return InputError(
        f"{name}: not an index file",
        "--tf takes a bundled version, a TensorFlow checkout, or a file from `resolver index -o`.",
    )


def _damaged(name: str) -> InputError:
    return InputError(
        f"{name}: the index is damaged or cut short", "Make it again with `resolver index`."
    )
