"""The headers of TensorFlow's C API, and the functions that they declare."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from resolver.tensorflow_tree.sources import Sources

ENTRY_HEADERS = (
    "tensorflow/c/c_api.h",
    "tensorflow/c/c_api_experimental.h",
    "tensorflow/c/eager/c_api.h",
    "tensorflow/c/eager/c_api_experimental.h",
)
"""Those that the official archive has for programs to include."""

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/|^#[^\n]*", re.DOTALL | re.MULTILINE)
_DECLARATION = re.compile(
    r"\bTF_CAPI_EXPORT\s+(?:extern\s+)?([\w\s*]+?)\s*\b(TFE?_\w+)\s*\(([^;{}]*)\)\s*;"
)
_STATUS = re.compile(r"(?<!const )\bTF_Status\s*\*\s*(\w+)\s*(?:,|$)")


class Function(NamedTuple):
    result: str
    name: str
    parameters: str
    status: str
    """The parameter through which it reports a failure. Empty if it has none."""


def public_headers(sources: Sources) -> list[str]:
    return sorted({*ENTRY_HEADERS, *sources.reach(ENTRY_HEADERS, lambda name: True)})


def functions(sources: Sources, headers: Iterable[str]) -> list[Function]:
    found = {}
    for header in headers:
        for result, name, listed in _DECLARATION.findall(_COMMENT.sub("", sources.text(header))):
            parameters = " ".join(listed.split())
            # A `TF_Status*` inside a callback's own parameters is not this function's.
            statuses = _STATUS.findall(re.sub(r"\([^()]*\)", "", parameters))
            found[name] = Function(result, name, parameters, statuses[-1] if statuses else "")
    return [found[name] for name in sorted(found)]
