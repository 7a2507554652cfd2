"""The whole story, with real Bazel and real kernels. The tests share one cache."""

import codecs
import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

import resolver
from resolver.host.folders import synchronize
from resolver.rebuild import Options, rebuild
from tests.rebuild.bench import Bench, copy_client, create_model, snapshot
from tests.support import EXAMPLES, ROOT, run, unavailable

pytestmark = pytest.mark.slow

MFCC = [EXAMPLES / "mfcc.pb", EXAMPLES / "mfcc.pbmm"]
MFSC = [EXAMPLES / "mfsc.pb", EXAMPLES / "mfsc.pbmm"]


def errors_against_tensorflow(library, models):
    script = Path(__file__).with_name("compare_speech.py")
    environment = {**os.environ, "TF_ENABLE_ONEDNN_OPTS": "0"}
    command = [sys.executable, script, library, models[0], *models]
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stderr
    return [float(line) for line in result.stdout.split()]


@pytest.mark.parametrize("graphs", ["examples", pytest.param("v0.9.3", marks=pytest.mark.extended)])
def test_the_mfcc_library_refuses_mfsc_until_it_is_rebuilt(graphs, bench, tmp_path, request):
    mfcc, mfsc = MFCC, MFSC
    if graphs != "examples":
        data = request.getfixturevalue("shared") / "deepspeech"
        mfcc, mfsc = (sorted((data / f"{graphs}-{x}").glob("*.pb*")) for x in ("mfcc", "mfsc"))
    build, out = copy_client(tmp_path / "my project"), tmp_path / "out put"
    library = out / "libdeepspeech.so"

    first = bench.rebuild(mfcc, build, "--out", out)
    assert first.returncode == 0, first.stderr
    loaded = create_model(library, mfcc[1])
    assert (loaded.returncode, loaded.stderr.count("unknown op")) == (0, 0), loaded.stderr
    for model in mfsc:
        refusal = create_model(library, model)
        assert refusal.returncode == 1
        assert "not registered" in refusal.stderr or "No OpKernel" in refusal.stderr

    assert run("check", *mfsc, "--library", library, "--tf", "2.14").returncode == 1

    before = build.read_bytes()
    second = bench.rebuild(mfsc[:1], build, "--out", out)
    assert second.returncode == 0, second.stderr
    assert ": runs; " in second.stdout
    for checked in (("--build", build), ("--library", library)):
        assert run("check", *mfsc, *checked, "--tf", "2.14").returncode == 0

    moved = out.rename(tmp_path / "elsewhere")
    errors = errors_against_tensorflow(moved / "libdeepspeech.so", mfsc)
    assert len(errors) == 2
    assert max(errors) < 1e-5

    after = build.read_bytes()
    build.write_bytes(before)
    subprocess.run(["git", "apply", moved / "BUILD.patch"], cwd=build.parents[1], check=True)
    assert build.read_bytes() == after


def test_a_second_run_does_no_work_and_a_crlf_file_keeps_its_form(bench, tmp_path):
    build = copy_client(tmp_path)
    build.write_bytes(codecs.BOM_UTF8 + build.read_bytes().replace(b"\n", b"\r\n"))
    linked = tmp_path / "linked" / "native_client"
    linked.parent.mkdir()
    linked.symlink_to(build.parent)
    assert bench.rebuild(MFSC, linked / "BUILD").returncode == 0
    patched = build.read_bytes()
    assert patched.startswith(codecs.BOM_UTF8)
    assert patched.count(b"\n") == patched.count(b"\r\n")

    again = bench.rebuild(MFSC, linked / "BUILD", "--verbose")
    assert "Bazel's actions: none were needed." in again.stdout
    assert "Patched" not in again.stdout
    assert build.read_bytes() == patched


def test_two_runs_at_once_each_get_their_own_library(bench, tmp_path):
    runs = {}
    for name, models in (("mfcc", MFCC), ("mfsc", MFSC)):
        arguments = bench.arguments(models, copy_client(tmp_path / name), "--out", tmp_path / name)
        runs[name] = start(bench, arguments)
    for process in runs.values():
        messages = process.communicate()[1]
        assert process.returncode == 0, messages
    statuses = [create_model(tmp_path / x / "libdeepspeech.so", MFSC[0]).returncode for x in runs]
    assert statuses == [1, 0]


def test_a_client_with_no_way_to_run_models_is_verified_all_the_same(bench, tmp_path):
    build = copy_client(tmp_path)
    (build.parent / "deepspeech.cc").write_text("int unrelated;\n")
    result = bench.rebuild(MFSC, build)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count(": runs; 4 outputs") == 2


def test_a_build_file_builds_as_it_stands_whatever_it_loads(bench, tmp_path):
    build = copy_client(tmp_path)
    (tmp_path / "common").mkdir()
    (tmp_path / "common/BUILD").write_text(
        'load("@rules_cc//cc:defs.bzl", "cc_library")\n'
        'cc_library(name = "common", srcs = ["a.cc"], visibility = ["//visibility:public"],\n'
        '    local_defines = ["ANSWER=42"], deps = ["@com_google_absl//absl/strings"])'
    )
    (tmp_path / "common/a.cc").write_text(
        '#include "absl/strings/ascii.h"\nextern "C" int Answer() { return ANSWER; }'
    )
    (tmp_path / "common/defs.bzl").write_text(
        'load("//tensorflow:tensorflow.bzl", "if_android", "if_not_windows")\n'
        'def flags(): return if_not_windows(["-lm"]) + if_android(["-llog"])'
    )
    head = """
load("@build_bazel_rules_apple//apple:ios.bzl", framework = "ios_static_framework")
load("@bazel_skylib//lib:selects.bzl", "selects")
load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("//common:defs.bzl", "flags")
framework(name = "ios", deps = [":deepspeech_bundle"])
cc_binary(name = "tool", srcs = ["absent.cc"], deps = ["@boost//:program_options"])
"""
    tail = """
selects.config_setting_group(
    name = "desktop", match_any = ["//tensorflow:macos", "//tensorflow:linux_x86_64"]
)
selects.config_setting_group(name = "nowhere", match_all = [":desktop", "//tensorflow:android"])
cc_binary(
    name = "other.so",
    linkshared = True,
    linkopts = flags() + selects.with_or({
        ("//tensorflow:ios", ":nowhere"): ["-bundle"],
        ":desktop": [],
    }),
    deps = [":deepspeech_bundle", "//common", "//tensorflow/" + "cc:ops"],
)
"""
    build.write_text(
        build.read_text().replace("\nconfig_setting(", head + "config_setting(") + tail
    )
    more = ("--target", "other.so", "--rule", "deepspeech_bundle", "--out", tmp_path)
    result = bench.rebuild(MFSC, build, *more)
    assert result.returncode == 0, result.stderr
    assert re.search(r"ios_static_framework cannot be evaluated.*client/BUILD:\d+", result.stderr)
    script = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).Answer())"
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "other.so"]).returncode == 42


def test_a_shared_library_of_the_users_own_macros_tools_and_status_builds(bench, tmp_path):
    build = copy_client(tmp_path)
    synchronize(
        tmp_path / "extras",
        {
            "BUILD": 'load(":defs.bzl", "stamped")\nstamped("answer")',
            "defs.bzl": """
def stamped(name):
    native.sh_binary(name = "write", srcs = ["write.sh"])
    native.genrule(name = "number", outs = ["number.c"], tools = [":write"], stamp = 1,
                   cmd = "$(location :write) >$@")
    native.cc_library(name = name, srcs = ["number.c"], hdrs = ["include/a/answer.h"],
                      strip_include_prefix = "include", visibility = ["//visibility:public"])
""",
            "include/a/answer.h": "int Answer(void);",
            "write.sh": """echo '#include "a/answer.h"'
echo "int Answer(void) { return $(grep NUMBER bazel-out/stable-status.txt | cut -d' ' -f2); }"
""",
        },
    )
    (build.parent / "print_status.sh").write_text(
        'set -e\ntag=$(false)\necho "STABLE_TAG $tag"\necho "STABLE_NUMBER 42"\n'
    )
    rule = """cc_shared_library(
    name = "speech", shared_lib_name = "libother.so.1",
    deps = [":deepspeech_bundle", "//extras:answer"]
)"""
    build.write_text(re.sub(r"(?s)\ntf_cc_shared_object\(.*", "\n" + rule, build.read_text()))
    result = bench.rebuild(MFSC, build, "--out", tmp_path / "out")
    assert result.returncode == 0, result.stderr
    assert "these are empty: STABLE_TAG" in result.stderr
    script = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).Answer())"
    assert (
        subprocess.run([sys.executable, "-c", script, tmp_path / "out/libother.so.1"]).returncode
        == 42
    )


def test_a_macro_that_the_library_needs_is_named_with_its_line(bench, tmp_path):
    build = copy_client(tmp_path)
    head = 'load("@other//:defs.bzl", make = "fancy_library")\n'
    text = build.read_text().replace('[":deepspeech_bundle"]', '[":deepspeech_bundle", ":fancy"]')
    build.write_text(head + text + 'make(name = "fancy")\n')
    result = bench.rebuild([EXAMPLES / "mfcc.pb"], build)
    line = len(build.read_text().splitlines())
    assert result.returncode == 3, result.stderr
    assert re.search(
        rf"error: .*BUILD:{line}: the library needs a target of fancy_library", result.stderr
    )


def test_a_client_of_an_older_release_gets_a_newer_core_and_a_hint_that_works(bench, tmp_path):
    build = copy_client(tmp_path)
    build.write_text(build.read_text().replace("kernels:rnn_ops", "kernels:forks_rnn_ops"))
    (source := build.parent / "deepspeech.cc").write_text(
        '#include "tensorflow/core/framework/tensor.h"\n'
        "std::string Alphabet(const tensorflow::Tensor& tensor) {\n"
        "  return tensor.scalar<std::string>()();\n}\n"
    )
    result = bench.rebuild(MFSC[:1], build, "--tf", "2.3")
    assert result.returncode == 3, result.stderr
    assert (
        f"{source}:3: TensorFlow 2.14.1 rejects `return tensor.scalar<std::string>" in result.stderr
    )
    lines = source.read_text().splitlines()
    lines[2] = re.search(r"change that line to `(.*?)`", result.stderr)[1]
    source.write_text("\n".join(lines))
    result = bench.rebuild(MFSC[:1], build, "--tf", "2.3")
    assert result.returncode == 0, result.stderr
    assert "Its core is TensorFlow 2.14.1" in result.stdout
    assert run("check", MFSC[0], "--build", build, "--tf", "2.3").returncode == 0


@pytest.mark.extended
def test_a_killed_compiler_leaves_nothing_that_changes_the_next_run(bench, tmp_path):
    build = copy_client(tmp_path)
    assert bench.rebuild(MFSC, build, "--out", tmp_path / "before").returncode == 0
    flags = ["--per_file_copt=cwise_op_log@-DANOTHER_COMPILATION"]
    with start(bench, bench.arguments(MFSC, build, flags=flags)) as process:
        while process.poll() is None and not bench.kill_compiler("cwise_op_log"):
            time.sleep(0.05)
        messages = process.stderr.read()
    assert (process.returncode, "compiler was killed" in messages) == (3, True), messages
    again = bench.rebuild(MFSC, build, "--out", tmp_path / "after", flags=flags)
    assert again.returncode == 0, again.stderr
    libraries = [
        (tmp_path / name / "libdeepspeech.so").read_bytes() for name in ("before", "after")
    ]
    assert libraries[0] == libraries[1]


def test_a_model_that_nothing_made_up_can_run_is_reported_until_it_gets_inputs(bench, tmp_path):
    script = """if True:
        import sys, numpy, tensorflow as tf
        with tf.Graph().as_default() as graph:
            shape = tf.compat.v1.placeholder_with_default([7, 11], [2])
            tf.reshape(tf.compat.v1.placeholder(tf.float32, [None], "x"), shape, "y")
        tf.io.write_graph(graph, sys.argv[1], "odd.pbtxt")
        numpy.savez(sys.argv[1] + "/inputs.npz", x=numpy.arange(77, dtype="f"))
    """
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, capture_output=True)
    models, build = [*MFSC, tmp_path / "odd.pbtxt"], copy_client(tmp_path)
    result = bench.rebuild(models, build)
    assert result.returncode == 1, result.stderr
    assert re.search(r"(?s)odd.pbtxt: it cannot be run and compared: .*77.*--inputs", result.stderr)
    result = bench.rebuild(models, build, "--no-verify")
    assert (result.returncode, "NOT VERIFIED" in result.stdout) == (0, True), result.stderr
    result = bench.rebuild(models, build, "--inputs", tmp_path / "inputs.npz")
    assert "odd.pbtxt: runs; 1 output is equal to" in result.stdout


def test_a_second_workspace_compiles_nothing_that_the_http_cache_has(bench, http_cache, tmp_path):
    if not bench.flags:
        unavailable("this needs nginx, and no RESOLVER_TEST_CACHE")
    assert bench.rebuild(MFSC, copy_client(tmp_path / "one")).returncode == 0
    earlier = len(http_cache.requests())
    # Nothing may depend on where the source is, either.
    (tmp_path / "tree").symlink_to(bench.tree)
    other = Bench(tmp_path / "cache", tmp_path / "tree", bench.bazel, bench.flags, bench.options)
    try:
        result = other.rebuild(MFSC, copy_client(tmp_path / "two"))
    finally:
        other.remove()
    assert result.returncode == 0, result.stderr
    requests = http_cache.requests()[earlier:]
    hits = [uri for method, status, uri in requests if status == "200" and "/ac/" in uri]
    assert len(hits) > 50
    # Bazel uploads whatever it had to make itself. That may be links, but no compilation.
    uploads = [uri for method, _, uri in requests if method == "PUT" and "/ac/" in uri]
    assert [name for name in map(http_cache.output, uploads) if not name.endswith(".so")] == []


def test_a_library_over_budget_is_reported_on_and_not_delivered(bench, tmp_path):
    build, page = copy_client(tmp_path / "project"), tmp_path / "size.html"
    before = snapshot(build.parents[1])
    more = ("--out", build.parent / "out", "--report", page, "--max-size", "100kB")
    result = bench.rebuild(MFSC, build, *more)
    assert (result.returncode, "over the budget of 100,000" in result.stderr) == (1, True)
    assert "cwise_op_log.cc" in page.read_text()
    assert snapshot(build.parents[1]) == before


def test_a_library_that_creates_a_session_and_cannot_run_it_is_a_failure(
    bench, tmp_path, monkeypatch
):
    """Grappler fuses MatMul with BiasAdd. Here the fused op is defined, and has no kernel."""
    monkeypatch.setenv("RESOLVER_CACHE", str(bench.cache))
    plan = resolver.resolve(MFSC[0], tf="2.14")
    provisions = [
        replace(p, kernel=None) if p.need.op == "_FusedMatMul" else p for p in plan.provisions
    ]
    build = copy_client(tmp_path)
    before = snapshot(tmp_path)
    options = Options(runtime="wheel", source=bench.tree, bazel=bench.bazel, out=tmp_path / "out")
    with pytest.raises(resolver.FindingError, match=r"(?s)creates a session.*_FusedMatMul"):
        rebuild(replace(plan, provisions=tuple(provisions)), build, options)
    assert snapshot(tmp_path) == before
    assert bench.is_quiet()


def test_a_compile_error_is_shown_and_nothing_is_left_changed_or_running(bench, tmp_path):
    build = copy_client(tmp_path)
    (build.parent / "deepspeech.cc").write_text("int broken() { return undeclared; }\n")
    before = snapshot(tmp_path)
    result = bench.rebuild(MFSC, build, "--out", tmp_path / "out")
    assert result.returncode == 3
    assert re.search(r"^error: .*native_client/deepspeech.cc:1:.*undeclared", result.stderr, re.M)
    log = Path(re.search(r"The whole log is (.*)", result.stderr)[1])
    assert "undeclared" in log.read_text()
    assert snapshot(tmp_path) == before
    assert bench.is_quiet()


@pytest.mark.parametrize(
    ("moment", "number"), [("Starting local Bazel", signal.SIGINT), ("] Compiling", signal.SIGTERM)]
)
def test_an_interrupted_run_leaves_nothing_changed_or_running(moment, number, bench, tmp_path):
    bench.stop()
    build = copy_client(tmp_path)
    os.mkfifo(tmp_path / "never")
    (build.parent / "deepspeech.cc").write_text(f'#include "{tmp_path}/never"\n')
    before = snapshot(tmp_path)
    with start(
        bench, bench.arguments(MFSC, build, "--out", tmp_path / "out", "--verbose")
    ) as process:
        assert any(moment in line for line in process.stderr)
        process.send_signal(number)
        assert "Interrupted" in process.stderr.read()
    assert process.returncode == 128 + number
    assert snapshot(tmp_path) == before
    assert bench.is_quiet()


def start(bench, arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "resolver", *arguments],
        env={**os.environ, **bench.environment, "PYTHONPATH": str(ROOT)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
