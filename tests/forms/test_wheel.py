"""The wheel, as its users call it."""

import base64
import csv
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from packaging.metadata import Metadata
from packaging.tags import sys_tags
from packaging.utils import parse_wheel_filename

from tests.forms.models import AWKWARD_KEY, NUMBERS

pytestmark = pytest.mark.slow

PAIRS = np.zeros((1, 2), "float32")
SHAPES = arrays.array_shapes(min_dims=0, min_side=0)


@pytest.fixture(scope="module")
def echo(package):
    return package.load("every dtype")


def python(site, script):
    environment = {**os.environ, "PYTHONPATH": str(site)}
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result


def test_its_name_tag_metadata_and_record_follow_the_standards(project):
    (path,) = project.dist.glob("*.whl")
    name, version, _, (tag,) = parse_wheel_filename(path.name)
    assert (name, str(version)) == ("word-scorer", "1.10")
    assert str(tag) == "py3-none-manylinux_2_17_x86_64" and tag in set(sys_tags())
    with zipfile.ZipFile(path) as wheel:
        files = {member: wheel.read(member) for member in wheel.namelist()}
    metadata = Metadata.from_email(files["word_scorer-1.10.dist-info/METADATA"])
    assert [each.name for each in metadata.requires_dist] == ["numpy"]
    assert "3.9" in metadata.requires_python
    record = files.pop("word_scorer-1.10.dist-info/RECORD").decode().splitlines()
    assert {
        name: base64.urlsafe_b64decode(digest.removeprefix("sha256=") + "=")
        for name, digest, _ in csv.reader(record[:-1])
    } == {name: hashlib.sha256(data).digest() for name, data in files.items()}
    assert {
        "Word_Scorer/py.typed",
        "word_scorer-1.10.dist-info/licenses/tensorflow/LICENSE",
    } <= set(files)


def test_it_gives_what_tensorflow_gives_for_strings_and_assets(package, project, tf):
    words = ["great", "unheard", "bad", "żółć"]
    loaded = tf.saved_model.load(str(project.folder / "word_scores"))
    expected = loaded.signatures["serving_default"](words=tf.constant(words))["scores"].numpy()
    model = package.load("word_scores")
    encoded = [word.encode() for word in words]
    for value in (words, encoded, np.array(words), np.array(encoded), np.array(words, object)):
        outputs = model(words=value)
        assert list(outputs) == ["scores"]
        np.testing.assert_array_equal(outputs["scores"], expected, strict=True)
    assert model({"serving_default_words:0": []})["scores"].shape == (0,)


@given(st.sampled_from(NUMBERS).flatmap(lambda dtype: arrays.arrays(dtype, SHAPES)))
def test_an_array_of_any_dtype_and_layout_comes_back_equal(echo, array):
    name = array.dtype.name
    for value in (array, array.T, array.astype(array.dtype.newbyteorder())):
        result = echo({name: value}, pairs=PAIRS)[f"same/{name}"]
        assert (result.dtype, result.shape) == (array.dtype, value.shape)
        assert result.tobytes() == value.astype(name).tobytes()
    if array.size and array.dtype.kind in "biu":
        assert echo({name: array.tolist()}, pairs=PAIRS)[f"same/{name}"].tolist() == array.tolist()


@given(st.lists(st.binary(max_size=60)))
def test_any_bytes_come_back_equal(echo, items):
    assert echo(string=items, pairs=PAIRS)["same/string"].tolist() == items


@given(arrays.arrays("float32", SHAPES, elements=st.floats(width=32, allow_subnormal=False)))
def test_a_float_is_rounded_to_bfloat16_as_tensorflow_rounds_it(echo, tf, array):
    short = array.astype(tf.bfloat16.as_numpy_dtype)
    for value in (array, short):
        result = echo(bfloat16=value, pairs=PAIRS)["same/bfloat16"]
        np.testing.assert_array_equal(result, short.astype("float32"), strict=True)


def test_a_graphs_variables_are_initialized(echo):
    assert echo(pairs=[[1, 2]])["seven"] == 7


def test_signatures_share_variables_and_a_fed_string_outlives_its_call(package):
    model, other = package.load("memory"), package.load("memory", signature="recall")
    for text in (b"a string that is too long to be stored in its element", b"x" * 1000):
        assert model.signatures["remember"](words=[text])[AWKWARD_KEY].tolist() == [text]
        assert model.signatures["recall"]()["words"].tolist() == [text]
    assert other()["words"].tolist() == [b"nothing"]


def test_a_keras_file_is_called_by_its_layers_names(package):
    assert package.load("lambda")(x=[[1, 2]])["y"].tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("inputs", "kind", "said"),
    [
        ({"pair": PAIRS}, TypeError, r"no input 'pair'.* pairs \(float32 \[\?, 2\]\)"),
        ({}, TypeError, "'pairs' is missing"),
        (PAIRS, TypeError, "by its name"),
        ({"pairs": PAIRS, "pairs:0": PAIRS}, TypeError, "twice"),
        ({"pairs": np.zeros((1, 2))}, TypeError, r"must be float32 \[\?, 2\], but .* float64"),
        ({"pairs": PAIRS[0]}, ValueError, r"must be float32 \[\?, 2\], but its shape is \[2\]"),
        ({"pairs": [[1, 2, 3]]}, ValueError, r"its shape is \[1, 3\]"),
        ({"pairs": [[1, 2], [3]]}, ValueError, "rows differ"),
        ({"pairs": [["1", "2"]]}, TypeError, "must be float32"),
        ({"pairs": None}, TypeError, "must be float32"),
        ({"int32": [1.5]}, TypeError, "must be int32"),
        ({"bool": [2]}, TypeError, "must be bool"),
        ({"uint8": [-1]}, ValueError, "out of that range"),
        ({"int64": [2**70]}, ValueError, "out of that range"),
        ({"string": [1]}, TypeError, "must be string"),
    ],
)
def test_a_wrong_input_is_an_error_that_says_what_was_expected(echo, inputs, kind, said):
    with pytest.raises(kind, match=said):
        echo(inputs)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({}, "several models.*'word_scores'"),
        ({"name": "scores"}, "no model 'scores'.*'word_scores'"),
        ({"name": "memory", "signature": "serving_default"}, "'recall', 'remember'"),
        ({"name": "memory"}, "no default signature"),
        ({"name": "memory", "threads": 0}, "threads must be"),
    ],
)
def test_a_wrong_choice_is_an_error_that_lists_the_right_ones(package, arguments, said):
    with pytest.raises(ValueError, match=said):
        package.load(**arguments)()


def test_the_docstrings_have_each_signatures_tensors(package):
    for text in (package.__doc__, package.load.__doc__, package.load("word_scores").__doc__):
        assert re.search(r"input words: string \[\?\]\s+output scores: float32 \[\?\]", text)
    assert AWKWARD_KEY in package.__doc__


def test_each_model_has_its_own_threads_and_a_fork_gets_an_error_and_no_hang(site):
    result = python(
        site,
        """
import json, os, sys, time, Word_Scorer
models = [Word_Scorer.load("word_scores")]
counts = [len(os.listdir("/proc/self/task"))]
for threads in (1, 5):
    models.append(Word_Scorer.load("word_scores", threads=threads))
    counts.append(len(os.listdir("/proc/self/task")))
print(json.dumps([counts[1] - counts[0], counts[2] - counts[1]]), flush=True)
if os.fork() == 0:
    try:
        models[0](words=["great"])
    except RuntimeError as error:
        print(error)
    models.clear()
    print(Word_Scorer.load("word_scores")(words=["great"])["scores"])
    sys.exit()
assert os.wait()[1] == 0 and "tensorflow" not in sys.modules
""",
    )
    started, error, score = result.stdout.splitlines()
    assert json.loads(started) == [2, 10]
    assert ("Call load() in the new process" in error, score, result.stderr) == (True, "[2.]", "")


def test_two_wheels_and_a_global_tensorflow_run_in_one_process_from_threads(site, tf, tmp_path):
    for name in ("first", "second"):
        shutil.copytree(site / "Word_Scorer", tmp_path / name)
    library = os.path.join(os.path.dirname(tf.__file__), "libtensorflow_cc.so.2")
    python(
        tmp_path,
        f"""
import ctypes, first
from concurrent.futures import ThreadPoolExecutor
import tensorflow as tf
ctypes.CDLL({library!r}, ctypes.RTLD_GLOBAL)
import second
models = [each.load("word_scores") for each in (first, second)]
def call(number):
    words = ["bad"] * number + ["a word that is much too long to be a small string"]
    assert int(tf.size(tf.constant(words))) == number + 1
    return models[number % 2](words=words)["scores"].sum()
assert list(ThreadPoolExecutor(8).map(call, range(200))) == [-n for n in range(200)]
""",
    )


def test_other_python_threads_run_during_a_call(echo):
    """The interpreter is told never to switch threads by itself, so only a call can let one run."""
    ticks, done = [], threading.Event()

    def tick():
        while not done.wait(0.0001):
            ticks.append(sys._current_frames()[threading.main_thread().ident].f_code.co_name)

    interval, thread = sys.getswitchinterval(), threading.Thread(target=tick)
    sys.setswitchinterval(1000)
    thread.start()
    try:
        assert any(echo(pairs=PAIRS) and "run" in ticks for _ in range(20_000))
    finally:
        done.set()
        thread.join()
        sys.setswitchinterval(interval)
