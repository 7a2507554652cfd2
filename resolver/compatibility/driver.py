"""Loads a built library, lists its kernels, and plays a recorded run in it."""

from __future__ import annotations

import base64
import ctypes
from typing import Any


class _Tensor(ctypes.Structure):
    """`DS_Tensor` of the example client, which the probe shares."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("dtype", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("dims", ctypes.POINTER(ctypes.c_int64)),
        ("data", ctypes.POINTER(ctypes.c_char)),
        ("size", ctypes.c_size_t),
    )


class CreateError(Exception):
    """No session holds the graph."""


class RunError(Exception):
    """A session holds the graph, but cannot run it."""


def main(request: dict[str, Any]) -> dict[str, Any]:
    """The last of the libraries is the one that is called: a client, or a probe."""
    library = [ctypes.CDLL(path) for path in request["libraries"]][-1]
    prefix = "Resolver" if hasattr(library, "ResolverRunModel") else "DS_"
    if "graph" not in request:
        lister = getattr(library, "ResolverListKernels", None)
        kernels = _text(lister).splitlines() if lister else None
        return {"kernels": kernels, "runs": hasattr(library, prefix + "RunModel")}
    create, run, error = (
        getattr(library, prefix + name) for name in ("CreateModel", "RunModel", "LastError")
    )
    model = ctypes.c_void_p()
    if create(request["graph"].encode(errors="surrogateescape"), ctypes.byref(model)):
        raise CreateError(_text(error))
    results = []
    for step in request["steps"]:
        feeds = (_Tensor * len(step["feeds"]))(*map(_packed, step["feeds"]))
        names = [fetch["name"] for fetch in step["fetches"]] + ["^" + x for x in step["targets"]]
        fetches = (_Tensor * len(names))(*(_Tensor(name.encode()) for name in names))
        if run(model, feeds, len(feeds), fetches, len(fetches)):
            raise RunError(_text(error))
        results.append([_unpacked(fetch) for fetch in fetches[: len(step["fetches"])]])
    return {"results": results}


def _text(function: Any) -> str:
    function.restype = ctypes.c_char_p
    return str(function().decode(errors="replace"))


def _packed(tensor: dict[str, Any]) -> _Tensor:
    data, shape = base64.b64decode(tensor["data"]), tensor["shape"]
    dims = (ctypes.c_int64 * len(shape))(*shape)
    content = ctypes.create_string_buffer(data)
    return _Tensor(tensor["name"].encode(), tensor["dtype"], len(shape), dims, content, len(data))


def _unpacked(tensor: _Tensor) -> dict[str, Any]:
    data = base64.b64encode(ctypes.string_at(tensor.data, tensor.size)).decode()
    return {"dtype": tensor.dtype, "shape": tensor.dims[: tensor.rank], "data": data}
