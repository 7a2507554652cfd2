"""What is run, and what is refused before a library is built."""

import shutil
from dataclasses import replace

import numpy
import pytest

import resolver
from resolver.builder.models import convert
from resolver.builder.verify.outputs import require_comparable
from resolver.fold import folding
from resolver.reference.running import require_used
from resolver.reference.wheel import Python
from resolver.reference.worker import tensors
from tests.support import EXAMPLES


def feeds(reference):
    return [tensors.elements(feed) for step in reference.steps for feed in step["feeds"]]


def test_the_trials_differ_in_seed_size_and_magnitude(graph_file, record):
    values = feeds(record(graph_file(lambda x: x * 2))[1])
    assert len({each.size for each in values}) == len(values) == 5
    largest = sorted(abs(each).max() for each in values)
    assert largest[0] < 1e-3 and largest[-1] > 1e3


def test_each_file_of_inputs_is_run(graph_file, record, tmp_path):
    files = [tmp_path / "a.npz", tmp_path / "b.npz"]
    for number, file in enumerate(files):
        numpy.savez(file, x=numpy.full((1, 4), number, "f"))
    model = graph_file(lambda x: x * 2)
    assert [each[0] for each in feeds(record(model, files)[1])] == [0, 1]
    assert [each[0] for each in feeds(record(model, files[1])[1])] == [1]
    numpy.savez(files[1], x=numpy.zeros((1, 5), "f"))
    narrow = record(model, files)[1].input_files
    with pytest.raises(resolver.InputError, match=r"b\.npz: TensorFlow cannot run the model"):
        require_used([narrow])
    wide = record(graph_file(lambda x: x * 2, [None, 5]), files)[1].input_files
    require_used([narrow, wide])


def test_every_case_is_taken(tf, graph_file, record):
    def cases(x):
        index = tf.compat.v1.placeholder(tf.int32, [], "index")
        flag = tf.compat.v1.placeholder(tf.bool, [], "flag")
        ops = (tf.sin, tf.cos, tf.tanh, tf.atan, tf.sigmoid, tf.math.erf)
        chosen = tf.switch_case(index, [lambda op=op: op(x) for op in ops])
        return tf.cond(flag, lambda: chosen * x, lambda: chosen - x)

    reference = record(graph_file(cases))[1]
    ran = {kernel["op"] for kernel in reference.ran}
    assert {"Sin", "Cos", "Tanh", "Atan", "Sigmoid", "Erf", "Mul", "Sub"} <= ran


def test_an_output_with_no_finite_value_proves_nothing(tf, graph_file, record, tmp_path):
    model = graph_file(lambda x: tf.sqrt(-1 - x * x))
    with pytest.raises(resolver.FindingError, match="no input gave y:0 a finite value"):
        require_comparable([record(model)[1]])
    with pytest.raises(resolver.FindingError, match="y:0: no input gave a finite value"):
        folding.fold(model, tmp_path / "out.pb", fetch=["y"])
    assert (
        "finite" in folding.fold(model, tmp_path / "out.pb", fetch=["y"], verify=False).not_compared
    )


def test_one_output_that_cannot_be_computed_is_a_failure_and_hides_no_other(tf, graph_file, record):
    def many(x):
        for number in range(40):
            tf.add(x, number, f"sum{number}")
        return tf.gather([1.0], [5])

    reference = record(graph_file(many))[1]
    assert reference.skipped == ["y:0"]
    assert len({x["name"] for step in reference.steps for x in step["fetches"]}) == 40
    with pytest.raises(resolver.FindingError, match="did not compute y:0"):
        require_comparable([reference])


@pytest.fixture
def verify_copy(record, check, wheel):
    """Convert a model as `build` does, and verify the copy against the original."""

    def verify_copy(model, **workload):
        plan, reference = record(model, **workload)
        (copy,) = convert(plan, Python(None, wheel)).converted
        assert check(plan, replace(reference, graph=copy.path)).models[0].outputs
        return [name for name, _ in copy.files()]

    return verify_copy


def test_a_metagraph_is_shipped_with_its_checkpoint_and_its_table(tf, verify_copy, tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1], [7]), 2)
        found = tf.cast(table.lookup(v1.placeholder(tf.int32, [None], "x")), tf.float32)
        tf.multiply(found, v1.get_variable("weight", initializer=1.5), "y")
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(tmp_path / "net"))
    assert verify_copy(tmp_path / "net.meta", fetches=("y",)) == [
        "models/net/saved_model.pb",
        "models/net/variables/variables.data-00000-of-00001",
        "models/net/variables/variables.index",
    ]


def test_text_and_memory_mapped_models_are_shipped_as_binary(tf, verify_copy, tmp_path):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    assert verify_copy(EXAMPLES / "mfsc.pbmm") == ["models/mfsc.pb"]
    folder = shutil.copytree(EXAMPLES / "word_scores", tmp_path / "words")
    binary = folder / "saved_model.pb"
    (folder / "saved_model.pbtxt").write_text(str(SavedModel.FromString(binary.read_bytes())))
    binary.unlink()
    files = verify_copy(folder, signatures=("serving_default",))
    assert {"models/words/saved_model.pb", "models/words/assets/words.txt"} <= set(files)
