"""What benchmarks/size.py runs in child processes.

widen MODEL FILE HIDDEN    write MODEL with HIDDEN units and seeded weights
time LIBRARY MODEL HIDDEN  print the seconds that each step of audio takes, as JSON
"""

import ctypes
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

WINDOWS = 16
"""DeepSpeech's acoustic model takes this many windows in a step, each 20 ms after the last."""
HIDDEN = 2048
"""The units of the models that Mozilla released."""
_SAMPLES_PER_STEP = WINDOWS * 320
_STEPS = 10


class _Tensor(ctypes.Structure):
    """`DS_Tensor` of the example client."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("dtype", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("dims", ctypes.POINTER(ctypes.c_int64)),
        ("data", ctypes.POINTER(ctypes.c_char)),
        ("size", ctypes.c_size_t),
    )


def widen(model: Path, output: Path, hidden: int) -> None:
    import tensorflow as tf

    graph = tf.compat.v1.GraphDef.FromString(model.read_bytes())
    nodes = {node.name: node for node in graph.node}
    old = nodes["previous_state_c"].attr["shape"].shape.dim[1].size
    for name in ("previous_state_c", "previous_state_h"):
        nodes[name].attr["shape"].shape.dim[1].size = hidden
    shapes = {node.input[1] for node in graph.node if node.op in ("Reshape", "Tile")}
    random = np.random.RandomState(0)
    for node in graph.node:
        if node.op != "Const" or not node.name.startswith(("layer_", "cudnn_lstm", "Reshape")):
            continue
        value = tf.make_ndarray(node.attr["value"].tensor)
        if node.name in shapes:
            value[-1] = hidden if value[-1] == old else value[-1]
        elif value.dtype == np.float32 and value.ndim:
            # The LSTM's kernel joins two inputs and four gates.
            shape = [n // old * hidden if n in (old, 2 * old, 4 * old) else n for n in value.shape]
            scale = value.any() / np.sqrt(shape[0])
            value = (random.standard_normal(shape) * scale).astype(np.float32)
        node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value))
    output.write_bytes(graph.SerializeToString())


def _runner(library: Any, model: Any, feeds: dict[str, Any], fetches: list[str]) -> Any:
    tensors = [
        _Tensor(
            name.encode(),
            1 if value.dtype == np.float32 else 3,
            value.ndim,
            (ctypes.c_int64 * value.ndim)(*value.shape),
            ctypes.create_string_buffer(value.tobytes()),
            value.nbytes,
        )
        for name, value in feeds.items()
    ]
    inputs = (_Tensor * len(tensors))(*tensors)

    def run() -> None:
        outputs = (_Tensor * len(fetches))(*(_Tensor(name.encode()) for name in fetches))
        if library.DS_RunModel(model, inputs, len(inputs), outputs, len(outputs)):
            sys.exit("the model did not run")

    return run


def step_feeds(hidden: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """The inputs of a window's features, and those of the acoustic model."""
    random = np.random.RandomState(0)
    samples = {"input_samples": random.uniform(-1, 1, 512).astype(np.float32)}
    feeds = {
        "input_node": random.uniform(-1, 1, (1, WINDOWS, 19, 26)).astype(np.float32),
        "input_lengths": np.array([WINDOWS], np.int32),
        "previous_state_c": np.zeros((1, hidden), np.float32),
        "previous_state_h": np.zeros((1, hidden), np.float32),
    }
    return samples, feeds


def _example_step(library: Any, model: Any, hidden: int) -> Callable[[], None]:
    """The session runs that DeepSpeech's client makes for one step."""
    samples, feeds = step_feeds(hidden)
    features = _runner(library, model, samples, ["mfccs"])
    acoustics = _runner(library, model, feeds, ["logits", "new_state_c", "new_state_h"])

    def step() -> None:
        for _ in range(WINDOWS):
            features()
        acoustics()

    return step


def released_step(library: Any, model: Any) -> Callable[[], None]:
    """A step of a stream. It includes the decoder, at its narrowest beam."""
    audio = np.random.RandomState(0).randint(-9999, 9999, _SAMPLES_PER_STEP, np.int16).tobytes()
    stream = ctypes.c_void_p()
    library.DS_SetModelBeamWidth(model, 1)
    if library.DS_CreateStream(model, ctypes.byref(stream)):
        sys.exit("no stream was created")
    return lambda: library.DS_FeedAudioContent(stream, audio, _SAMPLES_PER_STEP)


def step_times(path: str, graph: str, hidden: int) -> list[float]:
    library, model = ctypes.CDLL(path), ctypes.c_void_p()
    if library.DS_CreateModel(graph.encode(), ctypes.byref(model)):
        sys.exit(f"{path} refuses {graph}")
    ours = hasattr(library, "DS_RunModel")
    step = _example_step(library, model, hidden) if ours else released_step(library, model)
    times = []
    for _ in range(3 + _STEPS):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return times[-_STEPS:]


if __name__ == "__main__":
    action, first, second, width = sys.argv[1:]
    if action == "widen":
        widen(Path(first), Path(second), int(width))
    else:
        print(json.dumps(step_times(first, second, int(width))))
