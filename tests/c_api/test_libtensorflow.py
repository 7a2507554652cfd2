"""`resolver build`, with real compilers. The tests share one cache, and one library."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from resolver.builder.toolchain.portability import glibc_needed
from resolver.host import elf
from tests.c_api.client import Request, outcomes
from tests.support import EXAMPLES, ROOT, node, run, write_graph

pytestmark = pytest.mark.slow

MODEL = EXAMPLES / "word_scores"
WORDS, SCORES = ("great", "unheard", "bad"), "great 2\nunheard 0\nbad -1\n"


def build(bench, out, *more, model=MODEL):
    result = run(
        "build", model, "--signature", "serving_default", "--out", out, *more, env=bench.environment
    )
    assert result.returncode == 0, result.stderr
    return result


@pytest.fixture(scope="module")
def dist(static_bench, tmp_path_factory):
    built = tmp_path_factory.mktemp("c_api") / "first place"
    result = build(static_bench, built)
    assert "word_scores: runs; 1 output is equal to Python TensorFlow 2.14.1's" in result.stdout
    printed = result.stderr + result.stdout
    assert len(printed.splitlines()) <= 25
    assert not re.search(r"--tf|BUILD|debug_name|\[\d+ / \d+\]", printed), printed
    return built.rename(built.with_name("dist"))


def compiled(source, dist, program):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(dist / "lib/pkgconfig")}
    query = ["pkg-config", "--cflags", "--libs", "tensorflow"]
    flags = subprocess.check_output(query, env=environment, text=True).split()
    subprocess.run(["cc", source, "-Wl,--no-as-needed", *flags, "-o", program], check=True)
    return program


def start(program, folder, *arguments):
    environment = {**os.environ, "LD_LIBRARY_PATH": str(folder)}
    return subprocess.run([program, *arguments], env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def score_words(dist):
    program = compiled(EXAMPLES / "score_words.c", dist, dist.with_name("score_words"))
    return lambda *arguments: start(program, dist / "lib", *arguments)


def test_the_c_example_gets_its_variables_and_its_table(score_words):
    result = score_words(MODEL, *WORDS)
    assert (result.returncode, result.stdout) == (0, SCORES), result.stderr


@pytest.mark.parametrize("way", ["inlining", "partial run"])
def test_a_signatures_kernels_serve_other_ways_to_run_it(way, dist, tf):
    config = tf.compat.v1.ConfigProto()
    config.graph_options.optimizer_options.do_function_inlining = way == "inlining"
    call = ({"serving_default_words": np.array(WORDS, bytes)}, ("StatefulPartitionedCall",))
    request = Request(
        str(MODEL), *call, config=config.SerializeToString(), is_partial=way == "partial run"
    )
    (outcome,) = outcomes(dist / "lib/libtensorflow.so.2", {"": request}).values()
    assert [each.tolist() for each in outcome.outputs] == [[2, 0, -1]], outcome.message


def test_the_example_gives_the_same_in_tensorflows_own_library(tf, tmp_path):
    wheel = os.path.dirname(tf.__file__)
    command = ["cc", "-fuse-ld=lld", EXAMPLES / "score_words.c", f"-I{wheel}/include", f"-L{wheel}"]
    libraries = ("-l:libtensorflow_cc.so.2", "-l:libtensorflow_framework.so.2")
    subprocess.run([*command, *libraries, "-o", tmp_path / "a"], check=True)
    assert start(tmp_path / "a", wheel, MODEL, *WORDS).stdout == SCORES


def test_it_lacks_what_the_model_cannot_reach(dist):
    library = dist / "lib/libtensorflow.so.2"
    assert "_RELATIVE" not in subprocess.check_output(["readelf", "-rW", library], text=True)
    telltales = {
        "RE2": b"invalid perl operator",
        "the names of std::function's classes": b"10__function6__funcI",
        "the whole demangler": b"covariant return thunk",
        "the facets for dates": b"8time_get",
        "the facets for money": b"9money_put",
        "the facets for wide numbers": b"7num_getIw",
    }
    content = library.read_bytes()
    assert [part for part, text in telltales.items() if text in content] == []


def test_it_exports_the_whole_api_and_nothing_else_and_needs_only_an_old_glibc(dist):
    library = dist / "lib/libtensorflow.so.2"
    exported = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True).split()[
        2::3
    ]
    assert [
        name for name in exported if not re.fullmatch(r"TFE?_\w+@@VERS_1\.0|VERS_1\.0", name)
    ] == []
    header = subprocess.check_output(
        ["cc", "-E", "-P", "-Iinclude", "include/tensorflow/c/c_api.h"], cwd=dist, text=True
    )
    declared = set(re.findall(r'visibility\("default"\)\)\)[^;(]*?(TF_\w+)\s*\(', header))
    assert len(declared) > 170
    assert declared <= {name.partition("@")[0] for name in exported}
    dynamic = subprocess.check_output(
        ["readelf", "--dynamic", "--version-info", library], text=True
    )
    assert "soname: [libtensorflow.so.2]" in dynamic
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", dynamic)) <= 17
    assert glibc_needed(library) <= (2, 17)
    assert "stdc++" not in dynamic
    # The compiler's own library has these too, but copies a byte at a time.
    imported = subprocess.check_output(["nm", "-D", "--undefined-only", library], text=True)
    assert {"memcpy", "memset", "strlen"} <= set(re.findall(r"(\w+)@GLIBC", imported))
    with elf.opened(dist / "lib/libtensorflow_framework.so") as framework:
        assert not framework.exported


def test_a_function_that_is_left_out_names_the_flag_that_brings_it_in(dist, tmp_path):
    (tmp_path / "a.c").write_text("""
        #include <stdio.h>
        #include "tensorflow/c/eager/c_api.h"
        int main(void) {
          TF_Status* status = TF_NewStatus();
          TFE_NewContext(NULL, status);
          printf("%d %s\\n", TF_GetCode(status) == TF_UNIMPLEMENTED, TF_Message(status));
          TF_NewServer("", 0, status);
          printf("%d %s\\n", TF_GetCode(status) == TF_UNIMPLEMENTED, TF_Message(status));
        }""")
    eager, server = start(
        compiled(tmp_path / "a.c", dist, tmp_path / "a"), dist / "lib"
    ).stdout.splitlines()
    assert re.match("1 TFE_NewContext is left out.*`resolver build --eager`", eager)
    assert re.match("1 TF_NewServer is left out.*No flag", server)


@pytest.mark.extended
def test_an_eager_library_runs_an_op_of_the_model(static_bench, tmp_path):
    graph = write_graph(
        tmp_path / "reshape.pbtxt",
        node("x", "Placeholder", dtype="DT_FLOAT", shape="shape { dim { size: 2 } }"),
        node("size", "Shape", "x", T="DT_FLOAT", out_type="DT_INT32"),
        node("y", "Reshape", "x", "size", T="DT_FLOAT", Tshape="DT_INT32"),
    )
    build(static_bench, dist := tmp_path / "dist", graph, "--fetch", "y", "--eager")
    (tmp_path / "a.c").write_text("""
        #include "tensorflow/c/eager/c_api.h"
        int main(void) {
          TF_Status* status = TF_NewStatus();
          TFE_Context* context = TFE_NewContext(TFE_NewContextOptions(), status);
          TF_Tensor* input = TF_AllocateTensor(TF_FLOAT, NULL, 0, sizeof(float));
          *(float*)TF_TensorData(input) = 42;
          TFE_Op* op = TFE_NewOp(context, "Identity", status);
          TFE_OpAddInput(op, TFE_NewTensorHandle(input, status), status);
          TFE_TensorHandle* output;
          TFE_Execute(op, &output, &(int){1}, status);
          return *(float*)TF_TensorData(TFE_TensorHandleResolve(output, status));
        }""")
    assert start(compiled(tmp_path / "a.c", dist, tmp_path / "a"), dist / "lib").returncode == 42

    # An asynchronous op that fails, since a scalar cannot have the shape [2].
    (tmp_path / "b.c").write_text("""
        #include "tensorflow/c/eager/c_api.h"
        /* Its own header, c_api_experimental.h, is not valid C. */
        void TFE_ContextAsyncWait(TFE_Context*, TF_Status*);
        int main(void) {
          TF_Status* status = TF_NewStatus();
          TFE_ContextOptions* options = TFE_NewContextOptions();
          TFE_ContextOptionsSetAsync(options, 1);
          TFE_Context* context = TFE_NewContext(options, status);
          TF_Tensor* number = TF_AllocateTensor(TF_FLOAT, NULL, 0, sizeof(float));
          TF_Tensor* two = TF_AllocateTensor(TF_INT32, &(int64_t){1}, 1, sizeof(int));
          *(int*)TF_TensorData(two) = 2;
          TFE_Op* op = TFE_NewOp(context, "Reshape", status);
          TFE_OpAddInput(op, TFE_NewTensorHandle(number, status), status);
          TFE_OpAddInput(op, TFE_NewTensorHandle(two, status), status);
          TFE_TensorHandle* output;
          TFE_Execute(op, &output, &(int){1}, status);
          if (TF_GetCode(status) != TF_OK) return 100;
          TFE_ContextAsyncWait(context, status);
          return TF_GetCode(status);
        }""")
    invalid_argument = 3
    waited = start(compiled(tmp_path / "b.c", dist, tmp_path / "b"), dist / "lib")
    assert waited.returncode == invalid_argument, waited.stderr


def test_another_model_is_refused_with_the_op_and_the_cure(dist, score_words, tf, tmp_path):
    module = tf.Module()
    module.offset = tf.Variable(1.0)
    module.run = tf.function(lambda: tf.math.erfc(module.offset), input_signature=[])
    tf.saved_model.save(module, str(tmp_path), signatures=module.run)
    refusal = score_words(tmp_path, "word")
    assert refusal.returncode == 1
    assert re.search(
        r"(?s)'Erfc'.*a reduced build.*resolver build MODEL\.\.\. --out DIR", refusal.stderr
    )
    asked = ("--signature", "serving_default", "--library", dist / "lib/libtensorflow.so")
    checked = run("check", tmp_path, *asked)
    assert (checked.returncode, "Erfc" in checked.stdout, "resolver build" in checked.stdout) == (
        1,
        True,
        True,
    )
    assert run("check", MODEL, *asked).returncode == 0


@pytest.mark.parametrize(
    ("file", "content", "said"),
    [
        ("saved_model.pb", None, "Could not find SavedModel"),
        ("saved_model.pb", (MODEL / "saved_model.pb").read_bytes()[:9000], "no whole MetaGraph"),
        (
            "saved_model.pb",
            (MODEL / "saved_model.pb").read_bytes().replace(b"\x05serve", b"\x05train"),
            "has { train }",
        ),
        ("assets/words.txt", None, "words.txt"),
        ("variables/variables.data-00000-of-00001", None, "variables.data"),
    ],
    ids=["no file", "cut short", "other tags", "no asset", "no weights"],
)
def test_a_damaged_model_is_an_error_that_names_the_damage(
    file, content, said, score_words, tmp_path
):
    model = shutil.copytree(MODEL, tmp_path / "model")
    (model / file).write_bytes(content) if content else (model / file).unlink()
    result = score_words(model, "good")
    assert (result.returncode, said in result.stderr) == (1, True), result.stderr


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_the_manifest_tells_all_and_another_folder_gets_the_same_bytes(
    dist, static_bench, tmp_path
):
    files = contents(dist)
    manifest = json.loads(files["manifest.json"])
    assert sorted([*manifest["files"], "manifest.json"]) == sorted(files)
    assert (
        manifest["library"]["sha256"] == hashlib.sha256(files["lib/libtensorflow.so"]).hexdigest()
    )
    (model,) = manifest["models"]
    assert model["sha256"] == {
        name: hashlib.sha256(data).hexdigest() for name, data in contents(MODEL).items()
    }
    assert manifest["ops"]["LookupTableFindV2"] == ["Tin=DT_STRING, Tout=DT_INT64"]
    (verified,) = manifest["verification"]["models"]
    assert (verified["outputs"], verified["runs"] > 1) == (1, True)
    assert manifest["verification"]["ran"]["LookupTableFindV2"] == ["Tin=DT_STRING, Tout=DT_INT64"]
    licensed = {name.split("/")[1] for name in files if name.startswith("licenses/")}
    assert {"tensorflow", "abseil", "protobuf", "libcxx"} <= licensed
    assert "libjpeg-turbo" not in licensed

    (stale := tmp_path / "out/licenses/gone/LICENSE").parent.mkdir(parents=True)
    stale.touch()
    (tmp_path / "theirs").touch()
    earlier = manifest | {"files": ["licenses/gone/LICENSE", "../theirs"]}
    (tmp_path / "out/manifest.json").write_text(json.dumps(earlier))
    build(
        static_bench,
        tmp_path / "out",
        "--offline",
        model=shutil.copytree(MODEL, tmp_path / MODEL.name),
    )
    assert contents(tmp_path / "out") == files
    assert (tmp_path / "theirs").exists()


def test_a_runner_of_the_users_own_runs_the_check(dist, static_bench, tmp_path):
    (board := tmp_path / "a board.sh").write_text(
        f'#!/bin/sh\nto="{tmp_path}/copy"\nrm -rf "$to" && cp -rL . "$to" && cd "$to" && "$1"\n'
    )
    board.chmod(0o755)
    assert ": runs; " in build(static_bench, tmp_path / "out", "--runner", f"'{board}'").stdout
    assert (tmp_path / "copy/model/assets/words.txt").is_file()


@pytest.mark.extended
@pytest.mark.parametrize("together", [[], ["--together"]], ids=["alone", "together"])
def test_the_zoo_gives_its_stored_outputs(together, static_bench, shared):
    command = [sys.executable, "-m", "benchmarks.zoo", "--data", shared / "zoo", *together]
    environment = {**os.environ, **static_bench.environment}
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert result.stdout.count("| pass |") == 29, result.stdout + result.stderr
    assert result.returncode == 0


def test_a_text_model_is_delivered_as_the_binary_copy_that_was_verified(
    score_words, static_bench, tf, tmp_path
):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    model = shutil.copytree(MODEL, tmp_path / "words")
    binary = model / "saved_model.pb"
    (model / "saved_model.pbtxt").write_text(str(SavedModel.FromString(binary.read_bytes())))
    binary.unlink()
    files = []
    for word in WORDS[:2]:
        np.savez(tmp_path / word, words=[word])
        files += ["--inputs", tmp_path / f"{word}.npz"]
    build(static_bench, out := tmp_path / "out", *files, model=model)
    assert score_words(out / "models/words", *WORDS).stdout == SCORES
    manifest = json.loads((out / "manifest.json").read_text())
    assert [each["path"] for each in manifest["converted"]] == ["models/words"]
    assert manifest["verification"]["models"][0]["runs"] == 2
