"""Decoding NodeDef and AttrValue. The numbers are the field numbers of TensorFlow's protos."""

from functools import lru_cache

from resolver import dtypes
from resolver.model import wire
from resolver.model.graph import Attr, Call, Node
from resolver.model.tensors import read_literal, tensor_head
from resolver.model.wire import Malformed, OverLimit, Span, as_bytes, as_text

MAX_NESTING = 100
"""How deeply function attributes may nest. The protobuf library stops at 100 as well."""

SMALL_NODE_BYTES = 1 << 14
"""A larger node or attribute is not loaded whole."""

_SHORT = 512
_NAME, _OP, _INPUT, _DEVICE, _ATTR = 1, 2, 3, 4, 5
_LIST, _STRING, _INT, _BOOL, _TYPE, _TENSOR, _PLACEHOLDER, _FUNCTION = 1, 2, 3, 5, 6, 8, 9, 10
_LISTED_FUNCTION = 9
_KEY, _VALUE = 1, 2


def read_node(node: Span) -> Node:
    return decode_node(node.read() if node.size <= SMALL_NODE_BYTES else _without_weights(node))


def decode_node(data: bytes) -> Node:
    strings = {_NAME: "", _OP: "", _DEVICE: ""}
    inputs, entries = [], []
    for number, value in wire.fields(data):
        if number == _ATTR:
            entries.append(as_bytes(value))
        elif number == _INPUT:
            inputs.append(as_text(value))
        elif number in strings:
            strings[number] = as_text(value)
    if not strings[_OP]:
        raise Malformed(f"node {strings[_NAME][:80]!r} has no op")
    decode = _cached_attrs if sum(map(len, entries)) <= _SHORT else _attrs
    return Node(
        strings[_NAME], strings[_OP], tuple(inputs), strings[_DEVICE], decode(tuple(entries))
    )


def _attrs(entries: tuple[bytes, ...]) -> tuple[Attr, ...]:
    by_name = {attr.name: attr for attr in map(decode_entry, entries)}
    return tuple(by_name[name] for name in sorted(by_name))


# Most nodes repeat the attributes of an earlier node. They then share one decoded tuple.
_cached_attrs = lru_cache(maxsize=4096)(_attrs)


def decode_entry(data: bytes, depth: int = 0) -> Attr:
    """One entry of a map from names to AttrValues."""
    parts = dict(wire.fields(data))
    return decode_attr(as_text(parts.get(1, b"")), as_bytes(parts.get(2, b"")), depth)


def decode_attr(name: str, data: bytes, depth: int = 0) -> Attr:
    attr = Attr(name, "value")
    for number, value in wire.fields(data):
        if number == _LIST:
            attr = _list(name, as_bytes(value), depth)
        elif number == _FUNCTION:
            attr = Attr(name, "value", None, (_call(as_bytes(value), depth),))
        elif number == _PLACEHOLDER:
            attr = Attr(name, "placeholder", as_text(value))
        elif isinstance(value, bytes):
            if number == _STRING and len(value) <= _SHORT:
                attr = Attr(name, "value", value.decode(errors="replace"))
            elif number == _TENSOR:
                attr = Attr(name, "tensor", literal=read_literal(value))
        elif number == _TYPE:
            attr = Attr(name, "type", dtypes.from_number(value))
        elif number == _INT:
            attr = Attr(name, "value", wire.signed(value))
        elif number == _BOOL:
            attr = Attr(name, "value", bool(value))
    return attr


def _list(name: str, data: bytes, depth: int) -> Attr:
    types: list[int] = []
    functions = []
    for number, value in wire.fields(data):
        if number == _LISTED_FUNCTION:
            functions.append(_call(as_bytes(value), depth))
        elif number == _TYPE:
            types += wire.packed(value)
    if types:
        return Attr(name, "type", tuple(map(dtypes.from_number, types)))
    # An empty list has no element type. The op's definition supplies that later.
    return Attr(name, "value", None if data else (), tuple(functions))


def _call(data: bytes, depth: int) -> Call:
    if depth >= MAX_NESTING:
        raise OverLimit(f"function attributes nest more than {MAX_NESTING} deep")
    name, attrs = "", []
    for number, value in wire.fields(data):
        if number == 1:
            name = as_text(value)
        elif number == 2:
            attrs.append(decode_entry(as_bytes(value), depth + 1))
    return Call(name, tuple(sorted(attrs, key=lambda attr: attr.name)))


def _without_weights(node: Span) -> bytes:
    """A large NodeDef, with each of its large tensors and strings left on disk."""
    kept = bytearray()
    for number, value in node.fields():
        if number <= _ATTR:
            span = wire.as_span(value)
            is_large = number == _ATTR and span.size > SMALL_NODE_BYTES
            kept += wire.encode(number, _small_entry(span) if is_large else span.read())
    return bytes(kept)


def _small_entry(entry: Span) -> bytes:
    kept = b""
    for number, part in entry.fields():
        if number in (_KEY, _VALUE):
            span = wire.as_span(part)
            kept += wire.encode(number, span.read() if number == _KEY else _small_value(span))
    return kept


def _small_value(value: Span) -> bytes:
    kept = b""
    for number, part in value.fields():
        if number == _FUNCTION:
            kept = wire.encode(number, wire.as_span(part).read())
        elif number == _TENSOR:
            kept = wire.encode(number, tensor_head(wire.as_span(part)))
        elif number == _LIST:
            items = wire.as_span(part)
            if next(items.fields(), (0, 0))[0] in (_TYPE, _LISTED_FUNCTION):
                kept = wire.encode(number, items.read())
    return kept
