"""The indexes against TensorFlow's registries and Bazel's own answers."""

import gzip
import json
import subprocess
import sys

import pytest

from benchmarks.conformance import HOST, WHEELS, compare, load_registry
from resolver import dtypes
from resolver.check.library import protos
from resolver.index.indexer import index_checkout
from resolver.plan.selection import open_index
from tests.support import ROOT


@pytest.mark.parametrize(("version", "devices"), [*((v, HOST) for v in WHEELS), ("2.3", ("GPU",))])
def test_bundled_indexes_match_the_wheels(shared, version, devices):
    registry = load_registry(shared / f"registries/tf-{WHEELS[version]}.json.gz")
    result = compare(open_index(version), registry["kernels"], devices)
    assert min(result.recall, result.precision) >= (0.998 if devices == HOST else 0.997)
    assert [each for each in (*result.missing, *result.extra) if each[0] == "unexplained"] == []


def test_the_conformance_report_is_current(shared):
    command = [sys.executable, "-m", "benchmarks.conformance", shared / "registries"]
    report = subprocess.check_output(command, cwd=ROOT, text=True)
    assert report == (ROOT / "docs/conformance.md").read_text()


def test_every_kernels_target_is_the_one_that_bazel_names(shared):
    owners = json.loads((shared / "registries/tf-2.14.1-owners.json").read_text())
    targets = {(k.source, k.target) for k in open_index("2.14").all_kernels() if k.source in owners}
    assert len(targets) > 500
    assert [(source, target) for source, target in targets if target not in owners[source]] == []


@pytest.fixture(scope="module")
def fresh(tf_tree, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RESOLVER_CACHE", str(tmp_path_factory.mktemp("cache")))
        return index_checkout(tf_tree, origin=open_index("2.14").release.origin)


@pytest.mark.slow
def test_the_real_tree_gives_the_bundled_index(fresh, tmp_path):
    fresh.save(tmp_path / "fresh")
    open_index("2.14").save(tmp_path / "bundled")
    made, bundled = (gzip.decompress((tmp_path / n).read_bytes()) for n in ("fresh", "bundled"))
    # The first line holds the sizes of the compressed sections, which depend on zlib's version.
    assert made.splitlines()[1:] == bundled.splitlines()[1:]
    assert (fresh.release, fresh.problems) == (
        open_index("2.14").release,
        open_index("2.14").problems,
    )


@pytest.mark.slow
def test_the_real_tree_matches_the_installed_wheels_kernels(fresh, tf):
    from tensorflow.python.framework import kernels

    registered = protos.read_kernels(kernels.get_all_registered_kernels().SerializeToString())
    result = compare(fresh, map(vars, registered), HOST)
    assert result.agreed > 9000
    assert min(result.recall, result.precision) >= 0.998


def test_op_definitions_match_the_installed_wheels(tf):
    from tensorflow.python.framework import op_def_registry

    index, compared = open_index("2.14"), 0
    for name in index.op_names:
        if (theirs := op_def_registry.get(name)) is None:
            continue
        ours = index.op(name)
        compared += 1
        assert {a.name: (a.type, a.HasField("default_value")) for a in theirs.attr} == {
            key: (attr.kind, attr.optional) for key, attr in ours.attrs.items()
        }, name
        assert (ours.stateful, len(ours.inputs)) == (theirs.is_stateful, len(theirs.input_arg)), (
            name
        )
        for attr in (attr for attr in theirs.attr if attr.type == "type"):
            default = attr.default_value.type
            allowed = {dtypes.from_number(number) for number in attr.allowed_values.list.type}
            assert set(ours.attrs[attr.name].allowed) == allowed, name
            assert ours.attrs[attr.name].default == (
                dtypes.from_number(default) if default else None
            )
    assert compared > 1600
