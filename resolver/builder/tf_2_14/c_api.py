"""The files of TensorFlow's C API, and the functions that its headers declare."""

import re
from typing import NamedTuple

from resolver.builder.compile.units import Unit
from resolver.index.tree.sources import Sources

LIBRARY = "libtensorflow.so.2"
FRAMEWORK = "libtensorflow_framework.so.2"
ENTRY_HEADERS = (
    "tensorflow/c/c_api.h",
    "tensorflow/c/c_api_experimental.h",
    "tensorflow/c/eager/c_api.h",
    "tensorflow/c/eager/c_api_experimental.h",
)
"""The headers of the official archive that programs include."""

_GRAPHS = "//tensorflow/c:c_api"
_EAGER = "//tensorflow/c/eager:c_api"
_GRAPH_SOURCES = (
    "tensorflow/c/c_api.cc",
    "tensorflow/c/c_api_function.cc",
    "tensorflow/core/config/flags.cc",
)
_VALUE_SOURCES = (
    *(
        f"tensorflow/c/tf_{name}.cc"
        for name in ("tensor", "buffer", "datatype", "status", "status_helper", "tstring")
    ),
    "tensorflow/tsl/c/tsl_status.cc",
)
_EAGER_SOURCES = ("tensorflow/c/eager/c_api.cc", "tensorflow/c/eager/c_api_debug.cc")
# TensorFlow's mobile configuration makes stubs of these, which tell the user to file a bug.
_MOBILE_STUBS = (
    *("TF_AddGradients", "TF_AddGradientsWithPrefix", "TF_ApiDefMapGet", "TF_ApiDefMapPut"),
    *("TF_FinishWhile", "TF_NewWhile", "TF_RegisterFilesystemPlugin", "TF_NewServer"),
    *("TF_ServerJoin", "TF_ServerStart", "TF_ServerStop", "TF_LoadSessionFromSavedModel"),
    "TF_RegisterLogListener",
)
_INTERNAL_HEADERS = ("tensorflow/c/c_api_internal.h", "tensorflow/c/eager/tfe_context_internal.h")
# Partial runs, and sessions with several CPU devices, pass tensors through these ops.
_TRANSFERS = frozenset({"_Send", "_Recv"})
_TRANSFER_UNITS = (
    Unit(
        "tensorflow/core/ops/sendrecv_ops.cc", "//tensorflow/core:sendrecv_ops_op_lib", _TRANSFERS
    ),
    Unit(
        "tensorflow/core/kernels/sendrecv_ops.cc",
        "//tensorflow/core/kernels:sendrecv_ops",
        _TRANSFERS,
        frozenset({"SendOp", "RecvOp"}),
    ),
)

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


def all_headers(sources: Sources) -> list[str]:
    """The headers that our own files include, and that the core does not have."""
    internal = sources.reach(_INTERNAL_HEADERS, lambda name: "/c/" in name)
    return [*public_headers(sources), *_INTERNAL_HEADERS, *internal]


def labels(eager: bool) -> list[str]:
    return [_GRAPHS, _EAGER] if eager else [_GRAPHS]


def units(eager: bool) -> list[Unit]:
    """The C API's files. `native/c_api` or `left_out.cc` defines the `replaced` functions.

    Those definitions are not weak, so the link fails if one of TensorFlow's is not renamed.
    """
    groups: list[tuple[tuple[str, ...], str, tuple[str, ...]]] = [
        (_GRAPH_SOURCES, _GRAPHS, _MOBILE_STUBS),
        (_VALUE_SOURCES, _GRAPHS, ("TF_Message",)),
    ]
    if eager:
        groups.append((_EAGER_SOURCES, _EAGER, ("TFE_ContextAsyncWait",)))
    own = (Unit(f[0], target, merged=f[1:], replaced=names) for f, target, names in groups)
    return [*own, *_TRANSFER_UNITS]


def functions(sources: Sources) -> list[Function]:
    found = {}
    for header in public_headers(sources):
        for result, name, listed in _DECLARATION.findall(_COMMENT.sub("", sources.text(header))):
            parameters = " ".join(listed.split())
            # A `TF_Status*` inside a callback's own parameters is not this function's.
            statuses = _STATUS.findall(re.sub(r"\([^()]*\)", "", parameters))
            found[name] = Function(result, name, parameters, statuses[-1] if statuses else "")
    return [found[name] for name in sorted(found)]
