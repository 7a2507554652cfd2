"""`python -m benchmarks.inference.contender KIND LIBRARY MODEL FOLDER THREADS`: one timed process.

FOLDER is one that `models` wrote. The process may use THREADS cores, and TensorFlow's options are
the defaults. It prints its times, its peak memory and a sample of its first output, as JSON.
"""

import ctypes
import json
import os
import sys
import time
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.size_models import released_step

_SECONDS, _LEAST_STEPS, _WARM_UP = 1.5, 5, 2
_DTYPES = {"float32": 1, "int32": 3}

Step = Callable[[], Any]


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


def _c_api_step(library: str, model: Path, runs: list[Any], inputs: dict[str, Any]) -> Step:
    api = _CApi(library)
    graph, session = api.load(model)

    def outputs(names: list[str]) -> Any:
        found = (api("GraphOperationByName", graph, name.encode()) for name in names)
        return (_Output * len(names))(*(_Output(operation, 0) for operation in found))

    prepared = [
        (
            outputs(list(run["feeds"])),
            (c_void_p * len(run["feeds"]))(*(api.tensor(inputs[k]) for k in run["feeds"].values())),
            outputs(run["fetches"]),
        )
        for run in runs
    ]

    def step() -> Any:
        for feeds, values, fetches in prepared:
            results = (c_void_p * len(fetches))()
            given = (feeds, values, len(feeds), fetches, results, len(fetches))
            api.checked("SessionRun", session, None, *given, None, 0, None)
            first = c_void_p(results[0])
            size = api("TensorByteSize", first).value or 0
            data = ctypes.string_at(api("TensorData", first), size)
            for result in results:
                api("DeleteTensor", c_void_p(result))
        return np.frombuffer(data, np.float32)

    return step


def _tflite_step(package: str, model: Path, inputs: dict[str, Any], threads: int) -> Step:
    sys.path.insert(0, str(Path(package).parent.parent))
    from tflite_runtime.interpreter import Interpreter

    interpreter = Interpreter(str(model), num_threads=threads)
    interpreter.allocate_tensors()
    (feed,), (fetch,) = interpreter.get_input_details(), interpreter.get_output_details()

    def step() -> Any:
        interpreter.reset_all_variables()
        interpreter.set_tensor(feed["index"], inputs["x"])
        interpreter.invoke()
        return interpreter.get_tensor(fetch["index"]).ravel()

    return step


def _deepspeech_step(path: str, graph: Path) -> Step:
    library, model = ctypes.CDLL(path), c_void_p()
    if library.DS_CreateModel(bytes(graph), byref(model)):
        sys.exit(f"{path} refuses {graph}")
    step = released_step(library, model)
    # A stream holds back the audio of its first step, as context for the next.
    step()
    return step


def main(kind: str, library: str, model: Path, folder: Path, threads: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    inputs = dict(np.load(folder / "inputs.npz"))
    start = time.perf_counter()
    if kind == "c-api":
        step = _c_api_step(library, model, json.loads((folder / "runs.json").read_text()), inputs)
    elif kind == "tflite":
        step = _tflite_step(library, model, inputs, threads)
    else:
        step = _deepspeech_step(library, model)
    result = step()
    first = time.perf_counter() - start
    times: list[float] = []
    while len(times) < _WARM_UP + _LEAST_STEPS or sum(times) < _SECONDS:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    # Unlike `getrusage`, this does not count what the parent held when it forked.
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    sample = result[:1000].tolist() if isinstance(result, np.ndarray) else []
    measured = {"first": first, "steps": times[_WARM_UP:], "kibibytes": int(peak), "sample": sample}
    print(json.dumps(measured), flush=True)
    # Neither a session nor its threads are closed, and their destructors would race at exit.
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4]), int(sys.argv[5]))
