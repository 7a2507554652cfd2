"""A text generator with the layers of GPT-2, which computes one token in each call."""

from typing import Any

import numpy as np
import tensorflow as tf

_LAYERS, _WIDTH, _HEADS, _VOCABULARY, _CONTEXT = 6, 512, 8, 16384, 128
_DEPTH = _WIDTH // _HEADS
_CACHES = [f"{kind}_{layer}" for layer in range(_LAYERS) for kind in ("keys", "values")]


class Generator:
    """Its key-value cache has a fixed size, so that no runtime has to plan its memory again.

    The output `next_NAME` is the input `NAME` of the next call.
    """

    def __init__(self, random: Any) -> None:
        self._random = random
        self.weights: list[Any] = []
        self._tokens = self._variable(_VOCABULARY, _WIDTH)
        self._positions = self._variable(_CONTEXT, _WIDTH)
        self._blocks = [
            {
                "first_norm": self._norm(),
                "attention": self._dense(_WIDTH, 3 * _WIDTH),
                "projection": self._dense(_WIDTH, _WIDTH),
                "second_norm": self._norm(),
                "widen": self._dense(_WIDTH, 4 * _WIDTH),
                "narrow": self._dense(4 * _WIDTH, _WIDTH),
            }
            for _ in range(_LAYERS)
        ]
        self._last_norm = self._norm()

    def first_inputs(self) -> dict[str, Any]:
        """The cache is half full, as after a prompt."""
        shape = (_HEADS, _CONTEXT, _DEPTH)
        caches = {name: self._random.normal(0, 0.5, shape).astype(np.float32) for name in _CACHES}
        position = np.array([_CONTEXT // 2], np.int32)
        return {"token": np.array([1], np.int32), "position": position, **caches}

    def step(self, **inputs: Any) -> dict[str, Any]:
        position, places = inputs["position"], tf.range(_CONTEXT)
        is_new = tf.cast(tf.equal(places, position), tf.float32)[:, None]
        mask = tf.cast(places > position, tf.float32) * -1e4
        hidden = tf.gather(self._tokens, inputs["token"]) + tf.gather(self._positions, position)
        carried = {"next_position": (position + 1) % _CONTEXT}
        for layer, block in enumerate(self._blocks):
            parts = tf.split(block["attention"](block["first_norm"](hidden)), 3, axis=1)
            query, key, value = (tf.reshape(part, (_HEADS, 1, _DEPTH)) for part in parts)
            keys = inputs[f"keys_{layer}"] * (1 - is_new) + key * is_new
            values = inputs[f"values_{layer}"] * (1 - is_new) + value * is_new
            carried.update({f"next_keys_{layer}": keys, f"next_values_{layer}": values})
            scores = tf.matmul(query, keys, transpose_b=True) * _DEPTH**-0.5 + mask
            attended = tf.matmul(tf.nn.softmax(scores), values)
            hidden += block["projection"](tf.reshape(attended, (1, _WIDTH)))
            widened = block["widen"](block["second_norm"](hidden))
            hidden += block["narrow"](tf.nn.gelu(widened, approximate=True))
        logits = tf.matmul(self._last_norm(hidden), self._tokens, transpose_b=True)
        return {"logits": logits, **carried}

    def _variable(self, *shape: int, mean: float = 0) -> Any:
        self.weights.append(tf.Variable(self._random.normal(mean, 0.02, shape), dtype=tf.float32))
        return self.weights[-1]

    def _dense(self, inputs: int, outputs: int) -> Any:
        kernel, bias = self._variable(inputs, outputs), self._variable(outputs)
        return lambda x: tf.nn.bias_add(tf.matmul(x, kernel), bias)

    def _norm(self) -> Any:
        scale, offset = self._variable(_WIDTH, mean=1), self._variable(_WIDTH)
        return lambda x: tf.nn.batch_normalization(
            x, *tf.nn.moments(x, [1], keepdims=True), offset, scale, 1e-5
        )
