"""A TensorFlow session, through the C API of the library that is in this package."""

from __future__ import annotations

import ctypes
import os
import weakref
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import numpy
from numpy.typing import NDArray

from ._arrays import STORED_AS, STRING

_STRING_BYTES = 24
_INVALID_ARGUMENT = 3
_PATH = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_tensorflow.so")
# A call through the first releases the GIL. One through the second keeps it, which is faster for a
# short call while other threads run. Neither shows the library's symbols to other libraries.
_RELEASING, _HOLDING = ctypes.CDLL(_PATH), ctypes.PyDLL(_PATH)


class _Output(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


def _function(library: ctypes.CDLL, name: str, result: Any, *parameters: Any) -> Any:
    function = library["TF_" + name]
    function.restype, function.argtypes = result, parameters
    return function


_P = c_void_p
_new_status = _function(_HOLDING, "NewStatus", _P)
_delete_status = _function(_HOLDING, "DeleteStatus", None, _P)
_code = _function(_HOLDING, "GetCode", c_int, _P)
_message = _function(_HOLDING, "Message", c_char_p, _P)
_new_buffer = _function(_RELEASING, "NewBufferFromString", _P, c_char_p, c_size_t)
_delete_buffer = _function(_HOLDING, "DeleteBuffer", None, _P)
_new_graph = _function(_HOLDING, "NewGraph", _P)
_delete_graph = _function(_RELEASING, "DeleteGraph", None, _P)
_operation = _function(_RELEASING, "GraphOperationByName", _P, _P, c_char_p)
_new_import_options = _function(_HOLDING, "NewImportGraphDefOptions", _P)
_delete_import_options = _function(_HOLDING, "DeleteImportGraphDefOptions", None, _P)
_import_graph = _function(_RELEASING, "GraphImportGraphDef", None, _P, _P, _P, _P)
_new_options = _function(_HOLDING, "NewSessionOptions", _P)
_delete_options = _function(_HOLDING, "DeleteSessionOptions", None, _P)
_set_config = _function(_HOLDING, "SetConfig", None, _P, c_char_p, c_size_t, _P)
_new_session = _function(_RELEASING, "NewSession", _P, _P, _P, _P)
_load_saved_model = _function(
    _RELEASING, "LoadSessionFromSavedModel", _P, _P, _P, c_char_p, _P, c_int, _P, _P, _P
)
_delete_session = _function(_RELEASING, "DeleteSession", None, _P, _P)
_run = _function(
    _RELEASING, "SessionRun", None, _P, _P, _P, _P, c_int, _P, _P, c_int, _P, c_int, _P, _P
)
_allocate_tensor = _function(_HOLDING, "AllocateTensor", _P, c_int, _P, c_int, c_size_t)
_delete_tensor = _function(_HOLDING, "DeleteTensor", None, _P)
_if_unshared = _function(_HOLDING, "TensorMaybeMove", _P, _P)
_dtype = _function(_HOLDING, "TensorType", c_int, _P)
_rank = _function(_HOLDING, "NumDims", c_int, _P)
_dimension = _function(_HOLDING, "Dim", c_int64, _P, c_int)
_count = _function(_HOLDING, "TensorElementCount", c_int64, _P)
_data = _function(_HOLDING, "TensorData", _P, _P)
_init_string = _function(_HOLDING, "StringInit", None, _P)
_copy_string = _function(_HOLDING, "StringCopy", None, _P, c_char_p, c_size_t)
_free_string = _function(_HOLDING, "StringDealloc", None, _P)
_string_size = _function(_HOLDING, "StringGetSize", c_size_t, _P)
_string_data = _function(_HOLDING, "StringGetDataPointer", _P, _P)

# By default, the first session of a process decides the number of threads for all later ones.
ctypes.c_bool.in_dll(_HOLDING, "TF_UseGlobalThreadPool").value = False


class Session:
    def __init__(self, path: str, tags: Sequence[str] | None, threads: int) -> None:
        """`path` is a GraphDef, or with `tags` a SavedModel. 0 threads means one for each core."""
        self._process = os.getpid()
        self._outputs: dict[str, _Output] = {}
        self._fed_strings: deque[int] = deque()
        self._graph = _new_graph()
        try:
            self._session = _open(self._graph, path, tags, threads)
        except BaseException:
            _delete_graph(self._graph)
            raise
        parts = (self._session, self._graph, self._fed_strings, self._process)
        # At exit, a daemon thread may still be inside a call.
        weakref.finalize(self, _close, *parts).atexit = False

    def run(
        self,
        feeds: Mapping[str, tuple[int, NDArray[Any]]],
        fetches: Sequence[str],
        targets: Sequence[str],
    ) -> list[tuple[int, NDArray[Any]]]:
        """A value is the number of its dtype, and a contiguous array of its stored elements."""
        if os.getpid() != self._process:
            raise RuntimeError(
                "this model was loaded before the process forked, and its threads stayed behind. "
                "Call load() in the new process."
            )
        inputs = (_Output * len(feeds))(*map(self._output, feeds))
        outputs = (_Output * len(fetches))(*map(self._output, fetches))
        nodes = (_P * len(targets))(*(self._output(name).operation for name in targets))
        given, results = (_P * len(feeds))(), (_P * len(fetches))()
        try:
            for index, value in enumerate(feeds.values()):
                given[index] = _to_tensor(*value)
            call = (inputs, given, len(feeds), outputs, results, len(fetches), nodes, len(targets))
            with _checked() as status:
                _run(self._session, None, *call, None, status)
            return [_from_tensor(tensor or 0) for tensor in results]
        finally:
            for tensor in filter(None, results):
                _delete_tensor(tensor)
            for tensor in filter(None, given):
                if _dtype(tensor) == STRING and _count(tensor):
                    self._fed_strings.append(tensor)
                else:
                    _delete_tensor(tensor)
            _free_unshared(self._fed_strings)

    def _output(self, name: str) -> _Output:
        if name not in self._outputs:
            node, _, port = name.partition(":")
            operation = _operation(self._graph, node.encode())
            if not operation:
                raise RuntimeError(f"the model has no node {node!r}. Install the wheel again.")
            self._outputs[name] = _Output(operation, int(port or 0))
        return self._outputs[name]


@contextmanager
def _checked() -> Iterator[int]:
    """A status, which becomes an exception if the block leaves an error in it."""
    status = _new_status()
    try:
        yield status
        if _code(status):
            kind = ValueError if _code(status) == _INVALID_ARGUMENT else RuntimeError
            raise kind(_message(status).decode(errors="replace"))
    finally:
        _delete_status(status)


def _open(graph: int, path: str, tags: Sequence[str] | None, threads: int) -> Any:
    with ExitStack() as cleanup:
        options = _new_options()
        cleanup.callback(_delete_options, options)
        # A ConfigProto with allow_soft_placement, use_per_session_threads, and the numbers of
        # threads within an op and between ops, each as a varint of two bytes.
        count = bytes([threads & 127 | 128, threads >> 7])
        config = b"\x38\x01\x48\x01\x10" + count + b"\x28" + count
        with _checked() as status:
            _set_config(options, config, len(config), status)
        if tags is not None:
            names = (c_char_p * len(tags))(*(tag.encode() for tag in tags))
            with _checked() as status:
                folder = os.fsencode(path)
                return _load_saved_model(
                    options, None, folder, names, len(tags), graph, None, status
                )
        with open(path, "rb") as file:
            buffer = _new_buffer(file.read(), file.tell())
        cleanup.callback(_delete_buffer, buffer)
        import_options = _new_import_options()
        cleanup.callback(_delete_import_options, import_options)
        with _checked() as status:
            _import_graph(graph, buffer, import_options, status)
        with _checked() as status:
            return _new_session(graph, options, status)


def _close(session: int, graph: int, fed_strings: deque[int], process: int) -> None:
    # After a fork, this would wait for threads that do not exist.
    if os.getpid() == process:
        with _checked() as status:
            _delete_session(session, status)
        _delete_graph(graph)
        _free_unshared(fed_strings)


def _string_addresses(tensor: int) -> range:
    start = _data(tensor) or 0
    return range(start, start + _count(tensor) * _STRING_BYTES, _STRING_BYTES)


def _to_tensor(dtype: int, array: NDArray[Any]) -> Any:
    """A copy, since a variable or a queue may keep a tensor after the call."""
    size = array.size * _STRING_BYTES if dtype == STRING else array.nbytes
    tensor = _allocate_tensor(dtype, (c_int64 * array.ndim)(*array.shape), array.ndim, size)
    if not tensor or (size and not _data(tensor)):
        raise MemoryError(f"TensorFlow cannot allocate {size} bytes")
    if dtype == STRING:
        items = array.reshape(-1).tolist()
        for index, address in enumerate(_string_addresses(tensor)):
            _init_string(address)
            _copy_string(address, items[index], len(items[index]))
    elif size:
        ctypes.memmove(_data(tensor), array.ctypes.data, size)
    return tensor


def _from_tensor(tensor: int) -> tuple[int, NDArray[Any]]:
    dtype = _dtype(tensor)
    if dtype not in STORED_AS:
        raise TypeError(f"an output has TensorFlow's dtype {dtype}, which NumPy cannot hold")
    shape = [_dimension(tensor, axis) for axis in range(_rank(tensor))]
    array = numpy.empty(_count(tensor), STORED_AS[dtype])
    if dtype == STRING:
        for index, address in enumerate(_string_addresses(tensor)):
            array[index] = ctypes.string_at(_string_data(address), _string_size(address))
    elif array.size:
        ctypes.memmove(array.ctypes.data, _data(tensor), array.nbytes)
    return dtype, array.reshape(shape)


def _free_unshared(tensors: deque[int]) -> None:
    """Deleting a tensor does not free its strings, and they must last while the model holds it."""
    for _ in range(len(tensors)):
        try:
            tensor = tensors.popleft()
        except IndexError:  # Another thread has taken the rest.
            return
        if _if_unshared(tensor):
            for address in _string_addresses(tensor):
                _free_string(address)
            _delete_tensor(tensor)
        else:
            tensors.append(tensor)
