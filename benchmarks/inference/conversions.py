"""`python -m benchmarks.inference.conversions SAVED_MODEL FILE` converts a model for a peer.

FILE is named `model.onnx`, `model.tflite`, or `int8.tflite` for LiteRT's dynamic-range form.
"""

import os
import runpy
import sys
from pathlib import Path

import tensorflow as tf

from tools import provision


def _to_onnx(model: Path, output: Path) -> None:
    sys.path[:0] = map(str, provision.onnx_converter())
    # Otherwise each of its passes copies all the weights, and memory grows by gigabytes.
    os.environ["TF2ONNX_CATCH_ERRORS"] = "false"
    sys.argv[1:] = ["--saved-model", str(model), "--output", str(output), "--opset", "17"]
    runpy.run_module("tf2onnx.convert", run_name="__main__")


def _to_tflite(model: Path, output: Path) -> None:
    converter = tf.lite.TFLiteConverter.from_saved_model(str(model))
    if output.stem == "int8":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    output.write_bytes(converter.convert())


if __name__ == "__main__":
    source, destination = map(Path, sys.argv[1:])
    (_to_onnx if destination.suffix == ".onnx" else _to_tflite)(source, destination)
