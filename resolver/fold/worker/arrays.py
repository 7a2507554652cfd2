"""A tensor's value, as an array and as a message."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.framework import tensor_pb2

_LARGE_BYTES = 1 << 14
_ABBREVIATED = (tf.float32, tf.float64, tf.int32, tf.int64, tf.bool)


@dataclass(frozen=True)
class Value:
    """A computed tensor."""

    dtype: Any
    array: Any

    @classmethod
    def of(cls, numbers: Any, dtype: Any) -> Value:
        dtype = tf.as_dtype(dtype)
        return cls(dtype, np.asarray(numbers, dtype.as_numpy_dtype))

    @property
    def is_large(self) -> bool:
        """Whether it is a block of numbers that is worth keeping out of messages."""
        is_plain = self.dtype.is_floating or self.dtype.is_integer or self.dtype.is_complex
        return bool(is_plain and self.array.nbytes > _LARGE_BYTES)

    def proto(self) -> Any:
        """The value, in a form that every release of TensorFlow reads."""
        flat = self.array.reshape(-1)
        tensor = tensor_pb2.TensorProto(
            dtype=self.dtype.as_datatype_enum,
            tensor_shape=tf.TensorShape(self.array.shape).as_proto(),
        )
        if self.dtype == tf.string:
            tensor.string_val.extend(flat)
            return tensor
        content = flat.tobytes()
        if self.dtype in _ABBREVIATED and flat.size and content == flat[:1].tobytes() * flat.size:
            # A single value fills the whole shape.
            single = tf.make_tensor_proto(flat[0], self.dtype)
            single.tensor_shape.CopyFrom(tensor.tensor_shape)
            return single
        tensor.tensor_content = content
        return tensor
