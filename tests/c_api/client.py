"""A client of TensorFlow's C API, which runs the same requests in any library that has it.

`outcomes` starts this file as a program, so that no two libraries share a process. Each request
runs in a child of that program, and a crash is one more outcome.
"""

import ctypes
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import traceback
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
DTYPES = {1: np.dtype("float32"), 3: np.dtype("int32"), 9: np.dtype("int64"), 10: np.dtype("bool")}
STRING, STRING_SIZE = 7, 24
TIMEOUT_SECONDS = 120


@dataclass
class Request:
    model: str | bytes
    """The folder of a SavedModel, or a serialized GraphDef."""
    feeds: dict = field(default_factory=dict)
    fetches: tuple = ()
    tags: tuple = ("serve",)
    config: bytes = b""
    run_options: bytes = b""
    is_partial: bool = False
    directory: str = "."
    earlier: tuple = ()
    """The runs that come first in the same session, each as feeds, fetches and targets."""


@dataclass
class Outcome:
    stage: str
    """The function that failed, `crash`, or `done`."""
    code: int = 0
    message: str = ""
    outputs: list = field(default_factory=list)
    metadata: bytes = b""
    node_count: int = 0
    """How many nodes the client's TF_Graph has in the end."""


def outcomes(library, requests):
    """The `Outcome` of each `Request` of a dictionary, under the same key."""
    with tempfile.NamedTemporaryFile() as answer:
        program = "from tests.c_api.client import main; main()"
        command = [sys.executable, "-c", program, library, answer.name]
        environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "-1", "TF_ENABLE_ONEDNN_OPTS": "0"}
        subprocess.run(command, input=pickle.dumps(requests), cwd=ROOT, env=environment, check=True)
        return {key: pickle.load(answer) for key in requests}


class Output(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


class Buffer(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("length", c_size_t))


class Handle(c_void_p):
    """ctypes would turn a plain pointer into an int, and pass only 32 bits of it back."""


class StatusError(Exception):
    pass


def array_of(kind, items):
    return (kind * len(items))(*items)


class Client:
    def __init__(self, library):
        self.library = library
        self.status, self.graph = self.call("TF_NewStatus"), self.call("TF_NewGraph")

    def call(self, name, *arguments, result=Handle):
        function = self.library[name]
        function.restype = result
        return function(*arguments)

    def checked(self, name, *arguments):
        result = self.call(name, *arguments, self.status)
        if code := self.call("TF_GetCode", self.status, result=c_int):
            message = self.call("TF_Message", self.status, result=c_char_p)
            raise StatusError(name, code, message.decode(errors="replace"))
        return result

    def buffer(self, data):
        return self.call("TF_NewBufferFromString", data, c_size_t(len(data)))

    def output(self, name):
        node, _, index = name.partition(":")
        operation = self.call("TF_GraphOperationByName", self.graph, node.encode())
        assert operation, name
        return Output(operation, int(index or 0))

    def tensor(self, array):
        array = np.asarray(array)
        is_text = array.dtype.kind == "S"
        number = STRING if is_text else next(k for k, v in DTYPES.items() if v == array.dtype)
        size = c_size_t(array.size * STRING_SIZE if is_text else array.nbytes)
        shape = array_of(c_int64, array.shape)
        tensor = self.call("TF_AllocateTensor", number, shape, array.ndim, size)
        data = self.call("TF_TensorData", tensor).value
        # NumPy would drop the zeros at the end of a file's bytes.
        texts = array.flat if array.ndim else [array.tobytes()]
        for i, text in enumerate(texts if is_text else ()):
            place = Handle(data + i * STRING_SIZE)
            self.call("TF_StringInit", place)
            self.call("TF_StringCopy", place, bytes(text), c_size_t(len(text)))
        if array.size and not is_text:
            ctypes.memmove(data, array.tobytes(), array.nbytes)
        return tensor

    def array(self, tensor):
        rank = self.call("TF_NumDims", tensor, result=c_int)
        shape = [self.call("TF_Dim", tensor, i, result=c_int64) for i in range(rank)]
        number = self.call("TF_TensorType", tensor, result=c_int)
        data = self.call("TF_TensorData", tensor).value
        if number != STRING:
            size = self.call("TF_TensorByteSize", tensor, result=c_size_t)
            return np.frombuffer(ctypes.string_at(data, size), DTYPES[number]).reshape(shape)
        places = [Handle(data + i * STRING_SIZE) for i in range(int(np.prod(shape)))]
        texts = [
            ctypes.string_at(
                self.call("TF_StringGetDataPointer", place),
                self.call("TF_StringGetSize", place, result=c_size_t),
            )
            for place in places
        ]
        return np.array(texts, bytes).reshape(shape)

    def session(self, request):
        options = self.call("TF_NewSessionOptions")
        self.checked("TF_SetConfig", options, request.config, c_size_t(len(request.config)))
        if isinstance(request.model, bytes):
            how = self.call("TF_NewImportGraphDefOptions")
            self.checked("TF_GraphImportGraphDef", self.graph, self.buffer(request.model), how)
            return self.checked("TF_NewSession", self.graph, options)
        tags = array_of(c_char_p, [tag.encode() for tag in request.tags])
        model = (os.fsencode(request.model), tags, len(tags), self.graph, None)
        run_options = self.buffer(request.run_options)
        return self.checked("TF_LoadSessionFromSavedModel", options, run_options, *model)

    def step(self, feeds, fetches, targets=()):
        """The arguments of a run, from its inputs to its targets."""
        inputs = array_of(Output, [self.output(name) for name in feeds])
        given = array_of(Handle, [self.tensor(value) for value in feeds.values()])
        outputs = array_of(Output, [self.output(name) for name in fetches])
        results = (Handle * len(outputs))()
        nodes = array_of(c_void_p, [self.output(name).operation for name in targets])
        return inputs, given, len(inputs), outputs, results, len(outputs), nodes, len(nodes)

    def run(self, request):
        session, metadata = self.session(request), self.call("TF_NewBuffer")
        for earlier in request.earlier:
            self.checked("TF_SessionRun", session, None, *self.step(*earlier), None)
        step = self.step(request.feeds, request.fetches)
        inputs, _, _, outputs, results, *_ = step
        if request.is_partial:
            handle, ends = Handle(), (inputs, len(inputs), outputs, len(outputs), None, 0)
            self.checked("TF_SessionPRunSetup", session, *ends, ctypes.byref(handle))
            self.checked("TF_SessionPRun", session, handle, *step)
        elif request.fetches:
            run_options = self.buffer(request.run_options)
            self.checked("TF_SessionRun", session, run_options, *step, metadata)
        self.checked("TF_DeleteSession", session)
        written = Buffer.from_address(metadata.value)
        return Outcome(
            "done",
            outputs=[self.array(result) for result in results],
            metadata=ctypes.string_at(written.data, written.length),
        )

    def outcome(self, request):
        os.chdir(request.directory)
        try:
            outcome = self.run(request)
        except StatusError as error:
            outcome = Outcome(*error.args)
        position = c_size_t()
        while self.call("TF_GraphNextOperation", self.graph, ctypes.byref(position)):
            outcome.node_count += 1
        return outcome


def main():
    library = ctypes.CDLL(sys.argv[1])
    with open(sys.argv[2], "ab", buffering=0) as answer:
        for request in pickle.load(sys.stdin.buffer).values():
            if child := os.fork():
                if status := os.waitpid(child, 0)[1]:
                    answer.write(pickle.dumps(Outcome("crash", message=f"wait status {status}")))
                continue
            try:
                signal.alarm(TIMEOUT_SECONDS)
                answer.write(pickle.dumps(Client(library).outcome(request)))
                os._exit(0)
            finally:
                traceback.print_exc()
                os._exit(1)
