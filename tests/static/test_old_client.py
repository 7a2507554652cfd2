"""The example as a C++14 client of TensorFlow 2.3, on the static runtime, with the machine's GCC.

That is how DeepSpeech's own client is built by default.
"""

import re
import subprocess
import sys

import numpy as np
import pytest

from tests.rebuild.bench import copy_client
from tests.rebuild.compare_speech import in_library
from tests.support import EXAMPLES

pytestmark = pytest.mark.slow

UNLOAD = """
import _ctypes, ctypes, sys, time
library, model = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
assert library.DS_CreateModel(sys.argv[2].encode(), ctypes.byref(model)) == 0
library.DS_FreeModel(model)
_ctypes.dlclose(library._handle)
time.sleep(0.2)
print(sys.argv[1] in open("/proc/self/maps").read())
"""


@pytest.fixture(scope="module")
def built(static_bench, tf, tmp_path_factory):
    folder = tmp_path_factory.mktemp("old_client")
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [2, 4], "x")
        tf.identity(x[..., ::2], "every_other")
    (folder / "slice.pb").write_bytes(graph.as_graph_def().SerializeToString())
    result = static_bench.rebuild(
        [EXAMPLES / "mfcc.pb", folder / "slice.pb"],
        copy_client(folder, old_code=True),
        *("--tf", "2.3", "--out", folder / "out"),
    )
    assert result.returncode == 0, result.stderr
    return folder, result


def described(folder):
    command = ["readelf", "--wide", "--dyn-syms", "--dynamic", "--version-info"]
    return subprocess.check_output([*command, folder / "out/libdeepspeech.so"], text=True)


def test_static_is_the_default_and_gives_one_verified_library(built):
    assert "from the static runtime" in built[1].stdout
    assert [path.name for path in built[0].glob("out/*.so*")] == ["libdeepspeech.so"]
    assert "mfcc.pb: runs;" in built[1].stdout


def test_it_says_which_glibc_it_needs_and_has_no_packed_relocations(built):
    folder, result = built
    assert "RELR" not in described(folder)
    newest = max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", described(folder)))
    assert f"needs glibc 2.{newest}." in result.stderr


def test_tensorflows_code_is_fortified(built):
    assert {"__stack_chk_fail", "__memcpy_chk"} <= set(re.findall(r"\w+", described(built[0])))


def test_it_comes_with_the_licences_and_the_real_version_of_eigen(built, tf, tf_tree):
    licences = built[0] / "out/licenses"
    assert {"tensorflow", "abseil", "protobuf"} <= {path.name for path in licences.iterdir()}
    notices = (licences / "tensorflow/THIRD_PARTY_NOTICES.txt").read_text()
    version, commit = re.search(r"\nEigen ([\d.]+)\n.*\n\S+/(\w+)\n", notices).groups()
    assert commit in (tf_tree / "third_party/eigen3/workspace.bzl").read_text()
    macros = ["cc", "-E", "-dM", "-xc++", "-w", "Eigen/src/Core/util/Macros.h"]
    defined = subprocess.run(macros, cwd=tf.sysconfig.get_include(), capture_output=True, text=True)
    assert f"#define EIGEN_MAJOR_VERSION {version.split('.')[1]}\n" in defined.stdout


def test_a_tensor_of_a_higher_rank_than_the_model_declares_gets_tensorflows_result(built):
    folder, _ = built
    x = np.arange(2**7, dtype=np.float32).reshape([2] * 5 + [4])
    runs = [({"x": x}, ["every_other"])]
    (result,) = in_library(str(folder / "out/libdeepspeech.so"), str(folder / "slice.pb"), runs)
    assert result.tolist() == x[..., ::2].ravel().tolist()


def test_dlclose_leaves_the_code_of_tensorflows_threads_mapped(built):
    library = built[0] / "out/libdeepspeech.so"
    command = [sys.executable, "-c", UNLOAD, library, EXAMPLES / "mfcc.pb"]
    assert subprocess.check_output(command, text=True) == "True\n"
