"""A GPU file's selection, on its way through TensorFlow's own wrapper script for nvcc."""

import json
import re
import shutil
import subprocess
import sys
from collections import defaultdict

import pytest

import resolver
from resolver.builder.cores.workspace import as_token
from resolver.host.resources import resource
from resolver.plan.selection import open_index
from resolver.rebuild import Options, rehearse
from tests.rebuild.test_workspace_runtime import KERNELS, MFSC, flags_for, tiny_workspace
from tests.support import unavailable

WRAPPER = "third_party/gpus/crosstool/clang/bin/crosstool_wrapper_driver_is_not_gcc.tpl"
# Like nvcc, it splits the values of -D at commas, and hands them to the host's compiler through a
# shell. It compiles as C++11, as TensorFlow 1 does, and with nvcc's limit on recursion.
STAND_IN = """#!/bin/sh
for word; do
    case $word in
    -D*) flags="$flags $(echo "$word" | sed 's/,/ -D/g')" ;;
    *.cu.cc) source=$word ;;
    esac
done
eval "g++ -std=c++11 -fconstexpr-depth=200 -Wall -Wextra -Werror -fsyntax-only $flags $source"
"""


@pytest.fixture(params=["stand-in", pytest.param("nvcc", marks=pytest.mark.extended)])
def compile_for_gpu(request, tf_tree, tmp_path):
    """Compiles static assertions of what is registered, with Bazel's flags for a GPU file."""
    (nvcc := tmp_path / "nvcc").write_text(STAND_IN)
    nvcc.chmod(0o755)
    if request.param == "nvcc" and not (nvcc := shutil.which("nvcc")):
        unavailable("nvcc is not installed")
    gcc = shutil.which("gcc")
    values = {"cpu_compiler": gcc, "gcc_host_compiler_path": gcc}
    values |= {"nvcc_path": nvcc, "cuda_version": "11.8"}
    script = re.sub(r"%\{(\w+)\}", lambda m: str(values[m[1]]), (tf_tree / WRAPPER).read_text())
    (tmp_path / "wrapper.py").write_text(script)
    shutil.copy(resource("native/workspace/ops_to_register.h"), tmp_path)

    def compile_file(flags, ops, kernels):
        lines = ['#include "ops_to_register.h"']
        for macro, names in (("SHOULD_REGISTER_OP", ops), ("SHOULD_REGISTER_OP_KERNEL", kernels)):
            for name, is_kept in names.items():
                text = json.dumps(name)
                lines.append(f"static_assert({macro}({text}) == {int(is_kept)}, {text});")
        (tmp_path / "op.cu.cc").write_text("\n".join(lines) + "\n")
        words = ["-x", "cuda", "-O2", *flags, "-c", "op.cu.cc", "-o", "op.o"]
        command = [sys.executable, "wrapper.py", *words]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr

    return compile_file


def test_the_flags_of_a_gpu_build_keep_just_the_planned_kernels(compile_for_gpu, tf_tree, tmp_path):
    build = tiny_workspace(tf_tree, tree := tmp_path / "tensorflow")
    plan = resolver.resolve(MFSC, tf="2.14", device="GPU")
    source = f"{KERNELS}/cwise_op_div.cc"
    flags = flags_for(source, rehearse(plan, build, Options(source=tree)).command)

    def spelling(kernel):
        return "".join(kernel.class_name.split())

    planned = {spelling(each.kernel) for each in plan.provisions if each.kernel}
    kernels = {k.class_name: spelling(k) in planned for k in plan.index.kernels_in(source)}
    assert any("GPUDevice" in name for name, is_kept in kernels.items() if is_kept)
    assert sum(kernels.values()) < len(kernels) / 10
    compile_for_gpu(flags, {"RealDiv": True, "Div": False, "Real": False}, kernels)


def test_macros_and_odd_characters_survive(compile_for_gpu):
    kept = ["linux", "NULL", "E", "Op<-1, (2 > 1), 'a', 1e+3>", '::a::Op<char*, "$x;|@">']
    dropped = ["1", "0", "Op<-1, (2 > 1), 'b', 1e+3>", "a::Op"]
    kernels = dict.fromkeys(kept, True) | dict.fromkeys(dropped, False)
    flags = ["-Dlinux=1", f"-DRESOLVER_OPS={as_token([])}", f"-DRESOLVER_KERNELS={as_token(kept)}"]
    compile_for_gpu(flags, {"Add": False}, kernels)


@pytest.mark.extended
def test_the_longest_list_of_a_gpu_file_is_within_the_limit_on_recursion(compile_for_gpu):
    files = defaultdict(set)
    for kernel in open_index("2.14").all_kernels():
        if kernel.source.endswith(".cu.cc"):
            files[kernel.source].add(kernel.class_name)
    names = max(files.values(), key=lambda names: len(names) + max(map(len, names)))
    compile_for_gpu([f"-DRESOLVER_KERNELS={as_token(names)}"], {}, dict.fromkeys(names, True))


def test_a_file_without_lists_keeps_nothing(compile_for_gpu):
    compile_for_gpu([], {"Add": False}, {"AddOp": False})
