"""Keras networks of random layers, and TensorFlow 1 graphs that hold their own training."""

from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import tensorflow as tf

from benchmarks.seeded.export import Exported, export, saved_model, write_graph

layers = tf.keras.layers
_ACTIVATIONS = (None, "relu", "elu", "gelu", "swish", "tanh", "sigmoid", "softplus", "hard_sigmoid")
_Block = Callable[[Any, Any], Any]
"""Takes a tensor, and an activation."""


def _excited(x: Any, activation: Any) -> Any:
    squeezed = layers.GlobalAveragePooling2D(keepdims=True)(x)
    return layers.Multiply()([x, layers.Dense(x.shape[-1], "sigmoid")(squeezed)])


_IMAGE_BLOCKS: tuple[_Block, ...] = (
    lambda x, a: layers.Conv2D(4, 3, padding="same", activation=a)(x),
    lambda x, a: layers.BatchNormalization()(layers.Conv2D(4, 1, use_bias=False)(x)),
    lambda x, a: layers.Activation(a)(layers.BatchNormalization()(x)),
    lambda x, a: layers.SeparableConv2D(4, 3, padding="same", dilation_rate=2, activation=a)(x),
    lambda x, a: layers.Conv2DTranspose(4, 2, 2, activation=a)(x),
    lambda x, a: layers.Add()([x, layers.DepthwiseConv2D(3, padding="same", activation=a)(x)]),
    lambda x, a: layers.Concatenate()([layers.ReLU(6)(x), layers.LeakyReLU()(x)]),
    lambda x, a: layers.MaxPooling2D(padding="same")(layers.Activation(a)(x)),
    lambda x, a: layers.AveragePooling2D(padding="same")(layers.ZeroPadding2D()(x)),
    lambda x, a: layers.UpSampling2D()(x),
    lambda x, a: layers.Rescaling(1 / 127.5, -1)(layers.Resizing(6, 6)(x)),
    lambda x, a: layers.Normalization(mean=0.5, variance=4.0)(x),
    lambda x, a: layers.GroupNormalization(1)(x),
    lambda x, a: layers.LayerNormalization()(x),
    lambda x, a: layers.PReLU(shared_axes=[1, 2])(x),
    _excited,
)
_SEQUENCE_BLOCKS: tuple[_Block, ...] = (
    lambda x, a: layers.LSTM(4, return_sequences=True)(x),
    lambda x, a: layers.GRU(4, return_sequences=True)(x),
    lambda x, a: layers.Bidirectional(layers.GRU(2, return_sequences=True))(x),
    lambda x, a: layers.SimpleRNN(4, a or "tanh", return_sequences=True)(x),
    lambda x, a: layers.LSTM(4, return_sequences=True, unroll=True)(x),
    lambda x, a: layers.Conv1D(4, 2, padding="causal", dilation_rate=2, activation=a)(x),
    lambda x, a: layers.Conv1D(4, 3, padding="same", activation=a)(x),
    lambda x, a: layers.Add()([x, layers.MultiHeadAttention(2, 2)(x, x, use_causal_mask=True)]),
    lambda x, a: layers.Attention()([x, x]),
    lambda x, a: layers.AdditiveAttention()([x, x]),
    lambda x, a: layers.LayerNormalization(epsilon=1e-6)(x),
    lambda x, a: layers.BatchNormalization()(x),
    lambda x, a: layers.TimeDistributed(layers.Dense(4, a))(x),
    lambda x, a: layers.Dense(4, a)(layers.Dropout(0.1)(x)),
    lambda x, a: layers.UnitNormalization()(x),
    lambda x, a: layers.Average()([x, layers.Activation(a)(x)]),
)


def _network(random: Random) -> Any:
    tf.keras.backend.clear_session()
    tf.keras.utils.set_random_seed(random.getrandbits(31))
    batch, kind = random.choice((1, None)), random.choice(("image", "image", "sequence", "tokens"))
    if kind == "image":
        x = inputs = tf.keras.Input((8, 8, 3), batch, dtype=random.choice(("float32", "uint8")))
        x, blocks = tf.cast(x, tf.float32) / 255, _IMAGE_BLOCKS
    elif kind == "sequence":
        x = inputs = tf.keras.Input((3, 4), batch)
        blocks = _SEQUENCE_BLOCKS
    else:
        inputs = tf.keras.Input((3,), batch, dtype="int64")
        x, blocks = (
            layers.Embedding(9, 4, mask_zero=random.random() < 0.5)(inputs),
            _SEQUENCE_BLOCKS,
        )
    for block in random.sample(blocks, random.randint(2, 3)):
        x = block(x, random.choice(_ACTIVATIONS))
    pools = ("GlobalAveragePooling", "GlobalMaxPooling")
    x = getattr(layers, random.choice(pools) + ("2D" if kind == "image" else "1D"))()(x)
    return tf.keras.Model(inputs, layers.Dense(3, random.choice(("softmax", "sigmoid", None)))(x))


def make(random: Random, path: Path) -> Exported:
    model = _network(random)
    spec = tf.TensorSpec(model.input.shape, model.input.dtype)
    return export(random, lambda given: [model(given)], [spec], path, model.variables)


def make_trainer(random: Random, path: Path) -> Exported:
    """A SavedModel whose signature is a step of training."""
    model = _network(random)
    optimizer = tf.keras.optimizers.get(random.choice(("adam", "sgd", "rmsprop", "adagrad")))
    optimizer.jit_compile = False
    optimizer.build(model.trainable_variables)
    loss = tf.keras.losses.get(random.choice(("mse", "categorical_crossentropy", "log_cosh")))

    def step(given: Any, wanted: Any) -> list[Any]:
        with tf.GradientTape() as tape:
            error = tf.reduce_mean(loss(wanted, model(given, training=True)))
        optimizer.minimize(error, model.trainable_variables, tape)
        return [error]

    specs = [tf.TensorSpec(each.shape, each.dtype) for each in (model.input, model.output)]
    return saved_model(step, specs, path, [model, optimizer])


def make_training_graph(random: Random, path: Path) -> Exported:
    """The workload is either the prediction or a step of training."""
    v1 = tf.compat.v1
    optimizers = (
        v1.train.AdamOptimizer,
        v1.train.RMSPropOptimizer,
        v1.train.GradientDescentOptimizer,
    )
    losses = (v1.losses.mean_squared_error, v1.losses.softmax_cross_entropy, v1.losses.huber_loss)
    with tf.Graph().as_default() as graph:
        batch, resource = random.choice((2, None)), random.random() < 0.5
        x = inputs = v1.placeholder(tf.float32, [batch, 4])
        wanted = v1.placeholder(tf.float32, [batch, 4])
        for number in range(random.randint(1, 2)):
            weights = v1.get_variable(f"weights_{number}", [4, 4], use_resource=resource)
            bias = v1.get_variable(
                f"bias_{number}", initializer=tf.zeros([4]), use_resource=resource
            )
            x = tf.nn.bias_add(tf.matmul(x, weights), bias)
            x = random.choice((tf.nn.relu, tf.tanh, _standardized, _shuffled, tf.nn.l2_normalize))(
                x
            )
        loss = random.choice(losses)(wanted, x)
        step = random.choice(optimizers)(0.1).minimize(loss)
        v1.global_variables_initializer()
        v1.train.Saver()
    return write_graph(graph, [inputs, wanted], random.choice(([x], [step, loss])), path)


def _standardized(x: Any) -> Any:
    mean, variance = tf.nn.moments(x, [1], keepdims=True)
    return (x - mean) / tf.sqrt(variance + 1e-3)


def _shuffled(x: Any) -> Any:
    return tf.concat([x[:, 2:], tf.gather(x, [1, 0], axis=1)], 1)
