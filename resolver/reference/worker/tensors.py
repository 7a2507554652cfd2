"""Tensors as they pass between processes. This module needs NumPy, but not TensorFlow.

A tensor is a dict of `dtype` (the number of a DataType), `shape` and `data`. The data is a
TensorProto's `tensor_content`, in base64.
"""

from __future__ import annotations

import base64
from collections.abc import Iterable, Mapping
from functools import reduce
from operator import mul
from typing import Any

import numpy

FLOAT, DOUBLE, STRING, COMPLEX64, BFLOAT16, COMPLEX128, HALF = 1, 2, 7, 8, 14, 18, 19


_STORED_AS = {FLOAT: "f4", DOUBLE: "f8", COMPLEX64: "c8", COMPLEX128: "c16", HALF: "f2"}


def encode(name: str, dtype: Any, value: Any) -> dict[str, Any]:
    """`dtype` is a `tensorflow.DType`."""
    number = dtype.base_dtype.as_datatype_enum
    array = numpy.asarray(value, dtype.as_numpy_dtype)
    if number == STRING:
        items = [item.encode() if isinstance(item, str) else bytes(item) for item in array.flat]
        data = b"".join([*(_varint(len(item)) for item in items), *items])
    else:
        data = array.tobytes()
    text = base64.b64encode(data).decode()
    return {"name": name, "dtype": number, "shape": list(array.shape), "data": text}


def decode(tensor: Mapping[str, Any], dtype: Any) -> Any:
    """The array that a session can be fed. `dtype` is a `tensorflow.DType`."""
    if tensor["dtype"] == STRING:
        return elements(tensor).reshape(tensor["shape"])
    data = base64.b64decode(tensor["data"])
    return numpy.frombuffer(data, dtype.as_numpy_dtype).reshape(tensor["shape"])


def is_inexact(tensor: Mapping[str, Any]) -> bool:
    """Whether its elements are floating-point or complex numbers."""
    return tensor["dtype"] in (*_STORED_AS, BFLOAT16)


def elements(tensor: Mapping[str, Any]) -> Any:
    """A flat array. Inexact numbers keep their values, and other elements are only comparable."""
    data, count = base64.b64decode(tensor["data"]), product(tensor["shape"])
    if tensor["dtype"] == STRING:
        return numpy.array(_strings(data, count), object)
    if tensor["dtype"] == BFLOAT16:
        return (numpy.frombuffer(data, "u2").astype("u4") << 16).view("f4")
    stored = _STORED_AS.get(tensor["dtype"]) or f"i{len(data) // count if count else 1}"
    return numpy.frombuffer(data, stored)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _strings(data: bytes, count: int) -> list[bytes]:
    """All the lengths come first, each as a varint, and then all the bytes."""
    lengths, position = [], 0
    for _ in range(count):
        length = shift = 0
        while data[position] > 127:
            length |= (data[position] & 127) << shift
            position, shift = position + 1, shift + 7
        lengths.append(length | data[position] << shift)
        position += 1
    ends = numpy.cumsum([position, *lengths])
    return [data[ends[index] : ends[index + 1]] for index in range(count)]


def product(sizes: Iterable[int]) -> int:
    """`math.prod`, which Python 3.7 lacks."""
    return reduce(mul, sizes, 1)
