"""`python -m benchmarks.inference.models NAME FOLDER [GRAPH]` writes a model with seeded weights.

The folder gets the model, `inputs.npz`, TensorFlow's first output for them in `expected.npy`, and
`runs.json`: the session runs that make up one step. GRAPH is a graph that DeepSpeech exported,
which is widened.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.inference.generator import Generator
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


def _write_saved_model(folder: Path, weights: Any, function: Any, inputs: dict[str, Any]) -> Any:
    """`function` returns tensors by name. The first is the one that is compared."""
    holder = tf.Module()
    holder.weights = list(weights)
    specs = {name: tf.TensorSpec(each.shape, each.dtype, name) for name, each in inputs.items()}
    signature = tf.function(function).get_concrete_function(**specs)
    tf.saved_model.save(holder, str(folder / "model"), signature)
    results = function(**{name: tf.constant(each) for name, each in inputs.items()})
    np.savez(folder / "inputs.npz", **inputs)
    np.save(folder / "expected.npy", next(iter(results.values())))
    feeds = {f"serving_default_{name}": name for name in inputs}
    fetches = {name: f"StatefulPartitionedCall:{sorted(results).index(name)}" for name in results}
    return [{"feeds": feeds, "fetches": fetches}]


def _write_keras(name: str, folder: Path) -> Any:
    model, value = _KERAS[name]()
    return _write_saved_model(
        folder, model.variables, lambda x: {"y": model(x, training=False)}, {"x": value}
    )


def _write_generator(folder: Path) -> Any:
    model = Generator(_RANDOM)
    return _write_saved_model(folder, model.weights, model.step, model.first_inputs())


def _write_deepspeech(graph: Path, folder: Path) -> Any:
    widen(graph, folder / "model.pb", HIDDEN)
    samples, feeds = step_feeds(HIDDEN)
    np.savez(folder / "inputs.npz", **samples, **feeds)
    tf.compat.v1.disable_eager_execution()
    tf.import_graph_def(
        tf.compat.v1.GraphDef.FromString((folder / "model.pb").read_bytes()), name=""
    )
    with tf.compat.v1.Session() as session:
        logits = session.run("logits:0", {f"{name}:0": each for name, each in feeds.items()})
    np.save(folder / "expected.npy", logits)

    def run(inputs: Any, *outputs: str) -> Any:
        return {"feeds": {x: x for x in inputs}, "fetches": {x: f"{x}:0" for x in outputs}}

    return [run(samples, "mfccs")] * WINDOWS + [run(feeds, "logits", "new_state_c", "new_state_h")]


def main(name: str, folder: Path, *graph: Path) -> None:
    tf.keras.utils.set_random_seed(0)
    if graph:
        runs = _write_deepspeech(graph[0], folder)
    else:
        runs = _write_generator(folder) if name == "generator" else _write_keras(name, folder)
    (folder / "runs.json").write_text(json.dumps(runs))


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:]))
