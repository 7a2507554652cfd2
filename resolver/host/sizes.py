"""Parsing and formatting sizes such as `2.5 MB`."""

import re
from decimal import Decimal

import humanize

from resolver.errors import InputError

_POWERS = {"": 0, "k": 1, "m": 2, "g": 3}


def parse_size(text: str) -> int:
    """The bytes in `3000000`, `2.5MB`, `3M` or `512 KiB`. A kB is 1000 bytes, a KiB 1024."""
    match = re.fullmatch(r"(\d{1,15}(?:\.\d{1,15})?) *(?:([kmg])(i?))?b?", text.strip().lower())
    if match is None:
        raise InputError(f"{text!r} is not a size", "Write it as 3MB, 512KiB or 3000000.")
    return int(Decimal(match[1]) * (1024 if match[3] else 1000) ** _POWERS[match[2] or ""])


def format_size(size: int) -> str:
    """`2.95 MB`, `12.3 kB` or `512 B`."""
    if abs(size) < 999_950:
        return re.sub("Bytes?", "B", humanize.naturalsize(size))
    return humanize.naturalsize(round(size, -4), format="%.2f")
