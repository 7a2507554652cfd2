"""Checks a caller's values, and converts between NumPy's dtypes and TensorFlow's."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy
from numpy.typing import NDArray

STRING, BFLOAT16 = 7, 14
STORED_AS = {
    1: "float32",
    2: "float64",
    19: "float16",
    8: "complex64",
    18: "complex128",
    10: "bool",
    6: "int8",
    5: "int16",
    3: "int32",
    9: "int64",
    4: "uint8",
    17: "uint16",
    22: "uint32",
    23: "uint64",
    # The quantized dtypes.
    11: "int8",
    12: "uint8",
    15: "int16",
    16: "uint16",
    13: "int32",
    BFLOAT16: "uint16",
    STRING: "object",
}
"""The NumPy dtype that holds the elements of each of TensorFlow's, by its number."""

# The kinds of Python values that each kind of dtype takes. None of them drops a fraction.
_TAKES = {"b": "b", "i": "iu", "u": "iu", "f": "iuf", "c": "iufc"}


class Tensor(NamedTuple):
    """An input or an output of a signature."""

    name: str
    dtype: int
    shape: list[int] | None
    has_default: bool
    description: str


def stored(key: str, tensor: Tensor, value: Any) -> NDArray[Any]:
    """`value` as TensorFlow stores it. An array must already have the right dtype."""
    expected = f"the input {key!r} must be {tensor.description}"
    if tensor.dtype == STRING:
        array = _strings(expected, value)
    elif tensor.dtype == BFLOAT16:
        is_short = str(getattr(value, "dtype", "")) == "bfloat16"
        wide = value.astype("float32") if is_short else value
        array = _to_bfloat16(_numbers(expected, "float32", wide))
    elif tensor.dtype in STORED_AS:
        array = _numbers(expected, STORED_AS[tensor.dtype], value)
    else:
        raise TypeError(f"{expected}, which NumPy cannot hold")
    if tensor.shape is not None and (
        array.ndim != len(tensor.shape)
        or any(size not in (-1, array.shape[axis]) for axis, size in enumerate(tensor.shape))
    ):
        raise ValueError(f"{expected}, but its shape is {list(array.shape)}")
    return array


def returned(dtype: int, array: NDArray[Any]) -> NDArray[Any]:
    """NumPy has no bfloat16. A float32 holds its value exactly."""
    if dtype != BFLOAT16:
        return array
    bits: NDArray[Any] = array.reshape(-1).astype("uint32") << 16
    return bits.view("float32").reshape(array.shape)


def _numbers(expected: str, dtype: str, value: Any) -> NDArray[Any]:
    wanted = numpy.dtype(dtype)
    try:
        given = numpy.asarray(value)
    except ValueError as error:
        raise ValueError(f"{expected}, but its rows differ in length") from error
    if hasattr(value, "dtype"):
        if given.dtype.name != wanted.name:
            raise TypeError(f"{expected}, but its dtype is {given.dtype.name}")
    elif given.size:
        if given.dtype.kind not in _TAKES[wanted.kind]:
            # NumPy makes floats or objects of integers that do not all fit into an int64.
            found, given = given.dtype.name, numpy.array(value, object)
            if wanted.kind == "b" or any(type(each) is not int for each in given.flat):
                raise TypeError(f"{expected}, but it holds values of type {found}")
        if wanted.kind in "iu":
            limits = numpy.iinfo(dtype)
            if int(given.min()) < limits.min or int(given.max()) > limits.max:
                raise ValueError(f"{expected}, but it holds a number that is out of that range")
    return numpy.asarray(given, wanted, order="C")


def _strings(expected: str, value: Any) -> NDArray[Any]:
    # NumPy's own string dtypes would drop the zero bytes at the end of an element.
    given = numpy.array(value, object)
    array = numpy.empty(given.size, object)
    for index, item in enumerate(given.flat):
        if not isinstance(item, (str, bytes)):
            raise TypeError(f"{expected}, but it holds a value of type {type(item).__name__}")
        array[index] = item.encode() if isinstance(item, str) else bytes(item)
    return array.reshape(given.shape)


def _to_bfloat16(floats: NDArray[Any]) -> NDArray[Any]:
    """The upper half of each float, rounded to the nearest, and to even on a tie."""
    bits = floats.reshape(-1).view("uint32").astype("uint64")
    rounded: NDArray[Any] = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    rounded[numpy.isnan(floats.reshape(-1))] = 0x7FC0
    return rounded.astype("uint16").reshape(floats.shape)
