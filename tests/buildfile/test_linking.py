"""All that a rule links counts: other packages, sessions, and the mobile runtimes."""

import pytest

from tests.buildfile.workspace import BASE, library, select

NO_SESSION = '"c:core_cpu", "k:constant_op", "k:pad_op"'


@pytest.mark.parametrize(
    "other",
    [
        'cc_library(name = "ops", deps = ["k:pad_op"])',
        'cc_library(name = "ops", implementation_deps = ["k:pad_op"])',
        'alias(name = "ops", actual = "k:pad_op")',
        'P = "k:pad_op"\nalias(name = "ops", actual = P)',
        'alias(name = "ops", actual = ":b")\ncc_library(name = "b", deps = [":ops", "k:pad_op"])',
        'load(":l.bzl", "pads")\ncc_library(name = "ops", deps = pads())',
    ],
)
@pytest.mark.parametrize("label", ["//ops", "@//ops:ops", "@org_tensorflow//ops"])
def test_kernels_in_another_package_count(client, other, label):
    client.write("ops/BUILD.bazel", other).write("ops/BUILD", "")
    client.write("ops/l.bzl", 'def pads():\n    return ["k:pad_op"]\n')
    client.build(library(f'[{BASE}, "{label}"]'))
    assert client.check()["found"] == []
    assert "needs no change" in client.patch()


def test_an_alias_with_a_select_is_judged_arm_by_arm(client):
    actual = select(android='"k:pad_op"', default='"c:lib"')
    client.build(f'alias(name = "a", actual = {actual})\n', library(f'[{BASE}, ":a"]'))
    assert client.check()["missing"][0]["configurations"] == ["default"]


def test_another_repositorys_package_is_not_taken_for_ours(client):
    client.write("ops/BUILD", 'cc_library(name = "ops", deps = ["k:pad_op"])')
    assert client.build(library(f'[{BASE}, "@other//ops"]')).check()["found"] == ["Pad"]


@pytest.mark.parametrize("more", ["", ', "@com_google_absl//absl/strings"', ', ":plain"'])
def test_kernels_without_a_session_fail_the_check_until_the_patch_adds_one(client, more):
    client.build('cc_library(name = "plain")\n', library(f"[{NO_SESSION}{more}]"))
    assert client.check()["found"] == ["missing-session"]
    assert "no session" not in client.patch()
    assert "direct_session" in client.text()
    assert client.check()["found"] == []


def test_a_library_with_neither_kernels_nor_a_session_gets_both(client):
    client.build(library('["c:framework"]')).patch()
    assert "direct_session" in client.text()
    assert client.check()["found"] == []


@pytest.mark.parametrize(
    "rule",
    [
        'cc_library(name = "tf", srcs = ["lib/libtensorflow_cc.so.2"])\n',
        'cc_import(name = "tf", shared_library = "libtensorflow.so")\n',
    ],
)
def test_a_prebuilt_tensorflow_is_to_be_asked_itself(client, rule):
    client.build(rule, library('[":tf"]'))
    assert "--library" in client.patch(code=2)
    assert client.run("check").returncode == 2


@pytest.mark.parametrize(
    "more", ['["@acme//:runtime"]', '["//absent:x"]', '[":prebuilt"]', "runtime_deps()"]
)
def test_a_dep_that_cannot_be_read_may_hold_the_session(client, more):
    client.build('cc_import(name = "prebuilt")\n', library(f"[{NO_SESSION}] + {more}"))
    document = client.check()
    assert document["found"] == []
    assert "no session that can be seen" in " ".join(document["notes"])


def test_tensorflows_shared_library_needs_nothing_and_is_never_pruned(client):
    client.build(library('["//tensorflow:libtensorflow_cc.so"]'))
    assert "needs no change" in client.patch("--prune")


@pytest.mark.parametrize("more", ["", ', "@acme//:runtime"', ', "c:direct_session"'])
def test_pruning_puts_the_session_and_the_kernels_in_place_of_all_of_tensorflow(client, more):
    assert "needs no change" in client.build(library(f'["c:tensorflow"{more}]')).patch()
    client.patch("--prune")
    assert "c:tensorflow" not in client.text()
    assert client.text().count("c:direct_session") == client.text().count("k:pad_op") == 1
    assert client.check()["found"] == []


def test_a_kernel_target_that_holds_the_only_session_stays(client):
    mine = 'cc_library(name = "mine", srcs = ["tile_ops.cc"], deps = ["c:direct_session"])'
    client.write("tensorflow/core/kernels/BUILD", mine).build(library('["k:mine"]')).patch(
        "--prune"
    )
    assert "k:mine" in client.text()
    assert client.check()["found"] == []


def test_a_bare_mobile_runtime_gets_the_mobile_kernels_and_the_desktop_its_own(client):
    lite = '["c:portable_tensorflow_lib_lite"]'
    client.build(library(select(android=lite, default=f"[{BASE}]"))).patch("--prune")
    android, desktop = client.text().split("default")
    assert '["c:portable_tensorflow_lib", "c:portable_tensorflow_lib_lite"]' in android
    assert "k:pad_op" in desktop
    assert client.check()["found"] == []


def test_a_kernel_that_the_mobile_runtime_lacks_is_unresolved(client):
    client.model("NthElement").build(library('["c:portable_tensorflow_lib"]'))
    assert "does not compile tensorflow/core/kernels/nth_element_op.cc" in client.patch(code=1)
    assert 'deps = ["c:portable_tensorflow_lib"]' in client.text()
    assert client.check()["found"] == ["NthElement"]


@pytest.mark.parametrize(
    ("tf", "dtype", "bazelrc", "found"),
    [
        ("2.14", "DT_DOUBLE", "", []),
        ("1.15", "DT_FLOAT", "", []),
        ("1.15", "DT_INT64", "", ["Pad"]),
        ("1.15", "DT_INT64", "build --copt=-D__ANDROID_TYPES_FULL__", []),
        ("1.15", "DT_INT64", "common:android --copt -D__ANDROID_TYPES_FULL__", []),
        ("1.15", "DT_INT64", "test --copt=-D__ANDROID_TYPES_FULL__", ["Pad"]),
        ("1.15", "DT_DOUBLE", "build --copt=-D__ANDROID_TYPES_FULL__", ["Pad"]),
    ],
)
def test_the_dtypes_of_the_mobile_runtimes(client, tf, dtype, bazelrc, found):
    runtime = "portable" if tf == "2.14" else "android"
    client.model("Pad", dtype=dtype).write(".bazelrc", bazelrc)
    assert client.build(library(f'["c:{runtime}_tensorflow_lib"]')).check(tf=tf)["found"] == found
