"""Programs that use a delegate as its users do. Each runs in a process of its own, through `call`.

They import no TensorFlow, so the only Flex delegate in the process is the one under test.
"""

import ctypes
import gc
import importlib
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy


def call(runtime, library, program, *arguments):
    """What a function of this file returns. A crash fails the test."""
    given = pickle.dumps((runtime, str(library), program.__name__, arguments))
    result = subprocess.run([sys.executable, __file__], input=given, capture_output=True)
    assert result.returncode == 0, result.stderr.decode(errors="replace")
    return pickle.loads(result.stdout)


class Client:
    def __init__(self, runtime, library):
        self.lite, self.library = importlib.import_module(f"{runtime}.interpreter"), library

    def interpreter(self, model, explicit=True):
        content = model if isinstance(model, bytes) else Path(model).read_bytes()
        if explicit:
            delegates = [self.lite.load_delegate(self.library)]
            return self.lite.Interpreter(model_content=content, experimental_delegates=delegates)
        ctypes.CDLL(self.library, ctypes.RTLD_GLOBAL)
        return self.lite.Interpreter(model_content=content)


def run(interpreter, signature, feeds):
    if signature:
        outputs = interpreter.get_signature_runner(signature)(**feeds)
        return [outputs[key] for key in sorted(outputs)]
    for index, value in feeds.items():
        interpreter.resize_tensor_input(int(index), value.shape)
    interpreter.allocate_tensors()
    for index, value in feeds.items():
        interpreter.set_tensor(int(index), value)
    interpreter.invoke()
    return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]


def outputs(client, runs, explicit=True):
    """`runs` has a list of (signature, feeds) for each model."""
    interpreters = {model: client.interpreter(model, explicit) for model in runs}
    return {model: [run(interpreters[model], *each) for each in runs[model]] for model in runs}


def errors(client, models, signature="main", feeds=None):
    """For each model, the message with which loading or running it fails, or None."""
    found = []
    for model in models:
        try:
            interpreter = client.interpreter(model)
            if feeds:
                run(interpreter, signature, feeds)
            found.append(None)
        except (RuntimeError, ValueError) as error:
            found.append(str(error))
    return found


def nodes(client, model, rows):
    """The names of an interpreter's nodes, after it has been resized."""
    interpreter = client.interpreter(model)
    interpreter.allocate_tensors()
    run(
        interpreter,
        None,
        {interpreter.get_input_details()[0]["index"]: numpy.ones((rows, 3), "f4")},
    )
    interpreter.get_tensor_details()
    return [each["op_name"] for each in interpreter._get_ops_details()]


def tables(client, model):
    """What the second of two interpreters finds, of a word that only the first has inserted."""
    delegate, words = client.lite.load_delegate(client.library), numpy.array([b"word"], object)
    first, second = (
        client.lite.Interpreter(str(model), experimental_delegates=[delegate]) for _ in range(2)
    )
    run(first, "insert", {"words": words})
    found = [run(each, "lookup", {"words": words})[0][0] for each in (first, second)]
    del first
    gc.collect()
    run(second, "insert", {"words": words})
    return [*found, run(second, "lookup", {"words": words})[0][0]]


def memory_growth(client, model):
    """The bytes that are still in use after many runs and interpreters, each of a few megabytes."""

    def in_use():
        gc.collect()
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    feeds = {"x": numpy.ones(100_000, "f4"), "n": numpy.array(2, "i4")}
    kept, sizes = client.interpreter(model), []
    for _ in range(60):
        run(kept, "main", feeds)
        run(client.interpreter(model), "main", feeds)
        sizes.append(in_use())
    return sizes[-1] - sizes[9]


def acquired_by_either_library(client):
    """Calls the deleter on the pointer, in the order of libstdc++ and in that of libc++."""

    class Pair(ctypes.Structure):
        # A third word makes ctypes return it through memory, as C++ does with a unique_ptr.
        _fields_ = (("words", ctypes.c_void_p * 3),)

    library = ctypes.CDLL(client.library)
    library.TF_AcquireFlexDelegate.restype = Pair
    library.tflite_plugin_create_delegate.restype = ctypes.POINTER(ctypes.c_void_p)
    first, second, _ = library.TF_AcquireFlexDelegate().words
    prepare, found = library.tflite_plugin_create_delegate(None, None, 0, None)[1], []
    for pointer, deleter in ((second, first), (first, second)):
        found.append(ctypes.cast(pointer, ctypes.POINTER(ctypes.c_void_p))[1] == prepare)
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(deleter)(pointer)
    return found


def in_other_layouts(client, tensor_sizes):
    """The status and the message that an interpreter with each size of TfLiteTensor gets."""
    library, found = ctypes.CDLL(client.library), []
    library.tflite_plugin_create_delegate.restype = ctypes.POINTER(ctypes.c_void_p)
    delegate = library.tflite_plugin_create_delegate(None, None, 0, None)
    prepare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(delegate[1])
    for size in tensor_sizes:
        messages = []
        report = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p)(
            lambda context, form, text, messages=messages: messages.append(text.decode())
        )
        tensors = numpy.zeros((128, size // 4), "i4")
        tensors[:, 0], tensors[:, 18] = 1, -1  # Floats, with no buffer handle.
        # The count of tensors, the tensors and ReportError. Any other function would crash.
        context = (ctypes.c_void_p * 32)(2, None, tensors.ctypes.data)
        context[5] = ctypes.cast(report, ctypes.c_void_p)
        found.append((prepare(context, delegate), messages))
    return found


if __name__ == "__main__":
    runtime, library, name, arguments = pickle.load(sys.stdin.buffer)
    pickle.dump(globals()[name](Client(runtime, library), *arguments), sys.stdout.buffer)
