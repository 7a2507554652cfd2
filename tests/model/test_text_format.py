"""The text format is read as protobuf reads it, and a damaged text never loses an op quietly."""

import pytest

from resolver import InputError, read_needs
from resolver.model import text, wire
from resolver.model.text_schema import COMPLETE
from tests.support import function, node

SPELLINGS = [
    *(f"i: {n}" for n in ("0XF", "0xf", "017", "-0X10", "0", "9223372036854775807")),
    *(f"b: {word}" for word in ("true", "True", "t", "1", "false", "f", "0")),
    *(f's: "{s}"' for s in (r"\x1", r"\x41g", r"\1\18\101", r"\a\b\f\v", r"\\x1", "#é")),
    "s: 'a' \"b\"  # joined\n 'c'",
    "type: 0X3",
    "list < type: [DT_HALF, 1]; type: DT_BOOL, >",
]


def read_value(spelling):
    return text.to_binary(spelling.encode(), 0, "value")


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_values_are_those_that_protobuf_reads(tf, spelling):
    from google.protobuf import text_format

    theirs = text_format.Parse(spelling, tf.compat.v1.AttrValue())
    assert tf.compat.v1.AttrValue.FromString(read_value(spelling)) == theirs


@pytest.mark.parametrize(
    ("spelling", "plain"),
    [
        ("i: - 5", "i: -5"),
        (r's: "\?\X41"', 's: "?A"'),
        (r's: "\u00e9\U0001F600"', 's: "é😀"'),
        ("tensor { float_val: [1e0, 1.F, .0] }", "tensor { float_val: [1, 1, 0] }"),
        ("tensor { float_val: [-inf, nan, - 1] }", "tensor { float_val: [2, 2, 2] }"),
    ],
)
def test_what_only_the_specification_and_the_cpp_parser_allow(spelling, plain):
    assert read_value(spelling) == read_value(plain)


@pytest.mark.parametrize("spelling", ["i: 08", "i: 1.5", r's: "\q"', "b: yes", "s { }"])
def test_what_protobuf_refuses_is_refused(spelling):
    with pytest.raises(wire.Malformed):
        read_value(spelling)


def test_the_complete_messages_have_all_of_tensorflows_fields(tf):
    from tensorflow.core.framework import attr_value_pb2, function_pb2
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    messages = {
        "saved_model": SavedModel,
        "metagraph": tf.compat.v1.MetaGraphDef,
        "graphdef": tf.compat.v1.GraphDef,
        "library": function_pb2.FunctionDefLibrary,
        "function": function_pb2.FunctionDef,
        "node": tf.compat.v1.NodeDef,
        "value": attr_value_pb2.AttrValue,
        "list": attr_value_pb2.AttrValue.ListValue,
        "call": attr_value_pb2.NameAttrList,
    }
    for kind, message in messages.items():
        assert set(COMPLETE[kind]) == set(message.DESCRIPTOR.fields_by_name), kind


def test_wherever_a_brace_is_moved_no_op_is_lost_quietly(tmp_path):
    constant = node("c", "Const", value="tensor { tensor_shape { dim { size: 1 } } }")
    whole = constant + node("r", "Relu", "c", T="DT_FLOAT")
    whole += function("f", node("a", "Abs", T="DT_HALF"), node("t", "Tile"))
    path = tmp_path / "model.pbtxt"
    for position in (n for n, character in enumerate(whole) if character == "}"):
        without = whole[:position] + whole[position + 1 :]
        for place in (n for n, character in enumerate(without) if character == "\n"):
            path.write_text(without[:place] + "}" + without[place:])
            try:
                assert read_needs(path).op_names == ["Abs", "Const", "Relu", "Tile"]
            except InputError as error:
                assert "model.pbtxt" in str(error)


@pytest.mark.parametrize(
    ("damaged", "words"),
    [
        ('node { name: "a" op: "Relu"\nname: "b" op: "Abs" }', "line 2: a second 'name'"),
        ('node { name: "a" op: "Relu" }\nnod { op: "Abs" }', "line 2: 'nod' cannot stand here"),
        ('node { name: "a\nop: "Relu" }', "not closed on its line"),
    ],
)
def test_the_error_names_the_line_and_the_cause(tmp_path, damaged, words):
    (tmp_path / "g").write_text(damaged)
    with pytest.raises(InputError, match=words):
        read_needs(tmp_path / "g")
