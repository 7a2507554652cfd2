"""The text format is read as protobuf reads it, and a damaged text never loses an op quietly."""

import io
import tracemalloc
from random import Random

import pytest

from resolver import InputError, resolve
from resolver.model import read_needs, text, wire
from resolver.model.reader import read_model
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
    return text.to_binary(io.StringIO(spelling), "value")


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
        ("tensor { float_val: [-inf, nan, - 1] }", "tensor { float_val: [-inf, nan, -1] }"),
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
        numbers = {name: number for name, (number, _) in COMPLETE[kind].items()}
        assert numbers == {field.name: field.number for field in message.DESCRIPTOR.fields}, kind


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
        ('node { name: "a" op: "Relu"\nname: "b" op: "Abs" }', 'line 2: .* multiple "name"'),
        ('node { name: "a" op: "Relu" }\nnod { op: "Abs" }', "line 2: 'nod' cannot stand here"),
        ('node { name: "a\nop: "Relu" }', "line 1: a string is not closed on its line"),
        ('node { op: "Abs" }\n\nnode { op "Abs" }\n\n', 'line 3: Expected ":"$'),
    ],
)
def test_the_error_names_the_line_and_the_cause(tmp_path, damaged, words):
    (tmp_path / "g").write_text(damaged)
    with pytest.raises(InputError, match=words):
        read_needs(tmp_path / "g")


def test_fields_and_dtypes_of_a_later_tensorflow_are_tolerated(tmp_path):
    later = node("c", "Const", dtype="DT_FLOAT3", value="tensor { float3_val: [1, 2] more { } }")
    (tmp_path / "g").write_text(later + "versions { producer: 9 newer: true }")
    assert [(n.op, n.types) for n in read_needs(tmp_path / "g").items] == [
        ("Const", {"dtype": "DT_INVALID"})
    ]


def plan_of(path):
    plan = resolve(path, tf="2.14")
    kernels = {(p.need.op, str(p.need.types), p.target, p.certain) for p in plan.provisions}
    return kernels, plan.labels, [gap.need.op for gap in plan.gaps]


def save_in_both_formats(message, folder):
    (folder / "model.pb").write_bytes(message.SerializeToString())
    (folder / "model.pbtxt").write_text(str(message))
    return folder / "model.pb", folder / "model.pbtxt"


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
def test_a_power_of_one_half_needs_sqrt_in_both_formats(tf, tmp_path, dtype):
    with tf.Graph().as_default() as graph:
        tf.pow(tf.compat.v1.placeholder(dtype, [4]), tf.constant(0.5, dtype))
    binary, as_text = map(plan_of, save_in_both_formats(graph.as_graph_def(), tmp_path))
    assert as_text == binary
    assert "Sqrt" in {op for op, *_ in as_text[0]}


def test_real_models_get_the_same_plan_as_text(tf, shared, tmp_path):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    messages = {"graphdef": tf.compat.v1.GraphDef, "saved_model": SavedModel}
    paths = [*(shared / "zoo").rglob("*.pb"), *(shared / "models").rglob("*.pb")]
    compared = 0
    for path in paths:
        if path.name in ("fingerprint.pb", "keras_metadata.pb"):
            continue
        if message := messages.get(read_model(str(path))[0]):
            binary, as_text = save_in_both_formats(message.FromString(path.read_bytes()), tmp_path)
            assert plan_of(as_text) == plan_of(binary), path
            compared += 1
    assert compared >= 40


@pytest.mark.parametrize("seed", range(6))
def test_weights_of_any_size_give_the_same_nodes_on_one_line_or_many(tf, tmp_path, seed):
    from google.protobuf import text_format

    random, graph = Random(seed), tf.compat.v1.GraphDef()
    for size in (4, 16_340, 16_400, 17_000, 70_000, 700_000):
        tensor = graph.node.add(name=f"w{size}", op="Const").attr["value"].tensor
        tensor.dtype = "DT_UINT8"
        tensor.tensor_shape.dim.add(size=size)
        alphabet = random.choice([b"\0", b"\\", b"\\\"'#a\n\xff"])
        tensor.tensor_content = bytes(random.choices(alphabet, k=size))
    binary, as_text = save_in_both_formats(graph, tmp_path)
    as_text.write_text(text_format.MessageToString(graph, as_one_line=seed % 2))
    assert read_model(str(as_text))[1] == read_model(str(binary))[1]


def test_weights_in_a_text_are_never_loaded(tmp_path):
    weights = "tensor { tensor_content: '" + r"\001\'" * (8 << 20) + "' }"
    (tmp_path / "big").write_text(node("w", "Const", value=weights) + node("r", "Relu", "w"))
    tracemalloc.start()
    names = read_needs(tmp_path / "big").op_names
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert names == ["Const", "Relu"]
    assert peak < 16 << 20
