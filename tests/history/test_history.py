"""The history of ops, against the registries of real wheels."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resolver.index.history import add_ons_with, describe, known_releases, op_history, release_of
from resolver.index.history.ops import known_ops
from resolver.index.history.releases import read_spans, write_spans

HOST = ("CPU", "DEFAULT")
IN_A_LIBRARY_OF_ITS_OWN = {"AudioMicrofrontend"}
# One registry was taken with contrib's _lstm_ops.so loaded, one without libtfkernel_sobol_op.so.
OTHER_LIBRARIES = {
    "1.14.0": {"BlockLSTM", "BlockLSTMGrad", "LSTMBlockCell", "LSTMBlockCellGrad"},
    "2.3.0": {"SobolSample"},
}
ONLY_IN_THE_GPU_WHEEL = {
    *("CreateTRTResourceHandle", "GetCalibrationDataOp", "InitializeTRTResource", "TRTEngineOp"),
    *("SerializeTRTResource", "_CopyFromGpuToHost", "_CopyFromHostToGpu"),
}


def registration(op, device, label, constraints):
    return op, device, label, tuple(sorted((k, tuple(sorted(v))) for k, v in constraints.items()))


def in_history(release):
    """The ops and the registrations that the history gives a release."""
    ops = {op for op in known_ops() if release in op_history(op).defined}
    kernels = (kernel for op in ops for kernel in op_history(op).kernels(release))
    return ops, {registration(k.op, k.device, k.label, k.constraints) for k in kernels}


def test_every_minor_release_is_known():
    last = int(known_releases()[-1].removeprefix("2."))
    minors = [f"1.{n}" for n in range(16)] + [f"2.{n}" for n in range(last + 1)]
    assert (known_releases(), last >= 22) == (minors, True)


@pytest.mark.parametrize("version", ["1.14.0", "1.15.5", "2.3.0", "2.14.1", "2.21.0"])
def test_it_agrees_with_a_wheels_registry(shared, version):
    registry = json.loads(
        gzip.decompress((shared / f"registries/tf-{version}.json.gz").read_bytes())
    )
    defined = set(registry["ops"]) - IN_A_LIBRARY_OF_ITS_OWN - ONLY_IN_THE_GPU_WHEEL
    theirs = {
        registration(k["op"], k["device"], k["label"], k["constraints"])
        for k in registry["kernels"]
        if k["device"] in HOST and k["op"] in defined
    }
    ops, ours = in_history(release_of(version))
    assert ops == defined
    assert {op for op, *_ in ours ^ theirs} == OTHER_LIBRARIES.get(version, set())


def test_it_agrees_with_the_installed_tensorflow_on_every_attribute(tf):
    from tensorflow.python.framework import op_def_registry

    release = release_of(tf.__version__)
    for op in in_history(release)[0]:
        attrs = op_history(op).definition(release).attrs
        theirs = {
            a.name: (a.type, a.HasField("default_value")) for a in op_def_registry.get(op).attr
        }
        assert {name: (a.kind, a.optional) for name, a in attrs.items()} == theirs, op


@pytest.mark.parametrize(
    ("op", "releases"),
    [
        ("DisableCopyOnRead", "2.10 and later"),
        ("FusedBatchNormV3", "1.14 and later"),
        ("Const", "1.0 and later"),
        ("NormalizeUTF8", ""),
    ],
)
def test_when_an_op_came(op, releases):
    assert describe(op_history(op).defined) == releases


@given(st.sets(st.sampled_from(known_releases())))
def test_any_releases_survive_being_written_down(releases):
    read = read_spans(write_spans(releases, known_releases()))
    assert list(read) == [release for release in known_releases() if release in releases]


@pytest.mark.parametrize(
    ("version", "release"),
    [("2.10", "2.10"), ("2.1", "2.1"), ("v2.9.3", "2.9"), ("r1.15", "1.15"), ("2.9.0-rc1", "2.9")]
    + [(wrong, "") for wrong in ("2", "1.16", "2.99", "0.12", "2.9/x", "")],
)
def test_the_release_of_a_version(version, release):
    assert release_of(version) == release


@pytest.mark.parametrize(
    ("op", "package", "module"),
    [
        ("SentencepieceOp", "tensorflow-text", "tensorflow_text"),
        ("TFText>NotYetWritten", "tensorflow-text", "tensorflow_text"),
        ("IO>DecodeDICOMImage", "tensorflow-io", "tensorflow_io"),
        ("Addons>GatherTree", "tensorflow-addons", "tensorflow_addons"),
        (
            "SimpleMLCreateModelResource",
            "tensorflow-decision-forests",
            "tensorflow_decision_forests",
        ),
        (
            "TFRA>CuckooHashTableFind",
            "tensorflow-recommenders-addons",
            "tensorflow_recommenders_addons",
        ),
        ("HorovodAllreduce", "Horovod", "horovod.tensorflow"),
        ("GatherTree", "tf.contrib.seq2seq", "tensorflow.contrib.seq2seq"),
    ],
)
def test_the_package_of_an_add_on_op(op, package, module):
    add_on = add_ons_with(op)[0]
    assert (add_on.package, add_on.module) == (package, module)


def test_other_ops_have_no_package():
    assert add_ons_with("MatMul") == add_ons_with("Mine>Op") == add_ons_with("") == []
