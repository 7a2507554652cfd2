"""The fields of TensorFlow's messages, by the names that protobuf's text format gives them."""

from collections.abc import Mapping
from typing import NamedTuple


class Field(NamedTuple):
    number: int
    """0 for a field that is passed over."""
    holds: str
    """A message of `MESSAGES`, or `string`, `int`, `bool`, `dtype`, `<f`, `<d` or `mark`."""


PASSED_OVER = Field(0, "")


def _fields(passed_over: str = "", /, **kept: tuple[int, str]) -> dict[str, Field]:
    return dict.fromkeys(passed_over.split(), PASSED_OVER) | {
        name: Field(*field) for name, field in kept.items()
    }


def _map_entry(value: str) -> dict[str, Field]:
    return _fields(key=(1, "string"), value=(2, value))


COMPLETE: Mapping[str, Mapping[str, Field]] = {
    "saved_model": _fields(saved_model_schema_version=(1, "int"), meta_graphs=(2, "metagraph")),
    "metagraph": _fields(
        "asset_file_def object_graph_def",
        meta_info_def=(1, "info"),
        graph_def=(2, "graphdef"),
        saver_def=(3, "saver"),
        collection_def=(4, "collection_entry"),
        signature_def=(5, "signature_entry"),
    ),
    "graphdef": _fields(
        "version debug_info", node=(1, "node"), library=(2, "library"), versions=(4, "versions")
    ),
    "library": _fields("registered_gradients", function=(1, "function"), gradient=(2, "gradient")),
    "function": _fields(
        "arg_attr resource_arg_unique_id",
        signature=(1, "signature"),
        node_def=(3, "node"),
        ret=(4, "string_entry"),
        attr=(5, "entry"),
        control_ret=(6, "string_entry"),
    ),
    "node": _fields(
        "experimental_debug_info experimental_type",
        name=(1, "string"),
        op=(2, "string"),
        input=(3, "string"),
        device=(4, "string"),
        attr=(5, "entry"),
    ),
    "value": _fields(
        "f shape",
        list=(1, "list"),
        s=(2, "string"),
        i=(3, "int"),
        b=(5, "bool"),
        type=(6, "dtype"),
        tensor=(8, "tensor"),
        placeholder=(9, "string"),
        func=(10, "call"),
    ),
    # Items that are not kept still leave a mark, since an empty list means something else.
    "list": _fields(type=(6, "dtype"), func=(9, "call"))
    | dict.fromkeys(("s", "i", "f", "b", "shape", "tensor"), Field(3, "mark")),
    "call": _fields(name=(1, "string"), attr=(2, "entry")),
    "entry": _map_entry("value"),
    "string_entry": _map_entry("string"),
    "collection_entry": _map_entry("collection"),
    "signature_entry": _map_entry("signature_def"),
    "tensor_entry": _map_entry("tensor_info"),
}
"""The messages of which every field is listed. Any other field in them is an error."""

_PARTIAL: Mapping[str, Mapping[str, Field]] = {
    "info": _fields(tags=(4, "string"), tensorflow_version=(5, "string")),
    "saver": _fields(filename_tensor_name=(1, "string"), restore_op_name=(3, "string")),
    "collection": _fields(node_list=(1, "node_list")),
    "node_list": _fields(value=(1, "string")),
    "signature_def": _fields(inputs=(1, "tensor_entry"), outputs=(2, "tensor_entry")),
    "tensor_info": _fields(
        name=(1, "string"),
        dtype=(2, "dtype"),
        coo_sparse=(4, "sparse"),
        composite_tensor=(5, "composite"),
    ),
    "sparse": _fields(
        values_tensor_name=(1, "string"),
        indices_tensor_name=(2, "string"),
        dense_shape_tensor_name=(3, "string"),
    ),
    "composite": _fields(components=(2, "tensor_info")),
    "versions": _fields(producer=(1, "int")),
    "gradient": _fields(function_name=(1, "string"), gradient_func=(2, "string")),
    "signature": _fields(
        name=(1, "string"),
        input_arg=(2, "argument"),
        output_arg=(3, "argument"),
        attr=(4, "attr_def"),
        is_stateful=(17, "bool"),
        control_output=(20, "string"),
    ),
    "argument": _fields(name=(1, "string"), type=(3, "dtype"), type_attr=(4, "string")),
    "attr_def": _fields(name=(1, "string"), default_value=(3, "value")),
    "tensor": _fields(
        dtype=(1, "dtype"),
        tensor_content=(4, "string"),
        float_val=(5, "<f"),
        double_val=(6, "<d"),
        int_val=(7, "int"),
        int64_val=(10, "int"),
    ),
}

MESSAGES = {**COMPLETE, **_PARTIAL}

ROOTS = {name: root for root in ("saved_model", "metagraph", "graphdef") for name in COMPLETE[root]}
"""The kind of model that starts with each field."""

HOLDING_NODES = frozenset(("node", "node_def", "graph_def", "meta_graphs"))
"""Fields that are never passed over, in whatever message they stand: ops would be lost."""

SINGLE = {"node": ("name", "op"), "entry": ("key",), "function": ("signature",)}
"""Fields that come twice only when two messages have run together."""
