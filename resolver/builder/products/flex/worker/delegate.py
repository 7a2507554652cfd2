"""Loads a Flex delegate, and calls the functions that it exports for resolver."""

from __future__ import annotations

import base64
import ctypes
from typing import Any


class Delegate:
    def __init__(self, path: str) -> None:
        # An interpreter takes the first TF_AcquireFlexDelegate among the global symbols.
        self._library = ctypes.CDLL(path, ctypes.RTLD_GLOBAL)

    def version(self) -> str:
        self._library.ResolverFlexVersion.restype = ctypes.c_char_p
        return str(self._library.ResolverFlexVersion().decode())

    def message(self, name: str) -> str:
        """The serialized `Ops`, `Kernels` or `TakeExecuted`, in base64."""
        function, size = self._library[f"ResolverFlex{name}"], ctypes.c_size_t()
        function.restype = ctypes.c_void_p
        data = function(ctypes.byref(size))
        return base64.b64encode(ctypes.string_at(data, size.value)).decode()


def main(request: dict[str, Any]) -> dict[str, str]:
    delegate = Delegate(request["library"])
    lists = {name.lower(): delegate.message(name) for name in ("Ops", "Kernels")}
    return {"version": delegate.version(), **lists}
