"""The qualified name in a symbol as a linker prints it, such as `tensorflow::Tensor::shape`."""

import re

LONGEST_SYMBOL = 4000
DEPENDENCIES = {
    "cblas_": "BLAS: on Apple's platforms, link the Accelerate framework",
    "google::protobuf::": "protobuf: link the exact version that TensorFlow was compiled with",
    "absl::": "Abseil: link the exact version that TensorFlow was compiled with",
    "nsync::": "nsync: link the libnsync.a that was built with TensorFlow",
}
"""The symbol prefixes of TensorFlow's dependencies, and how to link each dependency."""

# The namespaces of TensorFlow's own code, and the prefixes of its C APIs.
_OWN = r"(?:tensorflow|tsl|stream_executor|tflite|xla)::"
_C_NAME = re.compile(r"(?:__imp_)?_?((?:TFE?_|TfLite)[A-Z]\w{1,80})")
_MANGLED = re.compile(r"_?_Z(?:T[VIS])?N[KRO]?")
_LENGTH = re.compile(r"\d{1,3}")
_BRACKETED = re.compile(r"<[^<>]*>|\[abi:\w+\]")
_DEEPEST_TEMPLATE = 12


def qualified_name(symbol: str) -> str:
    """The name at the start of a text, without template arguments, parameters or result type.

    The text has no white space, and may go on after the symbol. Empty if there is no name.
    """
    if plain := _C_NAME.match(symbol):
        return plain[1]
    if mangled := _MANGLED.match(symbol):
        return _demangle(symbol, mangled.end())
    for _ in range(_DEEPEST_TEMPLATE):
        symbol = _BRACKETED.sub("", symbol)
    head = re.split(r"[('\"<>]", symbol, maxsplit=1)[0]
    # A result type may stand before the name, with the space between them gone.
    names = re.findall(rf"{_OWN}(?:(?!{_OWN})[\w:~])+", head)
    # What is left of `operator()` has lost its brackets with the parameters.
    return re.sub(r"::operator$", "::operator()", names[-1]) if names else ""


def is_tensorflows(name: str) -> bool:
    return bool(re.match(_OWN, name) or _C_NAME.match(name))


def dependency_of(symbol: str) -> str:
    """The key of `DEPENDENCIES` that a symbol starts with, if any."""
    name = qualified_name(symbol) if _MANGLED.match(symbol) else symbol.removeprefix("vtablefor")
    return next((prefix for prefix in DEPENDENCIES if name.lstrip("_").startswith(prefix)), "")


def _demangle(symbol: str, position: int) -> str:
    """The leading parts of an Itanium nested name, each of which follows its length."""
    parts = []
    while length := _LENGTH.match(symbol, position):
        position = length.end() + int(length[0])
        parts.append(symbol[length.end() : position])
    is_constructor = symbol.startswith(("C1", "C2"), position)
    name = "::".join(parts + parts[-1:] * is_constructor)
    return name if re.fullmatch(r"[\w:]+", name) else ""
