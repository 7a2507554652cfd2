"""Load a wheel's native libraries, and print what they register as JSON. No kernel runs.

    python probe.py CORE_LIBRARY... [--add-ons LIBRARY...]

Run by the Python that the wheel was made for, which may be as old as 3.6. It imports no package,
so a wheel needs only unpacking.
"""

import argparse
import base64
import ctypes
import json
import os
import re
import sys
from typing import Any

_REGISTRY = "_ZN10tensorflow10OpRegistry6GlobalEv"
_OP_LIST = "_ZNK10tensorflow10OpRegistry11DebugStringEb"
_REGISTER_XLA = "_ZN10tensorflow13XlaOpRegistry26RegisterCompilationKernelsEv"
_KERNEL_LIST = "_ZN10tensorflow22KernelsRegisteredForOpENS_11StringPieceE"
_SERIALIZE = "_ZNK10tensorflow6OpList39InternalSerializeWithCachedSizesToArrayEbPh"
_OP_LIST_BYTES = 1024
"""More than an OpList object takes."""


class _Buffer(ctypes.Structure):
    """The start of a TF_Buffer."""

    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t))


def _call(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Any:
    function = library[name]
    function.restype = result
    return function(*arguments)


def _proto(library: ctypes.CDLL, name: str, *arguments: Any) -> str:
    buffer = _call(library, name, ctypes.POINTER(_Buffer), *arguments).contents
    return base64.b64encode(ctypes.string_at(buffer.data, buffer.size)).decode()


def _string(library: ctypes.CDLL, name: str, *arguments: Any) -> str:
    """Call a function that returns the old ABI's std::string, which is one pointer to its text."""
    result = ctypes.c_char_p()
    _call(library, name, None, ctypes.byref(result), *arguments)
    return (result.value or b"").decode(errors="replace")


def _op_list(library: ctypes.CDLL, registry: ctypes.c_void_p) -> str:
    """The serialized OpList of an old release. Unlike the text, it tells which ops were removed."""
    message = ctypes.create_string_buffer(_OP_LIST_BYTES)
    _call(library, "_ZN10tensorflow6OpListC1Ev", None, message)
    _call(library, "_ZNK10tensorflow10OpRegistry6ExportEbPNS_6OpListE", None, registry, 1, message)
    size = _call(library, "_ZNK10tensorflow6OpList12ByteSizeLongEv", ctypes.c_size_t, message)
    data = ctypes.create_string_buffer(size)
    _call(library, _SERIALIZE, None, message, 0, data)
    return base64.b64encode(data.raw).decode()


def _registry(library: ctypes.CDLL, with_kernels: bool = True) -> "dict[str, Any]":
    """The same answer as `resolver.check.library.worker.probe` gives."""
    if hasattr(library, "TF_GetAllRegisteredKernels"):
        status = ctypes.c_void_p(_call(library, "TF_NewStatus", ctypes.c_void_p))
        return {
            "method": "protos",
            "ops": _proto(library, "TF_GetAllOpList"),
            "kernels": with_kernels and _proto(library, "TF_GetAllRegisteredKernels", status),
        }
    # The C API lists kernels only from 1.10 on.
    registry = ctypes.c_void_p(_call(library, _REGISTRY, ctypes.c_void_p))
    ops = _string(library, _OP_LIST, registry, True)
    kernels = with_kernels and {
        op: _string(library, _KERNEL_LIST, op.encode(), ctypes.c_size_t(len(op)))
        for op in re.findall(r"Op<name=(\w+);", ops)
    }
    op_list = _op_list(library, registry)
    return {"method": "text", "ops": ops, "kernels": kernels, "op_list": op_list}


def _with_add_on(core: ctypes.CDLL, path: str) -> Any:
    """The ops once a library is loaded. A fork keeps one library's ops from the next's.

    None if it cannot be loaded, or aborts since the wheel has its ops built in.
    """
    reading, writing = os.pipe()
    if os.fork() == 0:
        try:
            ctypes.CDLL(path)
            with open(writing, "w") as pipe:
                json.dump(_registry(core, with_kernels=False), pipe)
        except OSError as error:
            print(f"Left out: {error}", file=sys.stderr)
        os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        answer = pipe.read()
    os.wait()
    return json.loads(answer or "null")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("core", nargs="+")
    parser.add_argument("--add-ons", nargs="*", default=[])
    arguments = parser.parse_args()
    libraries = [ctypes.CDLL(path, os.RTLD_GLOBAL) for path in arguments.core]
    core = libraries[0]
    add_ons = {path: _with_add_on(core, path) for path in arguments.add_ons}
    if hasattr(core, _REGISTER_XLA):
        _call(core, _REGISTER_XLA, None)
    json.dump({"core": _registry(core), "add_ons": add_ons}, sys.stdout)
    sys.stdout.flush()
    # Some releases crash in their static destructors.
    os._exit(0)


if __name__ == "__main__":
    main()
