"""Build valid graphs that request a nonexistent kernel, so that the error lists the real ones."""

import re
from collections.abc import Sequence

from resolver import dtypes
from resolver.model.wire import encode

_FUNCTION = b"ResolverInputs"
# A placeholder AttrValue for each unconstrained kind. A list repeats the same field.
_FILLERS = {
    "bool": encode(5, 0),
    "float": b"\x25\0\0\0\0",
    "shape": encode(7, b""),
    "tensor": encode(8, encode(1, 1)),
    "func": encode(10, encode(1, _FUNCTION)),
}


def probe_graph(op: str, summary: str, inputs: Sequence[str] = ()) -> bytes:
    """A GraphDef for the op that `summary` (`Op<name=...; attr=...>`) describes.

    `inputs` are dtypes as TensorFlow's messages spell them: `float`, `int32_ref`.
    """
    values = {"_kernel": encode(2, b"resolver-asks")}
    for name, kind, details in re.findall(r"; attr=(\w+):(\w+(?:\(\w+\))?)([^;]*)", summary):
        values[name] = _value(kind, details)
    node = encode(1, b"node") + encode(2, op.encode())
    node += b"".join(encode(3, b"inputs:%d" % position) for position in range(len(inputs)))
    node += b"".join(encode(5, encode(1, k.encode()) + encode(2, v)) for k, v in values.items())
    # The inputs come from a function: unlike any op, a call is placed without a kernel.
    signature = encode(1, _FUNCTION) + b"".join(map(_output, range(len(inputs)), inputs))
    call = encode(1, encode(1, b"inputs") + encode(2, _FUNCTION)) if inputs else b""
    return call + encode(1, node) + encode(2, encode(1, encode(1, signature)))


def _value(kind: str, details: str) -> bytes:
    least = re.search(r",min=(\d+)", details)
    count = max(int(least[1]), 1) if least else 1
    allowed = re.search(r',allowed=\[(?:"([^"]*)"|(\w+))', details)
    choice = (allowed[1] or allowed[2] or "") if allowed else ""
    element = kind.removeprefix("list(").removesuffix(")")
    item = _FILLERS.get(element, b"")
    if element == "type":
        item = encode(6, dtypes.to_number(choice or "DT_FLOAT"))
    elif element == "int":
        item = encode(3, count)
    elif element == "string":
        item = encode(2, choice.encode())
    elif kind == "list(func)":
        item = encode(9, encode(1, _FUNCTION))
    return item if kind == element else encode(1, item * count)


def _output(position: int, spelled: str) -> bytes:
    dtype = dtypes.to_number(dtypes.from_spelling(spelled.removesuffix("_ref")))
    name = encode(1, b"out%d" % position)
    return encode(3, name + encode(3, dtype) + encode(16, spelled.endswith("_ref")))
