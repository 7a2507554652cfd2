"""Reads the values of `--op`, which ask for ops that no model has."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from resolver import dtypes
from resolver.errors import InputError

_NAME = re.compile(r"[A-Za-z_][\w>]*", re.ASCII)
_SYNTAX = (
    "Write NAME or NAME:ATTR=TYPE,ATTR=TYPE, as in --op Shape:T=float,out_type=int64. "
    "Repeat --op for each op."
)
_DTYPE_PREFIX = re.compile(r"^(dt_|tf_|tf\.)")


class RequestedOp(NamedTuple):
    """An op that the client runs by itself, with the dtypes that it names for each attribute."""

    op: str
    types: Mapping[str, tuple[str, ...]]

    def __str__(self) -> str:
        """The value of `--op` that asks for it."""
        settings = (
            f"{name}={','.join(map(dtypes.spelling, values))}"
            for name, values in self.types.items()
            if values
        )
        return f"{self.op}:{','.join(settings)}".removesuffix(":")


def parse_op(text: str) -> RequestedOp:
    """Read `Shape:T=float,out_type=int64`. An attribute may have several dtypes: `T=float,int64`.

    Brackets around them are allowed, since TensorFlow's messages print a list that way.
    """
    op, _, settings = (part.strip() for part in text.partition(":"))
    if not _NAME.fullmatch(op):
        raise InputError(f"--op {text!r}: that is not the name of an op", _SYNTAX)
    types: dict[str, tuple[str, ...]] = {}
    attribute = ""
    for item in filter(str.strip, settings.split(",")):
        name, equals, word = (part.strip() for part in item.rpartition("="))
        attribute = name if equals else attribute
        if not _NAME.fullmatch(attribute):
            raise InputError(f"--op {text!r}: {item.strip()!r} names no attribute", _SYNTAX)
        dtype = _dtype(word.strip("[] "), text)
        types[attribute] = tuple(dict.fromkeys([*types.get(attribute, ()), dtype]))
    return RequestedOp(op, types)


def _dtype(word: str, text: str) -> str:
    plain = _DTYPE_PREFIX.sub("", word.lower())
    if (dtype := dtypes.from_spelling(plain)) in dtypes.BY_NUMBER[1:]:
        return dtype
    import difflib  # Slow to load, and only a mistake needs it.

    known = list(map(dtypes.spelling, dtypes.IN_EVERY_RELEASE))
    close = difflib.get_close_matches(plain, known, 2)
    hint = f"Did you mean {' or '.join(close)}?" if close else f"Use one of: {', '.join(known)}."
    raise InputError(
        f"--op {text!r}: {word!r} is not a dtype",
        f"{hint} Leave out the attributes that are not dtypes.",
    )
