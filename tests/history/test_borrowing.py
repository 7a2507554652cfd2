"""`--tf` with a release that has no index of its own."""

import pytest

from resolver import InputError, resolve
from resolver.index import bundled_versions
from resolver.index.history import known_releases, op_history
from resolver.index.history.borrowing import index_of_release
from resolver.model import read_needs
from resolver.plan.releases import shortfalls
from resolver.plan.selection import open_index, select_index
from tests.support import EXAMPLES, node, run, write_graph

X = node("x", "Placeholder", dtype="DT_FLOAT")


@pytest.mark.parametrize(
    ("asked", "nearest"),
    [("1.0", "1.14"), ("2.4", "2.5"), ("v2.9.1", "2.5"), ("2.15", "2.14"), ("2.22", "2.21")],
)
def test_labels_come_from_the_nearest_index(asked, nearest):
    assert open_index(asked).nearest.name == nearest


@pytest.mark.parametrize("name", ["1.16", "2.99", "3.0"])
def test_a_release_that_never_was_is_refused(name):
    with pytest.raises(InputError) as caught:
        open_index(name)
    assert f"from 1.0 to {known_releases()[-1]}" in caught.value.hint


@pytest.mark.parametrize(
    ("nodes", "last_without", "first_with"),
    [
        (node("n", "DisableCopyOnRead", "x"), "2.9", "2.10"),
        (
            node("n", "BatchMatMulV3", "x", Ta="DT_FLOAT", Tb="DT_FLOAT", Tout="DT_FLOAT"),
            "2.4",
            "2.6",
        ),
        (node("n", "LeakyRelu", "x", T="DT_FLOAT"), "1.12", "1.13"),
        (node("n", "Equal", "x", "x", T="DT_BFLOAT16"), "1.9", "1.10"),
    ],
)
def test_the_release_decides_what_resolves(tmp_path, nodes, last_without, first_with):
    model = write_graph(tmp_path / "g.pbtxt", X, nodes)
    (gap,) = resolve(model, tf=last_without).gaps
    assert f"TensorFlow {last_without}." in gap.message and " and later" in gap.advice
    plan = resolve(model, tf=first_with)
    assert plan.gaps == () and all(map(plan.index.target, plan.labels))


@pytest.mark.parametrize("release", ["1.8", "1.13", "2.1", "2.7", "2.12", "2.19"])
def test_a_plan_lacks_just_the_ops_and_kernels_that_the_wheel_lacks(release):
    needs = read_needs(EXAMPLES / "mfsc.pb")
    lacking = {gap.need.op for gap in shortfalls(needs, release)[0] if "attr" not in gap.message}
    unresolved = {gap.need.op for gap in resolve(EXAMPLES / "mfsc.pb", tf=release).gaps}
    # A source tree of TensorFlow 1 has this kernel in contrib, which the history leaves out.
    assert unresolved == lacking - {"BlockLSTM"}


def test_every_op_that_differs_is_named():
    notes = " ".join(select_index("2.19").notes)
    index = index_of_release("2.21")
    added = [op for op in index.op_names if op_history(op).defined[:1] in (("2.20",), ("2.21",))]
    assert added and [op for op in added if op not in notes] == []


def test_the_command_says_whose_labels_it_gives(tmp_path):
    model = write_graph(tmp_path / "g.pbtxt", X, node("n", "DisableCopyOnRead", "x"))
    result = run("ops-to-targets", model, "--tf", "2.11")
    assert (result.returncode, "the nearest bundled index, 2.14" in result.stderr) == (0, True)
    result = run("ops-to-targets", write_graph(model, X, node("n", "LeakyRelu")), "--tf", "1.12")
    assert (result.returncode, "not in 1.12: LeakyRelu." in result.stderr) == (1, True)


@pytest.mark.parametrize("version", sorted(set(bundled_versions()) - {"1.14", "2.21"}))
def test_an_index_that_is_at_its_release_has_the_wheels_ops(version):
    index = open_index(version)
    for op in index.op_names:
        if released := op_history(op).definition(version):
            assert set(index.op(op).attrs) == set(released.attrs), op
