"""Keras files: which of them are refused, and that no code of theirs runs."""

import importlib
import json
import os
import shutil
import subprocess
import zipfile

import numpy as np
import pytest

from resolver.builder.keras import exporting
from resolver.builder.keras.foreign_code import foreign_code
from resolver.host.downloads import Fetcher
from tests.support import run


def refusal(path):
    cache = {"RESOLVER_CACHE": str(path.with_name("cache"))}
    result = run("build", path, "--offline", "--out", path.with_name("dist"), env=cache)
    assert (result.returncode, path.name in result.stderr) == (2, True), result.stderr
    return result.stderr


@pytest.mark.parametrize("name", ["model.h5", "model.keras"])
def test_a_lambda_layer_is_refused_and_does_not_run(name, tf, tmp_path):
    trace = tmp_path / "ran"
    layer = tf.keras.layers.Lambda(
        lambda x, path: open(path, "w").close() or x, arguments={"path": str(trace)}, name="own"
    )
    tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.Sequential([layer])]).save(tmp_path / name)
    trace.unlink()
    said = refusal((tmp_path / name).rename(tmp_path / "renamed.bin"))
    assert "the Lambda layer own" in said and "--trust-code" in said
    assert not trace.exists()


def test_weights_alone_and_damaged_files_are_named_as_such(tf, tmp_path):
    model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(1)])
    model.save_weights(weights := tmp_path / "weights.h5")
    assert "only weights" in refusal(weights)
    weights.write_bytes(weights.read_bytes()[:2000])
    assert "truncated or damaged" in refusal(weights)
    with zipfile.ZipFile(damaged := tmp_path / "damaged.keras", "w") as archive:
        archive.writestr("metadata.json", '{"keras_version": "3.0.0"}')
        archive.writestr("config.json", '{"class_name": ')
    assert "truncated or damaged" in refusal(damaged)


def test_keras_own_layers_and_wrapped_ops_are_no_foreign_code(tf, tmp_path):
    layers = tf.keras.layers
    text, image = tf.keras.Input((1,), dtype="string"), tf.keras.Input((8, 8, 3))
    words = layers.Embedding(9, 4)(layers.TextVectorization(vocabulary=["a", "b"])(text))
    read = layers.Bidirectional(layers.GRU(2, kernel_regularizer="l2"))(words)
    seen = layers.Conv2D(2, 3, activation=tf.nn.swish)(layers.Rescaling(0.5)(image))
    pooled = tf.reduce_mean(tf.nn.relu(seen[:, :, :, :1] * 2 + 1), axis=[1, 2])
    model = tf.keras.Model([text, image], tf.concat([read, tf.cast(pooled, "float32")], 1))
    model.compile("adam", loss=lambda expected, found: expected - found)
    model.save(tmp_path / "model.keras")
    with zipfile.ZipFile(tmp_path / "model.keras") as archive:
        configs = [archive.read("config.json"), model.to_json()]
    assert [list(foreign_code(json.loads(config))) for config in configs] == [[], []]


@pytest.mark.parametrize(
    "layer",
    [
        {"module": "my_layers", "class_name": "Attention"},
        {"module": "keras.utils", "class_name": "get_file"},
        {"module": "keras.layers", "class_name": "TFSMLayer"},
        {"module": "keras.layers", "class_name": "Absent", "registered_name": "Lambda"},
        {"class_name": "Dense", "config": {"activation": {"class_name": "__lambda__"}}},
        {"module": "builtins", "class_name": "function", "config": "eval"},
        {"module": "my_functions", "class_name": "function", "config": "mish"},
        {"class_name": "TFOpLambda", "config": {"function": "io.write_file"}},
        {"class_name": "TFOpLambda", "config": {"function": "numpy_function"}},
        {"class_name": "InstanceProperty", "config": {"attr_name": "__class__"}},
    ],
)
def test_whatever_names_other_code_is_found_at_any_depth(layer):
    nested = {"class_name": "TimeDistributed", "config": {"layer": layer}}
    assert (
        len(list(foreign_code({"class_name": "Sequential", "config": {"layers": [nested]}}))) == 1
    )


@pytest.mark.extended
def test_a_file_of_keras_3_becomes_a_wheel(static_bench, monkeypatch, tmp_path):
    monkeypatch.setenv("RESOLVER_CACHE", str(static_bench.cache))
    script = """
import keras, numpy
model = keras.Sequential([keras.Input((4,), name="x"), keras.layers.Dense(3, "relu")])
model.save("model.keras")
numpy.save("expected", model.predict(numpy.ones((1, 4))))
"""
    environment = {**os.environ, "KERAS_HOME": str(tmp_path)}
    keras_3 = exporting._pinned_python("3", Fetcher())
    subprocess.run([keras_3, "-c", script], cwd=tmp_path, env=environment, check=True)
    result = run("build", "model.keras", "--as=wheel", "--name=dense", "--out=.", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")
    monkeypatch.syspath_prepend(tmp_path / "site")
    (found,) = importlib.import_module("dense").load()(x=[[1, 1, 1, 1]]).values()
    np.testing.assert_allclose(found, np.load(tmp_path / "expected.npy"), atol=1e-6)
