"""Describes a TFLite model as GraphDefs, which the code that makes up inputs can read.

They are never run. They tell, for example, that a string is parsed or that an integer is an index.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy
import tensorflow
from flatbuffers import flexbuffers  # type: ignore[import-untyped]
from tensorflow.lite.python import schema_py_generated as schema

_BUILTINS = {
    number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()
}
_TYPES = {
    number: name.lower() for name, number in vars(schema.TensorType).items() if name.isupper()
}
# Most builtins have TensorFlow's names and inputs. These have other names, or other inputs.
_RENAMED = {"CONCATENATION": "ConcatV2", "CONV_2D": "", "LOGISTIC": "Sigmoid", "TOPK_V2": "TopKV2"}
_CALLED = ("condSubgraphIndex", "bodySubgraphIndex", "thenSubgraphIndex", "elseSubgraphIndex")


class Entry(NamedTuple):
    """A way to call a model: a signature, or else its first subgraph."""

    signature: str | None
    subgraph: int
    inputs: dict[str, int]
    """The number of each input's tensor, by the key under which `running.Model` takes it."""


class LiteModel:
    def __init__(self, content: bytes | bytearray) -> None:
        self._model = schema.ModelT.InitFromPackedBuf(content, 0)

    def entries(self) -> list[Entry]:
        signatures = [
            Entry(
                each.signatureKey.decode(),
                each.subgraphIndex,
                {tensor.name.decode(): tensor.tensorIndex for tensor in each.inputs or ()},
            )
            for each in self._model.signatureDefs or ()
        ]
        inputs = _items(self._model.subgraphs[0].inputs)
        return signatures or [Entry(None, 0, {str(index): index for index in inputs})]

    def custom_ops(self) -> list[str]:
        """Those that are not Flex ops."""
        names = {(code.customCode or b"").decode() for code in self._model.operatorCodes}
        return sorted(name for name in names if name and not name.startswith("Flex"))

    def tensor_name(self, entry: Entry, key: str) -> str:
        tensor = self._model.subgraphs[entry.subgraph].tensors[entry.inputs[key]]
        return str((tensor.name or b"").decode(errors="replace"))

    def placeholders(self, entry: Entry) -> dict[str, Any]:
        """A tensor for each input's key. `graph` has a node of the same name."""
        made = {}
        with tensorflow.Graph().as_default():
            for key, index in entry.inputs.items():
                tensor = self._model.subgraphs[entry.subgraph].tensors[index]
                sizes = _items(tensor.shapeSignature) or _items(tensor.shape)
                shape = [None if size < 0 else size for size in sizes]
                made[key] = tensorflow.compat.v1.placeholder(
                    _TYPES[tensor.type], shape, _name(entry.subgraph, index)
                )
        return made

    def graph(self, entry: Entry) -> Any:
        """The nodes of an entry's subgraph, and of all that it calls, which are not connected."""
        graph, numbers = tensorflow.compat.v1.GraphDef(), [entry.subgraph]
        for number in numbers:
            graph.node.extend(self._nodes(number))
            options = [
                each.builtinOptions for each in self._model.subgraphs[number].operators or ()
            ]
            called = {
                getattr(x, key, None) for x in options for key in (*_CALLED, "initSubgraphIndex")
            }
            numbers += sorted(each for each in called if each is not None and each not in numbers)
        return graph

    def weights(self) -> Iterator[Any]:
        """The model's tensors of floats, as arrays that share their memory with its bytes."""
        for subgraph in self._model.subgraphs:
            for tensor in subgraph.tensors:
                data = self._model.buffers[tensor.buffer].data
                if data is not None and _items(tensor.shape) and "float" in _TYPES[tensor.type]:
                    yield data.view(_TYPES[tensor.type])

    def _nodes(self, number: int) -> Iterator[Any]:
        subgraph = self._model.subgraphs[number]
        sources: dict[int, str] = {}
        for index, tensor in enumerate(subgraph.tensors):
            data = self._model.buffers[tensor.buffer].data
            if data is not None and len(data) and not tensor.sparsity:
                yield _constant(_name(number, index), tensor, data.tobytes())
        for position, operator in enumerate(subgraph.operators or ()):
            node = self._node(operator)
            node.name = f"operator_{number}_{position}"
            node.input[:] = [sources.get(x) or _name(number, x) for x in _items(operator.inputs)]
            for port, index in enumerate(_items(operator.outputs)):
                sources[index] = f"{node.name}:{port}"
            yield node

    def _node(self, operator: Any) -> Any:
        node, code = tensorflow.compat.v1.NodeDef(), self._model.operatorCodes[operator.opcodeIndex]
        if (code.customCode or b"").startswith(b"Flex"):
            options = flexbuffers.GetRoot(operator.customOptions.tobytes())
            node.ParseFromString(bytes(options.AsVector[1].AsStringBytes))
            return node
        builtin = _BUILTINS.get(max(code.builtinCode, code.deprecatedBuiltinCode), "")
        node.op = _RENAMED.get(builtin, builtin.title().replace("_", ""))
        # Without its options, these two would give wrong hints.
        if builtin == "STRIDED_SLICE":
            node.attr["shrink_axis_mask"].i = 1
        elif builtin == "GATHER" and getattr(operator.builtinOptions, "axis", 0):
            node.op = ""
        return node


def _name(subgraph: int, tensor: int) -> str:
    return f"tensor_{subgraph}_{tensor}"


def _items(vector: Any) -> list[int]:
    return [] if vector is None else [int(item) for item in vector]


def _constant(name: str, tensor: Any, data: bytes) -> Any:
    node = tensorflow.compat.v1.NodeDef(name=name, op="Const")
    value, dtype = node.attr["value"].tensor, _TYPES[tensor.type]
    value.tensor_shape.CopyFrom(tensorflow.TensorShape(_items(tensor.shape)).as_proto())
    if dtype == "string":
        count = int.from_bytes(data[:4], "little")
        offsets = numpy.frombuffer(data, "<i4", count + 1, 4)
        value.string_val.extend(data[offsets[at] : offsets[at + 1]] for at in range(count))
    else:
        value.tensor_content = data
    value.dtype = tensorflow.as_dtype("int8" if dtype == "int4" else dtype).as_datatype_enum
    return node
