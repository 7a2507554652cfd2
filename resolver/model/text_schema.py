"""The part of TensorFlow's protobuf schema that the binary reader uses, for parsing text models."""

from collections.abc import Mapping

Fields = Mapping[str, tuple[int, str]]
"""Each field's number and type, by name. A type is a key of `MESSAGES`, or a protobuf scalar type.
Enums are declared as `int32`, and strings as `bytes`."""


def _map_entry(value: str) -> Fields:
    return {"key": (1, "bytes"), "value": (2, value)}


COMPLETE: Mapping[str, Fields] = {
    "saved_model": {"saved_model_schema_version": (1, "int64"), "meta_graphs": (2, "metagraph")},
    "metagraph": {
        "meta_info_def": (1, "info"),
        "graph_def": (2, "graphdef"),
        "saver_def": (3, "saver"),
        "collection_def": (4, "collection_entry"),
        "signature_def": (5, "signature_entry"),
        "asset_file_def": (6, "ignored"),
        "object_graph_def": (7, "ignored"),
    },
    "graphdef": {
        "node": (1, "node"),
        "library": (2, "library"),
        "version": (3, "int32"),
        "versions": (4, "versions"),
        "debug_info": (5, "ignored"),
    },
    "library": {
        "function": (1, "function"),
        "gradient": (2, "gradient"),
        "registered_gradients": (3, "ignored"),
    },
    "function": {
        "signature": (1, "signature"),
        "node_def": (3, "node"),
        "ret": (4, "string_entry"),
        "attr": (5, "attr"),
        "control_ret": (6, "string_entry"),
        "arg_attr": (7, "ignored"),
        "resource_arg_unique_id": (8, "ignored"),
    },
    "node": {
        "name": (1, "bytes"),
        "op": (2, "bytes"),
        "input": (3, "bytes"),
        "device": (4, "bytes"),
        "attr": (5, "attr"),
        "experimental_debug_info": (6, "ignored"),
        "experimental_type": (7, "ignored"),
    },
    "value": {
        "list": (1, "list"),
        "s": (2, "bytes"),
        "i": (3, "int64"),
        "f": (4, "float"),
        "b": (5, "bool"),
        "type": (6, "int32"),
        "shape": (7, "shape"),
        "tensor": (8, "tensor"),
        "placeholder": (9, "bytes"),
        "func": (10, "call"),
    },
    "list": {
        "s": (2, "bytes"),
        "i": (3, "int64"),
        "f": (4, "float"),
        "b": (5, "bool"),
        "type": (6, "int32"),
        "shape": (7, "shape"),
        "tensor": (8, "tensor"),
        "func": (9, "call"),
    },
    "call": {"name": (1, "bytes"), "attr": (2, "attr")},
    "attr": _map_entry("value"),
    "string_entry": _map_entry("bytes"),
    "collection_entry": _map_entry("collection"),
    "signature_entry": _map_entry("signature_def"),
    "tensor_entry": _map_entry("tensor_info"),
}
"""The messages whose fields are all listed. An unknown field in one of them is an error."""

MESSAGES: Mapping[str, Fields] = {
    **COMPLETE,
    "ignored": {},
    "info": {"tags": (4, "bytes"), "tensorflow_version": (5, "bytes")},
    "saver": {"restore_op_name": (3, "bytes")},
    "collection": {"node_list": (1, "node_list")},
    "node_list": {"value": (1, "bytes")},
    "signature_def": {"inputs": (1, "tensor_entry"), "outputs": (2, "tensor_entry")},
    "tensor_info": {
        "name": (1, "bytes"),
        "coo_sparse": (4, "sparse"),
        "composite_tensor": (5, "composite"),
    },
    "sparse": {
        "values_tensor_name": (1, "bytes"),
        "indices_tensor_name": (2, "bytes"),
        "dense_shape_tensor_name": (3, "bytes"),
    },
    "composite": {"components": (2, "tensor_info")},
    "versions": {"producer": (1, "int32")},
    "gradient": {"function_name": (1, "bytes"), "gradient_func": (2, "bytes")},
    "signature": {
        "name": (1, "bytes"),
        "input_arg": (2, "argument"),
        "output_arg": (3, "argument"),
        "attr": (4, "attr_def"),
    },
    "argument": {"name": (1, "bytes")},
    "attr_def": {"name": (1, "bytes"), "default_value": (3, "value")},
    "shape": {"dim": (2, "dimension")},
    "dimension": {"size": (1, "int64")},
    "tensor": {
        "dtype": (1, "int32"),
        "tensor_shape": (2, "shape"),
        "tensor_content": (4, "bytes"),
        "float_val": (5, "float"),
        "double_val": (6, "double"),
        "int_val": (7, "int32"),
        "scomplex_val": (9, "float"),
        "int64_val": (10, "int64"),
        "bool_val": (11, "bool"),
        "dcomplex_val": (12, "double"),
        "half_val": (13, "int32"),
    },
}

ROOTS = {name: root for root in ("saved_model", "metagraph", "graphdef") for name in COMPLETE[root]}
"""The kind of model, by the name of the first field in its text."""

HOLDING_NODES = frozenset(("node", "node_def", "graph_def", "meta_graphs"))
"""Fields that are never skipped as unknown, in any message, because ops would be lost."""

SINGLE = {"node": ("name", "op"), "attr": ("key",), "function": ("signature",)}
"""Fields that may not repeat: a second one means that two messages have run together."""
