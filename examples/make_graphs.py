"""Make the example graphs with TensorFlow: `python examples/make_graphs.py [FOLDER]`.

Both are small, untrained speech models with the inputs and outputs of DeepSpeech's. `mfcc`
computes its features with the Mfcc op, and `mfsc` with a mel matrix and a logarithm.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from resolver.model.wire import encode

RATE, WINDOW, STRIDE = 16000, 512, 320
STEPS, CONTEXT, FEATURES, LETTERS = 16, 19, 26, 29
OUTPUTS = ["logits", "new_state_c", "new_state_h", "mfccs"]

_ALIGNMENT = 64
_PACKAGE = "memmapped_package://"


def _features(kind: str) -> None:
    samples = tf.compat.v1.placeholder(tf.float32, [WINDOW], "input_samples")
    power = tf.raw_ops.AudioSpectrogram(
        input=tf.expand_dims(samples, -1), window_size=WINDOW, stride=STRIDE, magnitude_squared=True
    )
    if kind == "mfcc":
        values = tf.raw_ops.Mfcc(
            spectrogram=power, sample_rate=RATE, dct_coefficient_count=FEATURES
        )
    else:
        bins = WINDOW // 2 + 1
        mel = tf.signal.linear_to_mel_weight_matrix(FEATURES, bins, RATE, 20.0, RATE / 2)
        values = tf.math.log(tf.matmul(tf.reshape(power, [-1, bins]), mel) + 1e-6)
    tf.identity(tf.reshape(values, [-1, FEATURES]), "mfccs")


def _acoustic_model(hidden: int) -> None:
    random = np.random.default_rng(0)

    def weights(name: str, *shape: int) -> Any:
        values = random.normal(scale=shape[0] ** -0.5, size=shape)
        return tf.constant(values, tf.float32, name=name)

    def dense(name: str, x: Any, width: int) -> Any:
        product = tf.matmul(x, weights(name + "/weights", x.shape[-1], width))
        return tf.nn.bias_add(product, weights(name + "/bias", width))

    def clipped(name: str, x: Any) -> Any:
        return tf.minimum(tf.nn.relu(dense(name, x, hidden)), 20.0)

    placeholder = tf.compat.v1.placeholder
    x = placeholder(tf.float32, [1, STEPS, CONTEXT, FEATURES], "input_node")
    lengths = placeholder(tf.int32, [1], "input_lengths")
    x = tf.reshape(tf.transpose(x, [1, 0, 2, 3]), [STEPS, CONTEXT * FEATURES])
    x = clipped("layer_2", clipped("layer_1", x))
    no_peephole = tf.constant(np.zeros(hidden, np.float32))
    _, cells, _, _, _, _, outputs = tf.raw_ops.BlockLSTM(
        seq_len_max=tf.cast(tf.reduce_max(lengths), tf.int64),
        x=tf.reshape(x, [STEPS, 1, hidden]),
        cs_prev=placeholder(tf.float32, [1, hidden], "previous_state_c"),
        h_prev=placeholder(tf.float32, [1, hidden], "previous_state_h"),
        w=weights("lstm/kernel", 2 * hidden, 4 * hidden),
        wci=no_peephole,
        wcf=no_peephole,
        wco=no_peephole,
        b=weights("lstm/bias", 4 * hidden),
    )
    last = tf.constant([STEPS - 1])
    tf.identity(tf.gather_nd(cells, last), "new_state_c")
    tf.identity(tf.gather_nd(outputs, last), "new_state_h")
    x = dense("layer_4", clipped("layer_3", tf.reshape(outputs, [STEPS, hidden])), LETTERS)
    tf.nn.softmax(tf.reshape(x, [STEPS, 1, LETTERS]), name="logits")


def speech_model(kind: str, hidden: int = 16) -> Any:
    """The frozen GraphDef, for `mfcc` or `mfsc` features."""
    with tf.Graph().as_default() as graph:
        _features(kind)
        _acoustic_model(hidden)
    frozen = tf.compat.v1.graph_util.extract_sub_graph(graph.as_graph_def(), OUTPUTS)
    frozen.versions.CopyFrom(graph.graph_def_versions)
    return frozen


def memmapped(frozen: Any, least_elements: int = 1000) -> bytes:
    """The graph as a `.pbmm` package, with its large constants in regions of their own."""
    graph = type(frozen)()
    graph.CopyFrom(frozen)
    package, directory = bytearray(), bytearray()

    def add_region(name: str, data: bytes) -> None:
        package.extend(bytes(-len(package) % _ALIGNMENT))
        element = encode(1, len(package)) + encode(2, name.encode()) + encode(3, len(data))
        directory.extend(encode(1, element))
        package.extend(data)

    for position, node in enumerate(graph.node):
        value = tf.make_ndarray(node.attr["value"].tensor) if node.op == "Const" else np.empty(0)
        if value.size >= least_elements and value.dtype != object:
            node.op = "ImmutableConst"
            node.attr["shape"].shape.CopyFrom(node.attr["value"].tensor.tensor_shape)
            node.attr["memory_region_name"].s = f"{_PACKAGE}region_{position}".encode()
            del node.attr["value"]
            add_region(f"{_PACKAGE}region_{position}", value.tobytes())
    add_region(_PACKAGE + ".", graph.SerializeToString(deterministic=True))
    return bytes(package + directory + len(package).to_bytes(8, "little"))


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    for kind in ("mfcc", "mfsc"):
        frozen = speech_model(kind)
        (folder / f"{kind}.pb").write_bytes(frozen.SerializeToString(deterministic=True))
        (folder / f"{kind}.pbmm").write_bytes(memmapped(frozen))


if __name__ == "__main__":
    main()
