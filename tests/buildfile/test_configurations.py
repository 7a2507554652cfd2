"""Each configuration that runs a session must cover the model by itself."""

import pytest

from tests.buildfile.workspace import BASE, DEFAULT, LITE, library, select

PAD = '["k:pad_op"]'
WHOLE = f'[{BASE}, "k:pad_op"]'
SETTINGS = """
config_setting(name = "big", define_values = {"size": "big"})
config_setting(name = "large", values = {"define": "size=big"})
config_setting(name = "phone", constraint_values = ["@platforms//os:android"])
selects.config_setting_group(name = "handheld", match_any = [":phone", "//tensorflow:ios"])
"""


@pytest.mark.parametrize(
    ("deps", "where"),
    [
        (f"[{BASE}] + {select(android=PAD, default=[])}", ["default"]),
        (f"[{BASE}] + {select(android=[], default=PAD)}", ["//tensorflow:android"]),
        (f"[{BASE}] + if_cuda([], {PAD})", ["if_cuda"]),
        (f"[{BASE}] + if_cuda(if_false = [], if_true = {PAD})", ["default"]),
        (f"[{BASE}] + if_ios(otherwise = {PAD}, a = [])", ["if_ios"]),
        (f"[{BASE}] + if_not_mobile({PAD})", ["if_mobile"]),
        (f"[{BASE}] + if_static({PAD})", ["default"]),
        (f"if_jetson({WHOLE}) + if_rpi([{BASE}])", ["if_rpi"]),
        (f"if_android({WHOLE}) + {select(ios=f'[{BASE}]', default=[])}", ["//tensorflow:ios"]),
        (f'[{BASE}] + selects.with_or({{(":a", ":b"): {PAD}, {DEFAULT}: []}})', ["default"]),
    ],
)
def test_the_configuration_that_lacks_a_kernel_is_named_and_mended(client, deps, where):
    (missing,) = client.build(library(deps)).check()["missing"]
    assert (missing["op"], missing["configurations"]) == ("Pad", where)
    client.patch()
    assert client.check()["found"] == []


@pytest.mark.parametrize(
    "deps",
    [
        f"[{BASE}] + if_android({PAD}) + if_not_android({PAD})",
        f"[{BASE}] + if_mobile({PAD}) + {select(android=[], ios=[], linux=PAD)}",
        f"[{BASE}] + {select(phone=PAD, default=[])} + if_not_android({PAD})",
        f"[{BASE}] + {select(big=PAD, default=[])} + {select(large=[], default=PAD)}",
        f"if_ios([{BASE}]) + {select(handheld=PAD, default=[])} + if_android([{BASE}])",
        f"if_android_arm64([{BASE}]) + if_android({PAD}) + if_android([])",
        f"[{BASE}] + if_oss({PAD}) + if_google([])",
        select(android=WHOLE, default='["c:lib"]'),
    ],
)
def test_conditions_are_related_across_selects(client, deps):
    found = client.build(SETTINGS, library(deps)).check()["found"]
    assert "Pad" not in found


def test_a_workspaces_own_helper_is_read_and_not_guessed_from_its_name(client):
    body = f'select({{"//tensorflow:android": rest, {DEFAULT}: first}})'
    client.write(
        "tools/defs.bzl", f'def if_android(first, rest = []):\n  "Doc."\n  return {body}\n'
    )
    client.build(
        'load("//tools:defs.bzl", "if_android")\n', library(f"[{BASE}] + if_android({PAD})")
    )
    assert client.check()["missing"][0]["configurations"] == ["//tensorflow:android"]


def test_a_dep_moves_out_of_an_arm_rather_than_come_twice(client):
    client.build(library(f"[{BASE}] + if_android({PAD})")).patch()
    assert '"k:pad_op"] + if_android([])' in client.text()
    assert client.text().count("pad_op") == 1


def test_a_kept_dep_stays_in_its_arm_and_the_others_get_a_select(client):
    client.build(library(f'[{BASE}] + if_android([\n"k:pad_op",  # keep\n])')).patch()
    assert f'select({{ "//tensorflow:android": [], {DEFAULT}: {PAD}, }})' in client.text()


def test_a_label_that_bazel_would_refuse_is_a_finding(client):
    assert client.build(library(f"{WHOLE} + if_ios({PAD})")).check()["found"] == ["repeated-label"]


@pytest.mark.parametrize("shared", ['"c:lib"', '"c:core_cpu"', '"c:direct_session"', '"k:no_op"'])
def test_a_tflite_arm_gets_no_kernels_whatever_it_is_called(client, shared):
    client.build(library(f"[{shared}] + " + select(tiny=f"[{LITE}]", default='["@acme//:rt"]')))
    client.patch()
    assert f"deps = [{shared}] + select({{':tiny': [{LITE}]," in client.text()
    assert client.check()["found"] == []


def test_an_arm_named_for_tflite_is_judged_if_it_has_a_session(client):
    client.build(library(select(tflite_too='["c:direct_session"]', default=WHOLE)))
    assert {m["configurations"][0] for m in client.check()["missing"]} == {":tflite_too"}


def test_a_select_in_another_package_is_repeated_to_spare_its_tflite_arm(client):
    backend = select(tiny=f"[{LITE}]", default=f"[{BASE}]")
    client.write("rt/BUILD", library(backend, "rt", "cc_library")).build(
        library('["//rt"]')
    ).patch()
    assert f'["//rt"] + select({{ "//rt:tiny": [], {DEFAULT}: {PAD}, }})' in client.text()


def test_a_configuration_with_neither_session_nor_kernels_is_left_alone(client):
    client.build(library('["c:lib"] + ' + select(stub='[":fake"]', default=f"[{BASE}]")))
    assert "left alone, since they link no session and no kernels: :stub" in client.patch()
    assert """deps = ["c:lib"] + select({':stub': [":fake"],""" in client.text()


def test_kernels_for_cuda_do_not_hide_the_build_without_it(client):
    client.build(library('["c:core_cpu", "@acme//:rt"] + if_cuda(["k:relu_op"])')).patch()
    assert 'if_cuda(["k:relu_op"])' in client.text()


def test_for_a_gpu_only_the_cuda_builds_are_judged(client):
    client.build(library(f'[{BASE}] + if_cuda(["c:all_kernels", "c:ops"])'))
    assert client.check("--device", "gpu")["found"] == []
    assert client.check()["found"] == ["Pad"]


def test_a_variable_in_two_arms_is_edited_for_both(client):
    fork = 'A = [\n"k:mine",  # Less\n]\n'
    arms = select(android='A + ["k:relu_op"]', default="A + []")
    client.model("Less", "Sqrt").build(fork, library(f"[{BASE}] + {arms}")).patch()
    assert client.check()["found"] == []


def test_past_the_limit_selects_are_left_open_and_nothing_passes_by_them(client):
    arms = (select(**{f"f{n}": f'["c:x{n}"]', "default": []}) for n in range(12))
    client.build(library(f"[{BASE}] + {' + '.join(arms)} + {select(last=PAD, default=[])}"))
    document = client.check()
    assert document["found"] == ["Pad"]
    assert "over 512 configurations" in " ".join(document["notes"])
