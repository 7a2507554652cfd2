"""`python compare_speech.py LIBRARY GRAPH.pb MODEL...`: print each model's largest error.

It shares no code with `resolver`'s own verification, and calls the library as a client would:
features in one run, the acoustic model in another.
"""

import ctypes
import multiprocessing
import sys

import numpy as np


class Tensor(ctypes.Structure):
    _fields_ = tuple(
        zip(
            ["name", "dtype", "rank", "dims", "data", "size"],
            [ctypes.c_char_p, ctypes.c_int, ctypes.c_int, *[ctypes.c_void_p] * 2, ctypes.c_size_t],
            strict=True,
        )
    )


def in_library(path, model_path, runs):
    library, model = ctypes.CDLL(path), ctypes.c_void_p()
    assert library.DS_CreateModel(model_path.encode(), ctypes.byref(model)) == 0
    results = []
    for feeds, fetches in runs:
        shapes = {name: np.array(value.shape, np.int64) for name, value in feeds.items()}
        inputs = (Tensor * len(feeds))()
        for slot, (name, value) in zip(inputs, feeds.items(), strict=True):
            slot.name, slot.dtype = name.encode(), 1 if value.dtype == np.float32 else 3
            slot.rank, slot.dims = value.ndim, shapes[name].ctypes.data
            slot.data, slot.size = value.ctypes.data, value.nbytes
        outputs = (Tensor * len(fetches))(*(Tensor(name.encode()) for name in fetches))
        assert library.DS_RunModel(model, inputs, len(inputs), outputs, len(outputs)) == 0
        results += [np.frombuffer(ctypes.string_at(x.data, x.size), np.float32) for x in outputs]
    library.DS_FreeModel(model)
    return results


def main(library, graph_path, *models):
    import tensorflow as tf

    random = np.random.default_rng(7)
    with open(graph_path, "rb") as file, tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(file.read()), name="")

    def noise(*names):
        shapes = {name: graph.get_tensor_by_name(name).shape for name in names}
        return {name: random.uniform(-1, 1, size).astype("f") for name, size in shapes.items()}

    acoustic = noise("input_node:0", "previous_state_c:0", "previous_state_h:0")
    acoustic["input_lengths:0"] = np.array([16], np.int32)
    runs = [
        (noise("input_samples:0"), ["mfccs:0"]),
        (acoustic, ["logits:0", "new_state_c:0", "new_state_h:0"]),
    ]
    session = tf.compat.v1.Session(graph=graph)
    expected = [value.ravel() for feeds, fetches in runs for value in session.run(fetches, feeds)]
    # A new interpreter: the library must not find Python's kernels already registered.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for model in models:
            actual = pool.apply(in_library, (library, model, runs))
            print(max(np.abs(a - b).max() for a, b in zip(actual, expected, strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
