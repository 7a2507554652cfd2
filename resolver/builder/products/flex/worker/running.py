"""Runs a TFLite model in the interpreter that this Python has."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy

from resolver.reference.worker import tensors

RUN_ERRORS = (RuntimeError, ValueError)
"""What an interpreter raises for a model or an input that does not suit it."""

# The numbers of TensorFlow's dtypes, by NumPy's names.
_DTYPES = {
    "float32": 1,
    "float64": 2,
    "int32": 3,
    "uint8": 4,
    "int16": 5,
    "int8": 6,
    "object": 7,
    "complex64": 8,
    "int64": 9,
    "bool": 10,
    "uint16": 17,
    "complex128": 18,
    "float16": 19,
    "uint32": 22,
    "uint64": 23,
}


class Model:
    """One interpreter. Its variables and tables last from one run to the next."""

    def __init__(self, content: bytes) -> None:
        has_tensorflow = importlib.util.find_spec("tensorflow")
        package = "tensorflow.lite.python" if has_tensorflow else "tflite_runtime"
        lite = importlib.import_module(f"{package}.interpreter")
        # XNNPACK rounds differently on each processor, which would hide the Flex ops' own errors.
        resolver = lite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        self._interpreter = lite.Interpreter(
            model_content=content, experimental_op_resolver_type=resolver
        )

    def run(self, signature: str | None, feeds: Mapping[str, Any]) -> dict[str, Any]:
        """The outputs by their keys. A model with no signature is fed by its tensors' numbers."""
        interpreter, feeds = self._interpreter, for_interpreter(feeds)
        if signature is not None:
            outputs = interpreter.get_signature_runner(signature)(**feeds)
            several = len(interpreter.get_signature_list()) > 1
            return {f"{signature}/" * several + key: outputs[key] for key in sorted(outputs)}
        for index, value in feeds.items():
            interpreter.resize_tensor_input(int(index), value.shape)
        interpreter.allocate_tensors()
        for index, value in feeds.items():
            interpreter.set_tensor(int(index), value)
        interpreter.invoke()
        return {
            each["name"] or f"output {number}": interpreter.get_tensor(each["index"])
            for number, each in enumerate(interpreter.get_output_details())
        }


def for_interpreter(feeds: Mapping[str, Any]) -> dict[str, Any]:
    """An interpreter takes the raw bytes of a scalar, which for an object would be its address."""
    return {
        key: numpy.array(value.item()) if value.dtype == object and not value.ndim else value
        for key, value in feeds.items()
    }


def replay(content: bytes, steps: Iterable[Mapping[str, Any]]) -> list[list[dict[str, Any]]]:
    """The outputs of each step, in one new interpreter."""
    model = Model(content)
    return [encode(model.run(step["signature"], decode(step["feeds"]))) for step in steps]


def encode(arrays: Mapping[str, Any]) -> list[dict[str, Any]]:
    encoded = []
    for name, value in arrays.items():
        own = numpy.asarray(value).dtype
        dtype = _dtype("object" if own.kind in "SU" else own.name)
        encoded.append(tensors.encode(name, dtype, value))
    return encoded


def decode(encoded: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    names = {number: name for name, number in _DTYPES.items()}
    return {each["name"]: tensors.decode(each, _dtype(names[each["dtype"]])) for each in encoded}


def summary(error: Exception) -> str:
    return " ".join(str(error).split())[:900]


def _dtype(name: str) -> Any:
    """As much of a `tensorflow.DType` as `tensors` reads."""
    base = SimpleNamespace(as_datatype_enum=_DTYPES[name])
    return SimpleNamespace(base_dtype=base, as_numpy_dtype=name)
