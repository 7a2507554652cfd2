"""`python -m benchmarks.inference.contender KIND LIBRARY MODEL FOLDER THREADS`: one timed process.

FOLDER is one that `models` wrote. The process may use THREADS cores, and TensorFlow's options are
the defaults. It prints the time and the error of its first result. Then it takes a turn for each
line that it reads, and prints the times of its steps and its peak memory. Each answer is JSON.
"""

import ctypes
import json
import os
import sys
import time
from collections.abc import Callable, Iterable
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from benchmarks.size_models import released_step

_SECONDS_OF_A_TURN = 0.15
_DTYPES = {"float32": 1, "int32": 3}

_NEXT = "next_"

Step = Callable[[], Any]


class _Session(Protocol):
    """A loaded model and its inputs. An output `next_NAME` is the input `NAME` of the next run."""

    def feed(self, name: str, array: Any) -> None: ...

    def run(self) -> Any:
        """The first output."""


class _Output(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


class _CApi:
    """Calls that return a pointer, and that end the process if they set their status."""

    def __init__(self, path: str) -> None:
        self.library = ctypes.CDLL(path)
        self.status = self("NewStatus")

    def __call__(self, name: str, *arguments: Any) -> c_void_p:
        function = getattr(self.library, f"TF_{name}")
        function.restype = c_void_p
        return c_void_p(function(*arguments))

    def checked(self, name: str, *arguments: Any) -> c_void_p:
        result = self(name, *arguments, self.status)
        if self.library.TF_GetCode(self.status):
            sys.exit(ctypes.string_at(self("Message", self.status)).decode())
        return result

    def load(self, model: Path) -> tuple[c_void_p, c_void_p]:
        graph, options = self("NewGraph"), self("NewSessionOptions")
        if model.is_dir():
            tags = (c_char_p * 1)(b"serve")
            load = "LoadSessionFromSavedModel"
            return graph, self.checked(load, options, None, bytes(model), tags, 1, graph, None)
        buffer = self("NewBufferFromString", model.read_bytes(), c_size_t(model.stat().st_size))
        self.checked("GraphImportGraphDef", graph, buffer, self("NewImportGraphDefOptions"))
        self("DeleteBuffer", buffer)
        return graph, self.checked("NewSession", graph, options)

    def tensor(self, array: Any) -> c_void_p:
        shape = (c_int64 * array.ndim)(*array.shape)
        dtype = _DTYPES[array.dtype.name]
        tensor = self("AllocateTensor", dtype, shape, array.ndim, c_size_t(array.nbytes))
        ctypes.memmove(self("TensorData", tensor), array.ctypes.data, array.nbytes)
        return tensor


class _TensorFlow:
    def __init__(self, library: str, model: Path, runs: list[Any], threads: int) -> None:
        self._api = _CApi(library)
        self._graph, self._session = self._api.load(model)
        self._runs = [
            (run, self._outputs(run["feeds"]), self._outputs(run["fetches"].values()))
            for run in runs
        ]
        self._tensors: dict[str, c_void_p] = {}

    def _outputs(self, names: Iterable[str]) -> Any:
        found = [
            _Output(self._api("GraphOperationByName", self._graph, node.encode()), int(index or 0))
            for node, _, index in (name.partition(":") for name in names)
        ]
        return (_Output * len(found))(*found)

    def _keep(self, name: str, tensor: c_void_p) -> None:
        if name in self._tensors:
            self._api("DeleteTensor", self._tensors[name])
        self._tensors[name] = tensor

    def feed(self, name: str, array: Any) -> None:
        self._keep(name, self._api.tensor(array))

    def run(self) -> Any:
        api = self._api
        for run, feeds, fetches in self._runs:
            values = (c_void_p * len(feeds))(*(self._tensors[x] for x in run["feeds"].values()))
            results = (c_void_p * len(fetches))()
            given = (feeds, values, len(feeds), fetches, results, len(fetches))
            api.checked("SessionRun", self._session, None, *given, None, 0, None)
            first = c_void_p(results[0])
            size = api("TensorByteSize", first).value or 0
            data = ctypes.string_at(api("TensorData", first), size)
            for name, result in zip(run["fetches"], results, strict=True):
                if name.startswith(_NEXT):
                    self._keep(name.removeprefix(_NEXT), c_void_p(result))
                else:
                    api("DeleteTensor", c_void_p(result))
        return np.frombuffer(data, np.float32)


class _LiteRT:
    def __init__(self, package: str, model: Path, runs: list[Any], threads: int) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self._interpreter = Interpreter(str(model), num_threads=threads)
        self._interpreter.allocate_tensors()
        signature = self._interpreter.get_signature_runner()
        self._inputs = {name: x["index"] for name, x in signature.get_input_details().items()}
        self._outputs = {name: x["index"] for name, x in signature.get_output_details().items()}
        self._first, *self._carried = runs[0]["fetches"]

    def feed(self, name: str, array: Any) -> None:
        self._interpreter.set_tensor(self._inputs[name], array)

    def run(self) -> Any:
        self._interpreter.reset_all_variables()
        self._interpreter.invoke()
        for name in self._carried:
            self.feed(name.removeprefix(_NEXT), self._interpreter.tensor(self._outputs[name])())
        return self._interpreter.get_tensor(self._outputs[self._first])


class _OnnxRuntime:
    def __init__(self, package: str, model: Path, runs: list[Any], threads: int) -> None:
        sys.path.insert(0, package)
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self._outputs = list(runs[0]["fetches"])
        self._inputs: dict[str, Any] = {}

    def feed(self, name: str, array: Any) -> None:
        self._inputs[name] = array

    def run(self) -> Any:
        first, *carried = self._session.run(self._outputs, self._inputs)
        for name, array in zip(self._outputs[1:], carried, strict=True):
            self.feed(name.removeprefix(_NEXT), array)
        return first


_SESSIONS: dict[str, Callable[[str, Path, list[Any], int], _Session]] = {
    "c-api": _TensorFlow,
    "litert": _LiteRT,
    "onnx": _OnnxRuntime,
}


def _session_step(session: _Session, inputs: dict[str, Any]) -> Step:
    for name, array in inputs.items():
        session.feed(name, array)

    def generate() -> Any:
        logits = session.run()
        session.feed("token", np.array([logits.argmax()], np.int32))
        return logits

    return generate if "token" in inputs else session.run


def _deepspeech_step(path: str, graph: Path) -> Step:
    library, model = ctypes.CDLL(path), c_void_p()
    if library.DS_CreateModel(bytes(graph), byref(model)):
        sys.exit(f"{path} refuses {graph}")
    step = released_step(library, model)
    # A stream holds back the audio of its first step, as context for the next.
    step()
    return step


def _error(result: Any, expected: Any) -> float:
    """The root mean square of the difference, as a share of that of TensorFlow's output."""
    return float(np.linalg.norm(result.ravel() - expected.ravel()) / np.linalg.norm(expected))


def _take_turn(step: Step) -> list[float]:
    # The other libraries have filled the caches since the last turn.
    step()
    times: list[float] = []
    while sum(times) < _SECONDS_OF_A_TURN:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return times


def _peak_kibibytes() -> int:
    """Unlike `getrusage`, this does not count what the parent held when it forked."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def main(kind: str, library: str, model: Path, folder: Path, threads: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    inputs = dict(np.load(folder / "inputs.npz"))
    runs = json.loads((folder / "runs.json").read_text())
    start = time.perf_counter()
    if kind == "deepspeech":
        step = _deepspeech_step(library, model)
    else:
        step = _session_step(_SESSIONS[kind](library, model, runs, threads), inputs)
    result = step()
    first = time.perf_counter() - start
    error = None if kind == "deepspeech" else _error(result, np.load(folder / "expected.npy"))
    print(json.dumps({"first": first, "error": error}), flush=True)
    for _ in sys.stdin:
        print(json.dumps({"steps": _take_turn(step), "kibibytes": _peak_kibibytes()}), flush=True)
    # Neither a session nor its threads are closed, and their destructors would race at exit.
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4]), int(sys.argv[5]))
