"""Load a library, and have it list its ops and kernels. No kernel runs."""

import base64
import ctypes
import os
import re
import signal
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from resolver.check.library.worker.graphs import probe_graph

_SUMMARY = re.compile(r"Op<name=([\w>]+); (signature=.*)")
_REGISTRY = "_ZN10tensorflow10OpRegistry6GlobalEv"
_OP_LIST = "_ZNK10tensorflow10OpRegistry11DebugStringB5cxx11Eb"
_KERNEL_LIST = (
    "_ZN10tensorflow22KernelsRegisteredForOpB5cxx11ESt17basic_string_viewIcSt11char_traitsIcEE"
)


class _Buffer(ctypes.Structure):
    """The start of a TF_Buffer."""

    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t))

    def read(self) -> bytes:
        return ctypes.string_at(self.data, self.size)


class _String(ctypes.Structure):
    """libstdc++'s std::string, which keeps a short text inside itself."""

    _fields_ = (*_Buffer._fields_, ("short", ctypes.c_char * 16))

    def text(self) -> str:
        data: bytes = self.short if self.size < 16 else ctypes.string_at(self.data, self.size)
        return data.decode(errors="replace")


def main(request: dict[str, Any]) -> dict[str, Any]:
    """The reply's `method` is `protos`, `text` or `none`. The current folder is scratch space."""
    # Python would not notice an interrupt while a library is stuck in its own code.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    log = _Log()
    library = ctypes.CDLL(request["path"])
    if hasattr(library, "TF_GetAllRegisteredKernels"):
        return _through_c_api(library)
    if all(hasattr(library, name) for name in (_REGISTRY, _OP_LIST, _KERNEL_LIST)):
        return _through_framework(library)
    for name in request["entry_points"]:
        if hasattr(library, name):
            return _through_errors(library, name, log)
    return {"method": "none", "tried": False}


def _function(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    function = library[name]
    function.restype, function.argtypes = result, arguments
    return function


def _through_c_api(library: ctypes.CDLL) -> dict[str, Any]:
    buffer = ctypes.POINTER(_Buffer)
    status = _function(library, "TF_NewStatus", ctypes.c_void_p)()
    kernels = _function(library, "TF_GetAllRegisteredKernels", buffer, ctypes.c_void_p)(status)
    ops = _function(library, "TF_GetAllOpList", buffer)()
    return {
        "method": "protos",
        "version": _function(library, "TF_Version", ctypes.c_char_p)().decode(),
        "ops": base64.b64encode(ops.contents.read()).decode(),
        "kernels": base64.b64encode(kernels.contents.read()).decode(),
    }


def _through_framework(library: ctypes.CDLL) -> dict[str, Any]:
    """A library that links libtensorflow_framework registers with that library's C++ registry."""
    registry = _function(library, _REGISTRY, ctypes.c_void_p)()
    op_list = _function(library, _OP_LIST, _String, ctypes.c_void_p, ctypes.c_bool)
    kernel_list = _function(library, _KERNEL_LIST, _String, ctypes.c_size_t, ctypes.c_char_p)
    text = op_list(registry, True).text()
    kernels = {op: kernel_list(len(op), op.encode()).text() for op, _ in _SUMMARY.findall(text)}
    return {"method": "text", "version": "", "ops": text, "kernels": kernels}


def _through_errors(library: ctypes.CDLL, entry_point: str, log: "_Log") -> dict[str, Any]:
    """Load invalid graphs, and read the registry from the error messages.

    An unknown op makes TensorFlow log every op. A `_kernel` label that matches nothing makes it
    list the op's kernels.
    """
    Path("alphabet.txt").write_text("a\n")
    create = _function(library, entry_point, ctypes.c_int, *[ctypes.c_char_p] * 6)

    def offer(op: str, summary: str, inputs: Sequence[str] = ()) -> str:
        Path("graph.pb").write_bytes(probe_graph(op, summary, inputs))
        # Releases take from two to six arguments: numbers, an alphabet's path, and where to put
        # the model. A writable buffer that holds such a path serves as any of them.
        create(b"graph.pb", *(ctypes.create_string_buffer(b"alphabet.txt", 64) for _ in range(5)))
        return log.take()

    text = offer("ResolverAsksForEveryOp", "")
    ops = dict(_SUMMARY.findall(text))
    if not ops:
        return {"method": "none", "tried": True}
    version = re.search(r"TensorFlow: v?(\d+\.\d+\.\d+)", text)
    kernels = {}
    for op, summary in ops.items():
        answer = offer(op, summary)
        if expected := re.search(r"expected inputs '([\w, ]+)'", answer):
            answer = offer(op, summary, expected[1].split(", "))
        complaint, found, listing = answer.partition("Registered kernels:")
        kernels[op] = listing if found and f"Op '{op}'" in complaint else None
    return {
        "method": "text",
        "version": version[1] if version else "",
        "ops": text,
        "kernels": kernels,
    }


class _Log:
    """What the library writes to standard output and standard error."""

    def __init__(self) -> None:
        self._position = 0
        self._file = os.open("library.log", os.O_RDWR | os.O_CREAT | os.O_APPEND)
        os.dup2(self._file, 1)
        os.dup2(self._file, 2)

    def take(self) -> str:
        """What has been written since the last call."""
        ctypes.CDLL(None).fflush(None)
        data = os.pread(self._file, os.fstat(self._file).st_size - self._position, self._position)
        self._position += len(data)
        return data.decode(errors="replace")
