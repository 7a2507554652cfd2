"""Holding models against stock releases: `resolver requires`, and `check_release`."""

import pytest

from resolver import InputError, resolve
from resolver.check.library.stock import check_release
from resolver.index.history import known_releases
from resolver.model import read_needs
from resolver.plan.releases import support
from tests.support import EXAMPLES, function, node, run, run_json, write_graph

X = node("x", "Placeholder", dtype="DT_FLOAT")
NEW_OP = node("n", "DisableCopyOnRead", "x")


def conv(**attrs):
    return node("c", "Conv2D", "x", "x", T="DT_FLOAT", padding='s: "SAME"', **attrs)


def matmul(**attrs):
    return node("m", "MatMul", "x", "x", T="DT_FLOAT", **attrs)


def lookup(**attrs):
    return node("g", "GatherNd", "x", "x", Tparams="DT_FLOAT", Tindices="DT_INT32", **attrs)


@pytest.fixture
def needs_of(tmp_path):
    return lambda *nodes, **how: read_needs(write_graph(tmp_path / "g.pbtxt", X, *nodes), **how)


@pytest.mark.parametrize(
    ("nodes", "release", "because"),
    [
        (matmul(), "1.0", []),
        (NEW_OP, "2.10", ["the op DisableCopyOnRead"]),
        (conv(explicit_paddings="list {}"), "1.14", ["the attribute explicit_paddings of Conv2D"]),
        (node("a", "Abs", "x", T="DT_INT8"), "1.15", ["a CPU kernel of Abs for T=DT_INT8"]),
        # From 2.5 on, an unknown attribute is ignored. That is right only for its default value.
        (
            lookup(bad_indices_policy='s: ""'),
            "2.5",
            ["the attribute bad_indices_policy of GatherNd"],
        ),
        (
            lookup(bad_indices_policy='s: "IGNORE"'),
            "2.17",
            ["the attribute bad_indices_policy of GatherNd"],
        ),
        (matmul(grad_a="b: true"), "2.5", ["the attribute grad_a of MatMul"]),
        (function("unused", NEW_OP), "1.0", []),
    ],
)
def test_the_oldest_release(needs_of, nodes, release, because):
    found = support(needs_of(nodes))
    assert (found.releases[0], list(map(str, found.because)), found.gaps) == (release, because, ())


@pytest.mark.parametrize(
    ("nodes", "kind", "words"),
    [
        (node("n", "CaseFoldUTF8", "x"), "missing-op-def", "tensorflow-text"),
        (node("n", "PyFunc", "x"), "python-only", "Python"),
        (node("n", "CudnnRNN", "x", T="DT_FLOAT"), "device-mismatch", "GPU"),
        (node("n", "Cholesky", "x", T="DT_INT32"), "type-mismatch", "DT_FLOAT"),
        (matmul(novel="b: true"), "version-skew", "novel"),
    ],
)
def test_what_no_release_runs(needs_of, nodes, kind, words):
    needs = needs_of(nodes)
    (gap,) = support(needs).gaps
    assert (gap.kind, words in gap.message + gap.advice) == (kind, True)
    assert [missing.kind for missing in check_release(needs, "2.14").missing] == [kind]


def test_on_a_gpu_only_ops_and_attributes_count(needs_of):
    found = support(needs_of(node("n", "CudnnRNN", "x", T="DT_FLOAT"), device="gpu"))
    assert (found.releases[0], found.gaps, "no GPU kernels" in found.notes[0]) == ("1.8", (), True)


def test_the_gate_names_the_release_that_would_do(needs_of):
    (missing,) = check_release(needs_of(NEW_OP), "2.9.3").missing
    assert (missing.need.op, missing.kind, missing.targets) == (
        "DisableCopyOnRead",
        "version-skew",
        (),
    )
    assert "2.10 and later" in missing.message
    passed = check_release(needs_of(matmul(grad_a="b: false")), "2.9")
    assert (passed.missing, "MatMul.grad_a" in passed.notes[0]) == ((), True)
    with pytest.raises(InputError, match=r"2\.99: not a release"):
        check_release(needs_of(), "2.99")


def test_the_gate_passes_just_the_releases_that_are_listed():
    needs = read_needs(EXAMPLES / "mfsc.pb")
    passed = tuple(each for each in known_releases() if not check_release(needs, each).missing)
    assert passed == support(needs).releases != ()


def test_no_public_model_requires_more_than_the_release_that_wrote_and_ran_it(shared):
    for folder in sorted(path for path in (shared / "zoo").iterdir() if path.is_dir()):
        model = min(
            path for path in folder.rglob("*.pb") if "model" in path.name or "frozen" in path.name
        )
        found = support(read_needs(model))
        assert ("2.14" in found.releases, found.gaps) == (True, ()), folder.name


def test_ops_to_targets_names_an_add_on_and_how_to_load_it(tmp_path):
    model = write_graph(tmp_path / "g.pbtxt", X, node("n", "NormalizeUTF8", "x"))
    (gap,) = resolve(model, tf="2.14").gaps
    wanted = ["tensorflow-text", "import tensorflow_text", "TF_LoadLibrary", "Serving"]
    assert [each for each in wanted if each not in gap.advice] == []


def test_the_command(tmp_path):
    model = write_graph(tmp_path / "g.pbtxt", X, NEW_OP)
    code, document = run_json("requires", model, EXAMPLES / "mfsc.pb")
    reasons = [(each["op"], each["since"]) for each in document["because"]]
    assert (code, document["release"], reasons) == (0, "2.10", [("DisableCopyOnRead", "2.10")])
    assert run("requires", model).stdout.startswith("TensorFlow 2.10 and later\n")
    code, document = run_json("requires", write_graph(model, X, node("n", "Mine")))
    assert (code, document["release"], document["unresolved"][0]["op"]) == (1, None, "Mine")
