"""Parsing attribute specifications such as `.Attr("T: {half, float} = DT_FLOAT")`."""

import re
from collections.abc import Mapping

from resolver import dtypes
from resolver.dtypes import Value
from resolver.index import AttrDef
from resolver.index.indexer.cpp.text import NotUnderstood

TypeClasses = Mapping[str, tuple[str, ...]]
"""The dtypes that names such as `numbertype` stand for."""

TYPES_HEADER = "tensorflow/core/framework/types.h"

_CLASSES = {
    "numbertype": "kNumberTypes",
    "numerictype": "kNumberTypes",
    "realnumbertype": "kRealNumberTypes",
    "realnumerictype": "kRealNumberTypes",
    "quantizedtype": "kQuantizedTypes",
}
_SPEC = re.compile(
    r"\s*(?P<name>\w+)\s*:\s*(?P<list>list\s*\(\s*)?(?P<kind>\{[^}]*\}|\w+)\s*\)?"
    r"\s*(?:>=\s*-?\d+\s*)?(?:=\s*(?P<default>.*?))?\s*",
    re.S,
)


def type_classes(types_header: str) -> TypeClasses:
    """The classes of dtypes, from the preprocessed `types.h`."""
    found = {}
    for word, constant in _CLASSES.items():
        definition = re.search(rf"\b{constant}\s*=([^;]*);", types_header)
        found[word] = tuple(re.findall(r"DT_\w+", definition[1])) if definition else ()
    return found


def parse_attr(spec: str, classes: TypeClasses) -> tuple[str, AttrDef]:
    parts = _SPEC.fullmatch(spec)
    if not parts:
        raise NotUnderstood(f"cannot read the attribute `{spec[:80]}`")
    kind = parts["kind"]
    allowed: set[str] = set()
    if kind.startswith("{") and re.search("['\"]", kind):
        kind = "string"
    elif kind.startswith("{") or kind in classes:
        members = [classes.get(w, (dtypes.from_spelling(w),)) for w in re.findall(r"\w+", kind)]
        kind, allowed = "type", set().union(*members) if all(members) else set()
    if parts["list"]:
        kind = f"list({kind})"
    text = parts["default"]
    default = None if text is None else _default(kind, text)
    return parts["name"], AttrDef(kind, text is not None, default, tuple(sorted(allowed)))


def _default(kind: str, text: str) -> Value:
    if kind == "list(type)":
        return tuple(re.findall(r"DT_\w+", text))
    if kind == "bool":
        return text.lower() in ("true", "t", "1")
    if kind == "int" and re.fullmatch(r"-?\d+", text):
        return int(text)
    return text.strip("'\"") if kind in ("type", "string") else None
