"""How far a tensor that a library computed is from TensorFlow's."""

import base64
import math
import struct
from collections.abc import Mapping
from typing import Any

from resolver import dtypes

# The code of one real number, and the least tolerance that its precision allows.
_REALS = {
    "DT_FLOAT": ("f", 0.0),
    "DT_DOUBLE": ("d", 0.0),
    "DT_COMPLEX64": ("f", 0.0),
    "DT_COMPLEX128": ("d", 0.0),
    "DT_HALF": ("e", 2**-8),
    "DT_BFLOAT16": ("H", 2**-5),
}


class Mismatch(Exception):
    """The message says how two tensors differ."""


def difference(expected: Mapping[str, Any], actual: Mapping[str, Any], tolerance: float) -> float:
    """The largest absolute difference. `tolerance` is relative to the largest value, or to 1."""
    dtype = dtypes.from_number(expected["dtype"])
    if actual["dtype"] != expected["dtype"]:
        raise Mismatch(f"its dtype is {dtypes.from_number(actual['dtype'])}, not {dtype}")
    if expected.get("random"):
        return 0.0
    if actual["shape"] != expected["shape"]:
        raise Mismatch(f"its shape is {actual['shape']}, not {expected['shape']}")
    if actual["data"] == expected["data"]:
        return 0.0
    if dtype not in _REALS:
        raise Mismatch("its values differ")
    code, least = _REALS[dtype]
    wanted, found = (_numbers(tensor["data"], code) for tensor in (expected, actual))
    largest = max(map(_distance, wanted, found))
    scale = max([1.0, *(abs(number) for number in wanted if math.isfinite(number))])
    if largest > max(tolerance, least) * scale:
        raise Mismatch(f"its values differ by up to {largest:.2g}")
    return largest


def _numbers(text: str, code: str) -> tuple[float, ...]:
    data = base64.b64decode(text)
    count = len(data) // struct.calcsize(code)
    numbers = struct.unpack(f"={count}{code}", data)
    if code != "H":
        return numbers
    # A bfloat16 is the upper half of a float.
    return struct.unpack(f"={count}f", struct.pack(f"={count}I", *(n << 16 for n in numbers)))


def _distance(one: float, other: float) -> float:
    if one == other or (math.isnan(one) and math.isnan(other)):
        return 0.0
    return abs(one - other) if math.isfinite(one - other) else math.inf
