"""Which rule is judged."""

import pytest

from tests.buildfile.workspace import BASE, LITE, library
from tests.in_process import run_here

SOME = f"[{BASE}]"
ALL = '["c:tensorflow"]'


@pytest.mark.parametrize(
    ("rules", "chosen"),
    [
        ([library("[]"), library(ALL, "tool"), library(ALL, "t", "cc_test")], "libspeech.so"),
        ([library(SOME, "jni", more="linkshared = 1,"), library(ALL, "p", "py_binary")], "jni"),
        ([library('["@zlib"]', "libkenlm.so"), library(SOME)], "libspeech.so"),
        ([library(f"[{LITE}]", "liblite.so"), library(SOME)], "libspeech.so"),
        ([library(SOME, "ops.so", "tf_custom_op_library"), library(SOME, "app")], "app"),
        ([library(SOME, "core", "cc_library"), library('[":core"]', "app")], "app"),
        (
            [library(SOME, "core", "cc_library"), *(library('[":core"]', n) for n in "ab")],
            "core",
        ),
        ([library(SOME, "libspeech.so", "our_macro")], "libspeech.so"),
    ],
)
def test_the_judged_rule_is_named(client, rules, chosen):
    assert client.build(*rules).check()["rule"] == chosen
    assert f"{chosen} in client/BUILD" in client.run("check").stdout
    assert chosen in client.patch()


@pytest.mark.parametrize(
    ("rules", "flags", "words"),
    [
        ([library(SOME), library(SOME, "libother.so")], (), "several rules"),
        ([library(SOME, "a"), library(ALL, "b")], (), "several rules"),
        ([library(ALL, "t", "cc_test")], (), "no C++ library or program, only t (cc_test)"),
        ([library(ALL, "j", "java_library")], (), "no C++ library"),
        ([library(SOME), library(ALL, "p", "py_test")], ("--rule", "p"), "not a C++ rule"),
        ([library(f'[{LITE}, "c:lib"]')], (), "links only TensorFlow Lite"),
        ([library('[":a"]'), library(f"[{LITE}]", "a", "cc_library")], (), "only TensorFlow Lite"),
    ],
)
def test_both_commands_refuse(client, rules, flags, words):
    assert words in client.build(*rules).patch(*flags, code=2)
    assert client.run("check", *flags).returncode == 2


def test_an_alias_stands_for_its_rule(client):
    client.build(library(SOME), 'alias(name = "speech", actual = ":libspeech.so")\n')
    assert client.check("--rule", "//client:speech")["rule"] == "libspeech.so"


def test_a_file_that_bazel_ignores_is_refused(client):
    client.build(library(ALL)).write("client/BUILD.bazel", library(SOME))
    assert "Give --build client/BUILD.bazel" in client.patch(code=2)


def test_flex_ops_need_the_delegate(client, shared):
    def check(deps):
        client.build(library(deps))
        model = shared / "models/tf214/softplus_flex.tflite"
        return run_here("check", model, "--build", client.root / "client", "--tf", "2.14")

    assert "without the Flex delegate" in check(f"[{LITE}]").stderr
    assert check(f'[{LITE}, "//tensorflow/lite/delegates/flex:delegate"]').returncode == 0
