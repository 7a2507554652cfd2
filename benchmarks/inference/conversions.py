"""`python -m benchmarks.inference.conversions SAVED_MODEL FILE` converts a model for a peer.

FILE is named `model.onnx`, `model.tflite`, or `int8.tflite` for LiteRT's dynamic-range form.
"""

import os
import runpy
import sys
from pathlib import Path

from tools import provision


def _to_onnx(model: Path, output: Path) -> None:
    sys.path[:0] = map(str, provision.onnx_converter())
    # Each of its passes copies the weights: once to undo errors, and once within their messages,
    # which protobuf's native code never frees. Without both, `bert` needs 8 GB.
    os.environ.update(TF2ONNX_CATCH_ERRORS="false", PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION="python")
    sys.argv[1:] = ["--saved-model", str(model), "--output", str(output), "--opset", "17"]
    runpy.run_module("tf2onnx.convert", run_name="__main__")


def _to_tflite(model: Path, output: Path) -> None:
    import tensorflow as tf

    converter = tf.lite.TFLiteConverter.from_saved_model(str(model))
    if output.stem == "int8":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    output.write_bytes(converter.convert())


if __name__ == "__main__":
    source, destination = map(Path, sys.argv[1:])
    (_to_onnx if destination.suffix == ".onnx" else _to_tflite)(source, destination)
