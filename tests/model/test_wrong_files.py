"""A wrong file is named for what it is, and is never read as a graph with no ops."""

import gzip
import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resolver import InputError
from resolver.model import read_needs
from resolver.model.wire import encode
from tests.support import EXAMPLES, node, run

GRAPH = (EXAMPLES / "mfcc.pb").read_bytes()
PACKAGE = (EXAMPLES / "mfcc.pbmm").read_bytes()


def zipped(name):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(name, "{}")
    return data.getvalue()


WRONG = {
    "empty": (b"", "empty"),
    "blank": (b"\xef\xbb\xbf\r\n", "empty"),
    "truncated": (GRAPH[:20000], "truncated"),
    "truncated-pbmm": (PACKAGE[:-3], "truncated"),
    "truncated-text": (node("a", "Relu", T="DT_FLOAT").encode()[:-9], "truncated"),
    "truncated-tflite": (b"\x1c\0\0\0TFL3\0\0", "truncated"),
    "only-versions": (encode(4, encode(1, 27)), "no node"),
    "only-versions-text": (b"versions { producer: 27 }", "no node"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
    "label map": (b"item {\r\n  id: 1\r\n}\r\n", "text that starts with 'item {'"),
    "page": (b"\n\n\n<!DOCTYPE html>\n<html><body>model</body></html>", "web page"),
    "h5": (b"\x89HDF\r\n\x1a\n" + bytes(100), "Keras HDF5"),
    "keras": (zipped("metadata.json"), "Keras (.keras)"),
    "zip": (zipped("notes.txt"), "zip archive with no model"),
    "truncated-zip": (zipped("model.pb")[:40], "truncated"),
    "chunked": (bytes.fromhex("83af70d10d884a3f") + bytes(56), "chunked SavedModel"),
    "gzip": (gzip.compress(GRAPH), "compressed"),
    "json": (b'{"format": "graph-model"}', "JSON"),
    "checkpoint-state": (b'model_checkpoint_path: "ckpt-1"\n', "checkpoint"),
    "onnx": (
        encode(1, 8) + encode(2, b"pytorch") + encode(7, encode(1, encode(4, b"Relu"))),
        "ONNX",
    ),
    "bare-onnx": (encode(1, 8) + encode(7, encode(1, encode(4, b"Relu"))), "ONNX"),
    "prose": (b"Hello, this is not a model.\n", "not a TensorFlow model"),
    "zeros": (bytes(5000), "not a TensorFlow model"),
    "deep-text": (b"debug_info { " + b"a { " * 100000, "nest more than"),
}


@pytest.mark.parametrize("name", WRONG)
def test_wrong_files(tmp_path, name):
    data, words = WRONG[name]
    (tmp_path / "model.pb").write_bytes(data)
    result = run("ops-to-targets", tmp_path / "model.pb")
    assert (result.returncode, result.stdout) == (2, "")
    assert f"error: {tmp_path / 'model.pb'}: " in result.stderr
    assert words in result.stderr.replace(str(tmp_path), "")
    assert "hint: " in result.stderr


def test_every_part_of_a_real_checkpoint_is_named(tf, tmp_path):
    prefix = tf.train.Checkpoint(v=tf.Variable([1.0, 2.0])).save(str(tmp_path / "ckpt"))
    for path in (tmp_path, prefix, *tmp_path.iterdir()):
        with pytest.raises(InputError, match="a checkpoint, which holds weights"):
            read_needs(path)


def test_a_folder_suggests_the_model_inside(tmp_path):
    (tmp_path / "output_graph.pb").write_bytes(GRAPH)
    with pytest.raises(InputError) as caught:
        read_needs(tmp_path)
    assert "output_graph.pb" in caught.value.hint


def test_deeply_nested_function_attributes_are_refused(tmp_path):
    entry = b""
    for _ in range(300):
        entry = encode(1, b"f") + encode(2, encode(10, encode(1, b"g") + encode(2, entry)))
    (tmp_path / "deep.pb").write_bytes(encode(1, encode(2, b"If") + encode(5, entry)))
    with pytest.raises(InputError, match="nest more than 100"):
        read_needs(tmp_path / "deep.pb")


@given(st.sampled_from([GRAPH, PACKAGE]), st.integers(0, 9000), st.binary(max_size=6))
def test_damage_gives_an_answer_or_a_clear_error(tmp_path_factory, data, back, noise):
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(data[: -back - 1] + noise + data[len(data) - back :])
    try:
        assert read_needs(path).items
    except InputError as error:
        assert str(path) in str(error)
        assert error.hint
