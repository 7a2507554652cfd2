"""The archive, pkg-config and CMake, with this machine's own compilers and linkers."""

import json
import os
import re
import subprocess

import pytest

from resolver.host import elf
from tests.support import EXAMPLES, run

pytestmark = pytest.mark.slow

SOURCE, MODEL = EXAMPLES / "score_words.c", EXAMPLES / "word_scores"
SCORES = "great 2\nunheard 0\nbad -1\n"


def output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def flags(dist, *query):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(dist / "lib/pkgconfig")}
    return output("pkg-config", "--cflags", "--libs", *query, env=environment).split()


def needs_tensorflow(program):
    with elf.opened(program) as file:
        return "libtensorflow.so.2" in file.needed


@pytest.mark.parametrize("way", ["-fuse-ld=bfd", "-fuse-ld=gold", "-fuse-ld=lld", "-no-pie"])
def test_a_c_program_links_it_and_is_hardly_larger_than_the_library(project, way, tmp_path):
    program, dist = tmp_path / "program", project.dist
    output(
        "cc",
        way,
        "-Wl,--fatal-warnings",
        "-s",
        SOURCE,
        *flags(dist, "tensorflow-static"),
        "-o",
        program,
    )
    assert output(program, MODEL, "great", "unheard", "bad") == SCORES
    assert not needs_tensorflow(program)
    assert program.stat().st_size <= 1.1 * (dist / "lib/libtensorflow.so.2").stat().st_size
    assert re.search(r"GNU_STACK.* RW ", output("readelf", "-lW", program))


def test_a_fully_static_program_links_with_the_flags_of_the_official_name(project, tmp_path):
    linking = flags(project.dist, "--static", "tensorflow")
    output("cc", "-static", SOURCE, *linking, "-o", tmp_path / "program")
    assert output(tmp_path / "program", MODEL, "great", "unheard", "bad") == SCORES


def test_it_defines_the_c_api_and_no_other_name_and_needs_no_cxx(project):
    def names(*arguments):
        return set(re.findall(r" [A-Za-z] ([^@\s]+)", output("nm", *arguments, cwd=project.dist)))

    exported = names("-D", "--defined-only", "lib/libtensorflow.so.2") - {"VERS_1.0"}
    assert names("-g", "--defined-only", "lib/libtensorflow.a") == exported
    assert [name for name in names("-u", "lib/libtensorflow.a") if re.match("_Z|_Unw", name)] == []


def test_a_cxx_program_has_its_own_protobuf_and_uses_tensorflow_before_main(project, tmp_path):
    (tmp_path / "main.cc").write_text("""
        #include <google/protobuf/wrappers.pb.h>
        #include <iostream>
        #include <stdexcept>
        #include "tensorflow/c/c_api.h"

        const bool has_ops = TF_GetAllOpList()->length > 100;
        extern "C" int score_words(int, char**);

        int main(int count, char** arguments) {
          google::protobuf::StringValue message;
          message.set_value("own");
          try {
            throw std::runtime_error(message.ShortDebugString());
          } catch (const std::exception& error) {
            std::cout << has_ops << error.what() << std::endl;
          }
          return score_words(count, arguments);
        }""")
    linking = flags(project.dist, "tensorflow-static")
    output("cc", "-c", "-Dmain=score_words", SOURCE, linking[0], cwd=tmp_path)
    output("c++", "main.cc", "score_words.o", *linking, "-l:libprotobuf.a", cwd=tmp_path)
    assert output(tmp_path / "a.out", MODEL, "great") == '1value: "own"\ngreat 2\n'


def test_cmake_links_both_kinds_and_takes_a_tensors_name_from_the_manifest(project, tmp_path):
    (tmp_path / "main.c").write_text(SOURCE.read_text().replace('"serving_default_words"', "NODE"))
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.19)
        project(scores C)
        find_package(tensorflow 2.99 QUIET)
        if(tensorflow_FOUND)
          message(FATAL_ERROR "a later version was found")
        endif()
        find_package(tensorflow 2.14 REQUIRED)
        find_package(tensorflow REQUIRED)
        file(READ "${tensorflow_MANIFEST}" manifest)
        string(JSON tensor GET "${manifest}" models 0 tensors serving_default inputs words name)
        string(REGEX REPLACE ":.*" "" node "${tensor}")
        foreach(kind tensorflow static)
          add_executable(${kind} main.c)
          target_compile_definitions(${kind} PRIVATE NODE="${node}")
          target_link_libraries(${kind} tensorflow::${kind})
        endforeach()""")
    for prefers_static in (False, True):
        choice = f"-Dtensorflow_USE_STATIC_LIBS={prefers_static}"
        output("cmake", "-Bb", f"-DCMAKE_PREFIX_PATH={project.dist}", choice, cwd=tmp_path)
        output("cmake", "--build", "b", cwd=tmp_path)
        for kind, is_shared in (("tensorflow", not prefers_static), ("static", False)):
            assert output(tmp_path / "b" / kind, MODEL, "great", "unheard", "bad") == SCORES
            assert needs_tensorflow(tmp_path / "b" / kind) == is_shared


def test_the_manifest_and_the_summary_give_the_tensors_that_tensorflow_gives(project, tf):
    manifest = json.loads((project.dist / "manifest.json").read_text())
    scores, memory, echo, keras = manifest["models"]
    for model, folder in ((scores, MODEL), (memory, project.folder / "memory")):
        with tf.compat.v1.Session(graph=tf.Graph()) as session:
            loaded = tf.compat.v1.saved_model.load(session, ["serve"], str(folder)).signature_def
        for name, signature in model["tensors"].items():
            for role in ("inputs", "outputs"):
                assert signature[role] == {
                    key: {
                        "name": info.name,
                        "dtype": f"DT_{tf.as_dtype(info.dtype).name.removesuffix('32').upper()}",
                        "shape": [each.size for each in info.tensor_shape.dim],
                        "has_default": False,
                    }
                    for key, info in getattr(loaded[name], role).items()
                }
    assert (list(memory["tensors"]), echo["setup"]) == (["recall", "remember"], ["init"])
    assert echo["tensors"]["graph"]["outputs"]["same/pairs"]["shape"] == [-1, 2]
    assert echo["tensors"]["graph"]["inputs"]["int8"]["shape"] is None
    assert "input  words = serving_default_words:0, string [?]" in project.summary
    assert (keras["name"], manifest["exported"][0]["from"]["name"]) == ("lambda", "lambda.h5")
    assert (project.dist / manifest["exported"][0]["path"] / "saved_model.pb").is_file()
    assert manifest["ops"]["Erfc"] == []
    # Only the first model has inputs of its own. The second has an input of the same name.
    assert [each["runs"] for each in manifest["verification"]["models"][:2]] == [2, 6]
    assert all(manifest["forms"][form]["verification"] for form in ("static", "wheel"))


def test_a_flag_overrides_the_file_and_fewer_forms_replace_more(project, static_bench, tmp_path):
    output("cp", "-a", project.dist, out := tmp_path / "out")
    (out / "lib/libmine.so").write_text("mine")
    arguments = ("build", "--as", "static", "--out", out, "--no-verify")
    result = run(*arguments, cwd=project.folder, env=static_bench.environment)
    assert result.returncode == 0, result.stderr
    assert sorted(path.name for path in out.glob("lib/lib*")) == ["libmine.so", "libtensorflow.a"]
    assert not list(out.glob("*.whl"))
    archive = "lib/libtensorflow.a"
    assert (out / archive).read_bytes() == (project.dist / archive).read_bytes()
    output("cc", SOURCE, *flags(out, "tensorflow"), "-o", tmp_path / "program")
    assert output(tmp_path / "program", MODEL, "great") == "great 2\n"


@pytest.mark.extended
def test_each_of_several_platforms_gets_a_folder_with_verified_forms(static_bench, tmp_path):
    tags = {
        "linux-aarch64": "manylinux_2_17_aarch64",
        "linux-x86_64-musl": "musllinux_1_2_x86_64",
    }
    arguments = ["build", MODEL, "--signature=serving_default", "--name=scorer", "--out", tmp_path]
    arguments += ["--as=wheel", "--as=static", *(f"--platform={name}" for name in tags)]
    result = run(*arguments, env=static_bench.environment)
    assert result.returncode == 0, result.stderr
    for name, tag in tags.items():
        forms = json.loads((tmp_path / name / "manifest.json").read_text())["forms"]
        assert forms["wheel"]["path"] == f"scorer-0.1.0-py3-none-{tag}.whl"
        assert forms["wheel"]["verification"] and forms["static"]["verification"]
