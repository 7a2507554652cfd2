"""A file of TensorFlow must not compile without the header that overrides a part of it.

Every real build shows the converse, that the checks pass when the headers are there.
"""

import re
import subprocess
from pathlib import Path

import pytest

from resolver.builder.compile.batches import batch_text
from resolver.builder.tf_2_14 import layout, vector_kernels
from tests.support import ROOT

pytestmark = pytest.mark.slow


def test_each_missing_override_is_a_compiler_error(tf, tf_tree, tmp_path):
    hooks = {f"tensorflow/core/kernels/{path}": hook for path, hook in vector_kernels.HOOKS.items()}
    others = {
        **dict.fromkeys(layout.DESKTOP_KERNELS, "desktop.h"),
        "tensorflow/tsl/lib/io/format.cc": "snappy_decoder.h",
    }
    overrides = hooks | layout.CORE_OVERRIDES | others
    # numeric_op.h and cwise_ops_common.h define different classes of the same name.
    skip_numeric_op = "-DTENSORFLOW_CORE_FRAMEWORK_NUMERIC_OP_H_"
    text = batch_text(sorted(overrides), lambda source: "", "static/check_overrides.h")
    (source := tmp_path / "unit.cc").write_text(text)
    folders = [ROOT / "native", ROOT / "native/kernels", Path(tf.__file__).parent / "include"]
    macros = ["EIGEN_USE_THREADS=", "IS_MOBILE_PLATFORM", "RESOLVER_SELECTS_OPS"]
    # Without registrations, the compiler instantiates no kernel, which saves minutes.
    (prelude := tmp_path / "prelude.h").write_text(
        '#include "precompiled.h"\n#undef REGISTER_KERNEL_BUILDER\n'
        "#define REGISTER_KERNEL_BUILDER(...)\n"
    )
    command = ["g++", "-std=c++17", "-fsyntax-only", "-w", skip_numeric_op, "-include", prelude]
    command += [f"-I{folder}" for folder in (*folders, tf_tree)] + [f"-D{m}" for m in macros]
    log = subprocess.run([*command, source], capture_output=True, text=True).stderr
    failed = re.findall(r"check_\w+\.h:\d+:\d+: error: .*?(\w+\.h) did not take effect", log)
    assert set(failed) == {*overrides.values(), "ops_to_register.h", "selection.h"}, log[-3000:]
    assert failed.count("desktop.h") == 2
