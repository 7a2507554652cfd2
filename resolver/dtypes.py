"""TensorFlow's DataType enumeration, and how C++ and op definitions spell each member."""

from collections.abc import Mapping

Types = Mapping[str, str | tuple[str, ...]]
"""Each type attribute of a node, with its dtype or its list of dtypes."""

Value = str | int | bool | tuple[str, ...] | None
"""An attribute's value. None stands for a kind that never selects a kernel, such as a tensor."""

_NAMES = (
    "INVALID FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8 QINT32 "
    "BFLOAT16 QINT16 QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64 FLOAT8_E5M2 "
    "FLOAT8_E4M3FN FLOAT8_E4M3FNUZ FLOAT8_E4M3B11FNUZ FLOAT8_E5M2FNUZ INT4 UINT4 INT2 UINT2 "
    "FLOAT4_E2M1FN"
)
BY_NUMBER = tuple("DT_" + name for name in _NAMES.split(" "))
IN_EVERY_RELEASE = BY_NUMBER[1 : BY_NUMBER.index("DT_UINT64") + 1]
"""The dtypes that all the indexed releases have."""
_REFERENCE_OFFSET = 100
_SYNONYMS = {"float32": "DT_FLOAT", "float64": "DT_DOUBLE", "float16": "DT_HALF"}


def from_number(number: int) -> str:
    """The name of an enumerator. An unknown one is called `DT_<number>`."""
    if 0 <= number < len(BY_NUMBER):
        return BY_NUMBER[number]
    if 0 < number - _REFERENCE_OFFSET < len(BY_NUMBER):
        return BY_NUMBER[number - _REFERENCE_OFFSET] + "_REF"
    return f"DT_{number}"


def to_number(name: str) -> int:
    """The number of an enumerator. An unknown one gets 0, which is `DT_INVALID`."""
    plain = name.removesuffix("_REF")
    if plain not in BY_NUMBER:
        return 0
    return BY_NUMBER.index(plain) + (_REFERENCE_OFFSET if plain != name else 0)


def from_spelling(word: str) -> str:
    """The dtype that an op definition writes as `float`, `float32` or `int64`."""
    return _SYNONYMS.get(word) or "DT_" + word.upper()


def spelling(dtype: str) -> str:
    """How an op definition writes a dtype: `float` for `DT_FLOAT`."""
    return dtype.removeprefix("DT_").lower()


def describe(types: Types) -> str:
    """Format dtypes as TensorFlow's messages do: `T=DT_FLOAT, Tin=[DT_INT32]`."""
    return ", ".join(
        f"{name}={value}" if isinstance(value, str) else f"{name}=[{', '.join(value)}]"
        for name, value in sorted(types.items())
    )


def flatten(types: Types) -> set[str]:
    """Every dtype that `types` mentions."""
    return {
        dtype
        for value in types.values()
        for dtype in ((value,) if isinstance(value, str) else value)
    }
