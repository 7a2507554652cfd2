"""`python -m benchmarks.inference.models NAME FOLDER [GRAPH]` writes a model with seeded weights.

The folder gets the model, `model.tflite` if it converts, `inputs.npz`, and `runs.json`: the session
runs that make up one step. GRAPH is a graph that DeepSpeech exported, which is widened.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.lite.python.convert import ConverterError

from benchmarks.size_models import HIDDEN, WINDOWS, step_feeds, widen

layers = tf.keras.layers
_RANDOM = np.random.RandomState(0)


def _classifier(architecture: Any) -> tuple[Any, Any]:
    model = architecture(weights=None, classifier_activation=None)
    pictures = _RANDOM.uniform(-1, 1, (2, 224, 224, 3)).astype(np.float32)
    # With their initial statistics, the norms would let the activations fade to nothing.
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0
    model(pictures, training=True)
    return model, pictures[:1]


def _bert() -> tuple[Any, Any]:
    """The sizes of BERT-base, on 128 tokens."""
    tokens = tf.keras.Input([128], dtype="int32")
    hidden = layers.Embedding(30522, 768)(tokens) + _RANDOM.normal(0, 0.02, (128, 768))
    hidden = layers.LayerNormalization(epsilon=1e-12)(hidden)
    for _ in range(12):
        attended = layers.MultiHeadAttention(12, 64)(hidden, hidden)
        hidden = layers.LayerNormalization(epsilon=1e-12)(hidden + attended)
        widened = layers.Dense(3072, "gelu")(hidden)
        hidden = layers.LayerNormalization(epsilon=1e-12)(hidden + layers.Dense(768)(widened))
    return tf.keras.Model(tokens, hidden), _RANDOM.randint(30522, size=(1, 128), dtype=np.int32)


def _lstm() -> tuple[Any, Any]:
    """Two layers of 512 units, on 100 tokens."""
    stack = [layers.LSTM(512, return_sequences=True), layers.LSTM(512), layers.Dense(1000)]
    model = tf.keras.Sequential([layers.Embedding(10000, 256, input_length=100), *stack])
    return model, _RANDOM.randint(10000, size=(1, 100), dtype=np.int32)


_KERAS = {
    "mobilenet_v2": lambda: _classifier(tf.keras.applications.MobileNetV2),
    "resnet50": lambda: _classifier(tf.keras.applications.ResNet50),
    "bert": _bert,
    "lstm": _lstm,
}


def _write_keras(name: str, folder: Path) -> Any:
    model, value = _KERAS[name]()
    holder = tf.Module()
    holder.weights = list(model.variables)
    serve = tf.function(lambda x: {"y": model(x, training=False)})
    signature = serve.get_concrete_function(tf.TensorSpec(value.shape, value.dtype, "x"))
    tf.saved_model.save(holder, str(folder / "model"), signature)
    np.savez(folder / "inputs.npz", x=value)
    run = {"feeds": {"serving_default_x": "x"}, "fetches": ["StatefulPartitionedCall"]}
    (folder / "runs.json").write_text(json.dumps([run]))
    return tf.lite.TFLiteConverter.from_saved_model(str(folder / "model"))


def _write_deepspeech(graph: Path, folder: Path) -> Any:
    widen(graph, folder / "model.pb", HIDDEN)
    samples, feeds = step_feeds(HIDDEN)
    np.savez(folder / "inputs.npz", **samples, **feeds)
    fetches = ["logits", "new_state_c", "new_state_h"]
    features = {"feeds": {name: name for name in samples}, "fetches": ["mfccs"]}
    acoustics = {"feeds": {name: name for name in feeds}, "fetches": fetches}
    (folder / "runs.json").write_text(json.dumps([features] * WINDOWS + [acoustics]))
    converter = tf.compat.v1.lite.TFLiteConverter
    return converter.from_frozen_graph(str(folder / "model.pb"), list(feeds), fetches)


def main(name: str, folder: Path, *graph: Path) -> None:
    tf.keras.utils.set_random_seed(0)
    converter = _write_deepspeech(graph[0], folder) if graph else _write_keras(name, folder)
    try:
        (folder / "model.tflite").write_bytes(converter.convert())
    except ConverterError:
        print(f"{name} does not convert to TFLite", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:]))
