"""Every format gives what TensorFlow reads from it."""

import json
import shutil
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resolver import dtypes
from resolver.model import read_needs
from tests.support import EXAMPLES, node, run, write_graph


def facts(path):
    needs = read_needs(path)
    steps = [(each.op, each.literal) for each in needs.flow.operations]
    return [(n.op, n.types, n.device, n.count) for n in needs.items], steps, needs.flow.operands


def test_public_models_give_their_ops_and_formats(shared):
    for model in json.loads((shared / "models/expected.json").read_text()):
        needs = read_needs(shared / "models" / model["path"])
        assert (needs.op_names, needs.models[0].format) == (model["ops"], model["format"]), model


def test_deepspeech_graphs_give_their_ops(shared):
    for name, known in json.loads((shared / "deepspeech/expected.json").read_text()).items():
        graph = shared / "deepspeech" / name / "output_graph.pb"
        assert read_needs(graph).op_names == known["ops"]
        assert read_needs(graph.with_suffix(".pbmm")).op_names == known["ops_pbmm"]


def test_flex_ops_carry_their_dtypes(shared):
    (need,) = read_needs(shared / "models/tf214/softplus_flex.tflite").items
    assert (need.op, need.types) == ("Softplus", {"T": "DT_FLOAT"})


def test_the_format_is_told_from_the_content(tmp_path):
    disguised = shutil.copy(EXAMPLES / "mfcc.pbmm", tmp_path / "model.pbtxt")
    assert read_needs(disguised).models[0].format == "memmapped"


def test_every_wrapper_and_encoding_gives_the_same_needs(tf, tmp_path):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    saved = SavedModel(saved_model_schema_version=1)
    meta = saved.meta_graphs.add()
    meta.meta_info_def.tensorflow_version = "2.14.1"
    meta.graph_def.ParseFromString((EXAMPLES / "mfsc.pb").read_bytes())
    unversioned = SavedModel(meta_graphs=[meta])
    bare = type(meta)(graph_def=meta.graph_def)
    kinds = ("saved_model", "saved_model", "metagraph", "metagraph", "graphdef")
    for kind, message in zip(kinds, (saved, unversioned, meta, bare, meta.graph_def), strict=True):
        for suffix, data in (("", message.SerializeToString()), ("_text", str(message).encode())):
            (tmp_path / "model").write_bytes(data)
            assert read_needs(tmp_path / "model").models[0].format == kind + suffix
            assert facts(tmp_path / "model") == facts(EXAMPLES / "mfsc.pb")


def test_dtype_numbers_are_tensorflows(tf):
    from tensorflow.core.framework.types_pb2 import DataType

    for name, number in DataType.items():
        assert (dtypes.from_number(number), dtypes.to_number(name)) == (name, number)


TYPES = st.sampled_from(dtypes.BY_NUMBER[1:24])
NODES = st.tuples(
    st.text(max_size=200),
    st.sampled_from(["Add", "Pack", "My>Op"]),
    st.dictionaries(st.sampled_from("TUV"), TYPES | st.lists(TYPES, min_size=1).map(tuple)),
    st.binary(max_size=40) | st.just(b'\\"' * 20000),
)


@given(nodes=st.lists(NODES, min_size=1, max_size=6), as_text=st.booleans())
def test_graphs_that_protobuf_writes_are_read_back(tf, tmp_path_factory, nodes, as_text):
    graph = tf.compat.v1.GraphDef()
    for name, op, types, weights in nodes:
        made = graph.node.add(name=name, op=op)
        made.attr["value"].tensor.tensor_content = weights
        for attr, value in types.items():
            if isinstance(value, str):
                made.attr[attr].type = value
            else:
                made.attr[attr].list.type.extend(map(dtypes.to_number, value))
    path = tmp_path_factory.getbasetemp() / "written"
    path.write_bytes(str(graph).encode() if as_text else graph.SerializeToString())
    found = {(need.op, dtypes.describe(need.types)) for need in read_needs(path).items}
    assert found == {(op, dtypes.describe(types)) for _, op, types, _ in nodes}


def test_weights_are_never_loaded(tf, tmp_path):
    graph = tf.compat.v1.GraphDef()
    big = graph.node.add(name="w", op="Const")
    big.attr["value"].tensor.tensor_content = bytes(40 << 20)
    big.attr["dtype"].type = "DT_HALF"
    (tmp_path / "big.pb").write_bytes(graph.SerializeToString())
    tracemalloc.start()
    (need,) = read_needs(tmp_path / "big.pb").items
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert need.types == {"dtype": "DT_HALF"}
    assert peak < 2 << 20


TEXT = "# café\n" + node("entrée", "Placeholder", dtype="DT_FLOAT") + node("y", "Relu", T="DT_HALF")


@pytest.mark.parametrize(
    "data",
    [
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-16-be"),
        TEXT.replace("  ", "\t").encode(),
        TEXT.replace(" ", "\xa0").encode(),
        TEXT.rstrip().encode(),
        TEXT.replace('"', "'").encode(),
        TEXT.replace(" {", ": <").replace("}", ">").encode(),
        ("# licence\n" * 20000 + TEXT).encode(),
    ],
    ids=[
        "crlf",
        "cr",
        "bom",
        "utf16",
        "utf16be",
        "tabs",
        "nbsp",
        "no-eol",
        "quotes",
        "angles",
        "preamble",
    ],
)
def test_text_as_people_save_it(tmp_path, data):
    (tmp_path / "saved").write_bytes(data)
    assert facts(tmp_path / "saved") == facts(write_graph(tmp_path / "clean", TEXT))
    assert read_needs(tmp_path / "saved").items[0].examples[0].node == "entrée"


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_model_on_a_pipe(name):
    piped = run(
        "ops", name, "--format", "names", input=(EXAMPLES / "mfsc.pbmm").read_bytes(), text=False
    )
    assert piped.stdout.decode().split() == read_needs(EXAMPLES / "mfsc.pbmm").op_names


def test_several_models_at_once():
    both = read_needs([EXAMPLES / "mfcc.pb", EXAMPLES / "mfsc.pb"]).op_names
    assert {"Mfcc", "RealDiv"} <= set(both)


def test_the_example_graphs_are_what_their_script_makes(tf):
    from examples import make_graphs

    for kind in ("mfcc", "mfsc"):
        made = make_graphs.speech_model(kind)
        assert made == tf.compat.v1.GraphDef.FromString((EXAMPLES / f"{kind}.pb").read_bytes())
        assert make_graphs.memmapped(made) == (EXAMPLES / f"{kind}.pbmm").read_bytes()
