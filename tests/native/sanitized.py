"""Calls C++ functions under AddressSanitizer and UBSan, which need a process of their own."""

import struct
import subprocess
from pathlib import Path

import numpy as np

SANITIZERS = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")
COMPILER = ("g++", "-std=c++17", "-O1", "-g1", "-rdynamic", *SANITIZERS)
SERVER = Path(__file__).with_name("call_server.cc")


class Program:
    """A program that was linked with `SERVER`.

    A request is a function's name and six arguments, each an integer or a buffer. The reply is the
    function's result, and then the new content of each buffer.
    """

    def __init__(self, path):
        self._path, self._process = path, None

    def call(self, function, *arguments):
        """Arguments are integers, None, bytes, or NumPy arrays, which are updated in place."""
        if self._process is None:
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            self._process = subprocess.Popen([self._path], **pipes)
        request = [struct.pack("n", len(function) + 1), function.encode(), b"\0"]
        buffers = []
        for argument in (*arguments, *[0] * (6 - len(arguments))):
            if isinstance(argument, bytes | np.ndarray):
                data = argument if isinstance(argument, bytes) else argument.tobytes()
                request += [struct.pack("nn", True, len(data)), data]
                buffers.append((argument, len(data)))
            else:
                request.append(struct.pack("nn", False, argument or 0))
        self._process.stdin.write(b"".join(request))
        self._process.stdin.flush()
        if not (result := self._process.stdout.read(struct.calcsize("n"))):
            raise AssertionError(f"{function} crashed:\n{self.close()}")
        for argument, size in buffers:
            data = self._process.stdout.read(size)
            if isinstance(argument, np.ndarray):
                argument[...] = np.frombuffer(data, argument.dtype).reshape(argument.shape)
        return struct.unpack("n", result)[0]

    def close(self):
        """Ends the process, and returns what it wrote to standard error."""
        process, self._process = self._process, None
        return process.communicate()[1].decode() if process else ""
