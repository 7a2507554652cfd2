"""The pieces of a rebuild that need no Bazel."""

import base64
import math
import os
import struct
import subprocess

import pytest

import resolver
from resolver.bazel.invocation import first_error
from resolver.buildfile import FileChange
from resolver.rebuild.compile.definers import Helpers
from resolver.rebuild.compile.symbols import Symbol, undefined_symbols
from resolver.rebuild.compile.units import Select, listed
from resolver.rebuild.delivery import applied
from resolver.rebuild.products.client.project import locate
from resolver.reference.comparison import Mismatch, difference
from resolver.system.folders import synchronize
from resolver.tensorflow_tree.sources import Sources
from resolver.text.rendering import render
from tests.rebuild.bench import snapshot

CPU = "Eigen::ThreadPoolDevice"


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_each_linkers_complaints_are_understood(linker, tmp_path):
    (tmp_path / "a.cc").write_text(
        "namespace n { template <class T, int N> struct F { void operator()(T*); };\n"
        "struct V { virtual ~V(); }; template <class T> long G(T); extern int datum; }\n"
        "void* f() { n::F<unsigned char, 3>()(0); n::G<long>(n::datum); return new n::V; }\n"
    )
    command = ["g++", "-shared", "-fPIC", f"-fuse-ld={linker}", "-Wl,-z,defs", "a.cc"]
    english = {**os.environ, "LC_ALL": "C"}
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=english).stderr
    if "cannot find 'ld'" in log:
        pytest.skip(f"{linker} is not installed")
    found = {"::".join(symbol.names): symbol for symbol in undefined_symbols(log)}
    assert set(found) == {"F::operator", "n::G", "n::V", "n::datum"}
    assert found["F::operator"].arguments == ["uint8", "3"]
    assert found["n::G"].types == {"DT_INT64"}


@pytest.fixture(scope="module")
def candidates():
    closure = resolver.open_index("2.14").closure(["//tensorflow/core:all_kernels_impl"])
    return {source: target.label for target in closure for source in target.srcs}


@pytest.mark.parametrize(
    ("symbol", "file"),
    [
        (f"functor::Tile<{CPU}, float, int>::operator()(int) const", "tile_functor_cpu_float.cc"),
        (f"functor::Tile<{CPU}, long, int>::operator()(int) const", "tile_functor_cpu_int64.cc"),
        (f"functor::GatherNdSlice<{CPU}, float, int, 3>::operator()(int)", "cpu_impl_3.cc"),
        (f"HandleStridedSliceCase<{CPU}, float, 2>(int)", "strided_slice_op_inst_2.cc"),
        (f"functor::SetZeroFunctor<{CPU}, float>::operator()(int)", "/fill_functor.cc"),
        (f"DoTranspose<{CPU}>(int)", "transpose_functor_cpu.cc"),
        ("ConcatCPU<float>(int)", "concat_lib_cpu.cc"),
        ("Mfcc::Mfcc()", "/mfcc.cc"),
        ("BinaryOpShared::BinaryOpState::BinaryOpState(int)", "cwise_ops_common.cc"),
        ("InitializeFusedComputation(int)", "fused_eigen_output_kernels.cc"),
    ],
)
def test_the_first_guess_is_the_file_that_defines_a_symbol(symbol, file, candidates, tf_tree):
    units = {}
    helpers = Helpers(Sources(tf_tree), candidates, (), Select.TYPES)
    assert helpers.supply(units, [Symbol("tensorflow::" + symbol)]) == []
    assert [source[-len(file) :] for source in units] == [file]


@pytest.mark.parametrize(
    ("symbol", "file"),
    [
        ("TF_DataTypeSize", "tensorflow/c/tf_datatype.cc"),
        ("TF_NewKernelBuilder", "tensorflow/c/kernels.cc"),
        ("TF_NewStatus", "tensorflow/c/tf_status.cc"),
        ("TSL_NewStatus", "tensorflow/tsl/c/tsl_status.cc"),
    ],
)
def test_functions_of_the_c_api_are_found_and_keep_every_dtype(symbol, file, candidates, tf_tree):
    units = {}
    assert (
        Helpers(Sources(tf_tree), candidates, (), Select.TYPES).supply(units, [Symbol(symbol)])
        == []
    )
    assert [(unit.source, unit.types) for unit in units.values()] == [(file, None)]


def test_a_symbol_of_another_library_is_given_up(candidates, tf_tree):
    units, symbol = {}, Symbol("lzma_stream_decoder")
    assert Helpers(Sources(tf_tree), candidates, (), Select.TYPES).supply(units, [symbol]) == [
        symbol
    ]
    assert units == {}


def test_the_header_admits_exactly_the_listed_names_in_cpp11(tmp_path):
    kernels = resolver.open_index("2.14").kernels_in("tensorflow/core/kernels/cwise_op_div.cc")
    names = sorted({"".join(k.class_name.split()): k.class_name for k in kernels}.values())
    assert len(names) > 20
    asserts = [
        f'static_assert(SHOULD_REGISTER_OP_KERNEL("{name}") == {1 - position % 2}, "");'
        for position, name in enumerate(names)
    ]
    source = "\n".join([render("rebuild/ops_to_register.h.j2"), *asserts])
    command = ["g++", "-std=c++11", "-fsyntax-only", f'-DRESOLVER_KERNELS="{listed(names[::2])}"']
    subprocess.run([*command, "-xc++", "-"], input=source, text=True, check=True)


def tensor(dtype, code, *numbers):
    data = base64.b64encode(struct.pack(f"={len(numbers)}{code}", *numbers)).decode()
    return {"dtype": dtype, "shape": [len(numbers)], "data": data}


def test_rounding_is_measured_against_the_largest_value():
    near = difference(
        tensor(1, "f", 0, 1024, math.nan), tensor(1, "f", 0.0625, 1024, math.nan), 1e-4
    )
    assert near == 0.0625


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (tensor(1, "f", 1), tensor(1, "f", 1.001)),
        (tensor(1, "f", 1, 2), tensor(1, "f", 1, math.nan)),
        (tensor(1, "f", math.inf, 1), tensor(1, "f", math.inf, 2)),
        (tensor(1, "f", 1), tensor(1, "f", 1, 1)),
        (tensor(1, "f", 0), tensor(3, "i", 0)),
        (tensor(9, "q", 1 << 60), tensor(9, "q", (1 << 60) + 1)),
        (tensor(14, "H", 0x3F80), tensor(14, "H", 0x3FC0)),
    ],
)
def test_other_values_shapes_and_dtypes_are_mismatches(expected, actual):
    with pytest.raises(Mismatch):
        difference(expected, actual, 1e-4)


def test_nothing_is_written_or_removed_through_a_link(tmp_path):
    users, generated = tmp_path / "users", tmp_path / "generated"
    synchronize(users, {"BUILD": "theirs", "inner/a.cc": "a"})
    before = snapshot(users)
    synchronize(generated, {"client": users})
    synchronize(generated, {"client": users, "client/BUILD": "ours", "client/inner/b.cc": "b"})
    assert (generated / "client/BUILD").read_text() == "ours"
    assert (generated / "client/inner/a.cc").read_text() == "a"
    synchronize(generated, {})
    assert (snapshot(users), list(generated.iterdir())) == (before, [])


def test_an_edit_made_during_a_build_is_neither_overwritten_nor_undone(tmp_path):
    path = tmp_path / "BUILD"
    path.write_bytes(b"old")
    change = FileChange(path, b"old", b"patched")
    with pytest.raises(RuntimeError), applied([change]):
        path.write_bytes(b"edited")
        raise RuntimeError
    with pytest.raises(resolver.InputError, match="changed during"), applied([change]):
        pass
    assert path.read_bytes() == b"edited"


@pytest.mark.parametrize(
    ("text", "package"),
    [('"//client:x"', "client"), ('"//src/client:x"', "src/client"), ("", "src/client")],
)
def test_a_package_is_named_as_its_own_labels_name_it(text, package, tmp_path):
    synchronize(tmp_path, {"WORKSPACE": "", "src/client/BUILD": text})
    assert locate(tmp_path / "src/client/BUILD", text, None).package == package


def test_the_library_must_be_named_when_there_are_several(tmp_path):
    text = 'cc_binary(name = "a.so")\ncc_binary(name = "b", linkshared = 1)\ngenrule(name = "c.so")'
    project = locate(tmp_path / "client/BUILD", text, None)
    with pytest.raises(resolver.InputError, match=r"libraries: a.so, b$"):
        project.library_label()
    assert project.library_label(":b") == "//client:b"


def test_the_first_real_error_is_not_bazels_announcement_of_it():
    fetch = (
        "WARNING: Download failed: error: 404\n"
        "ERROR: An error occurred during the fetch of repository 'x':\n"
        "   Traceback (most recent call last):\n"
        "Error in fail: no compiler\n"
        "ERROR: Analysis of target '//:a' failed; build aborted\n"
    )
    assert first_error(fetch) == "Error in fail: no compiler"
    compiling = "ERROR: BUILD:1:1: Compiling a.cc failed: error: x\na.cc:1:1: error: what\n"
    assert first_error(compiling) == "a.cc:1:1: error: what"
