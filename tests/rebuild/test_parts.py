"""The pieces of a rebuild that need no Bazel."""

import itertools
import os
import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import resolver
from resolver.bazel.invocation import first_error
from resolver.builder.compile.symbol_sources import SymbolSources
from resolver.builder.compile.symbols import Symbol, undefined_symbols, unresolved_symbols
from resolver.builder.compile.units import Select, listed
from resolver.builder.delivery import applied
from resolver.builder.products.client.project import locate
from resolver.builder.tf_2_14.batching import batches
from resolver.buildfile import FileChange
from resolver.host.folders import synchronize
from resolver.host.resources import native_files
from resolver.index.tree.bazel_range import bazel_range
from resolver.index.tree.conditions import compiled_part
from resolver.index.tree.sources import Sources
from resolver.plan.selection import open_index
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
    closure = open_index("2.14").closure(["//tensorflow/core:all_kernels_impl"])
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
    helpers = SymbolSources(Sources(tf_tree), candidates, (), Select.TYPES)
    assert helpers.add_units(units, [Symbol("tensorflow::" + symbol)]) == []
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
        SymbolSources(Sources(tf_tree), candidates, (), Select.TYPES).add_units(
            units, [Symbol(symbol)]
        )
        == []
    )
    assert [(unit.source, unit.types) for unit in units.values()] == [(file, None)]


def test_a_symbol_of_another_library_is_given_up(candidates, tf_tree):
    units, symbol = {}, Symbol("lzma_stream_decoder")
    assert SymbolSources(Sources(tf_tree), candidates, (), Select.TYPES).add_units(
        units, [symbol]
    ) == [symbol]
    assert units == {}


def test_the_header_admits_exactly_the_listed_names_in_cpp11(tmp_path):
    kernels = open_index("2.14").kernels_in("tensorflow/core/kernels/cwise_op_div.cc")
    names = sorted({"".join(k.class_name.split()): k.class_name for k in kernels}.values())
    assert len(names) > 20
    asserts = [
        f'static_assert(SHOULD_REGISTER_OP_KERNEL("{name}") == {1 - position % 2}, "");'
        for position, name in enumerate(names)
    ]
    source = "\n".join([native_files("kernels")["ops_to_register.h"], *asserts])
    command = ["g++", "-std=c++11", "-fsyntax-only", f'-DRESOLVER_KERNELS="{listed(names[::2])}"']
    subprocess.run([*command, "-xc++", "-"], input=source, text=True, check=True)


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


def test_a_trial_link_lists_what_is_undefined_and_nothing_that_the_system_has(tmp_path):
    (tmp_path / "a.cc").write_text(
        "#include <iostream>\nnamespace n { template <class T> long G(T); int Beside(); }\n"
        "__attribute__((weak)) void Optional();\n"
        "void f() { std::cout << n::G<long>(n::Beside()); Optional(); }\n"
    )
    (tmp_path / "b.cc").write_text("namespace n { int Beside() { return 1; } }\n")
    for name in "ab":
        subprocess.run(
            ["g++", "-shared", "-fPIC", "-s", f"{name}.cc", "-o", name], cwd=tmp_path, check=True
        )
    (symbol,) = unresolved_symbols(tmp_path / "a", [tmp_path / "b"])
    assert (symbol.names, symbol.types) == (["n", "G"], {"DT_INT64"})


MACROS = {"ON": True, "OFF": False}
TERMS = st.builds(
    str.format,
    st.sampled_from(["defined({})", "!defined({})", "{}", "! defined {}"]),
    st.sampled_from([*MACROS, "OPEN"]),
)
CONDITIONS = st.builds(
    str.join, st.sampled_from([" && ", " || \\\n "]), st.lists(TERMS, min_size=1, max_size=3)
)
BLOCKS = st.recursive(
    st.just("@"),
    lambda inner: (
        st.builds(
            "#if {}\n{}\n#elif {}\n{}\n#else\n{}\n#endif".format,
            CONDITIONS,
            inner,
            CONDITIONS,
            inner,
            inner,
        )
        | st.builds(
            "#ifndef {}\n{}\n#endif // done".format, st.sampled_from([*MACROS, "OPEN"]), inner
        )
    ),
    max_leaves=6,
)


@settings(max_examples=30)
@given(BLOCKS)
def test_no_branch_is_dropped_that_the_preprocessor_could_keep(text):
    numbers = itertools.count()
    text = re.sub("@", lambda _: f"line{next(numbers)}", text) + "\n"
    kept = [
        set(subprocess.check_output(["cpp", "-P", "-DON", flag], input=text, text=True).split())
        for flag in ("-DOPEN", "-UOPEN")
    ]
    ours = set(compiled_part(text, MACROS).split())
    assert ours >= kept[0] | kept[1]
    assert "OPEN" in text or ours == kept[0]


@given(
    st.sets(st.sampled_from(["dfa", "nfa", "onepass", "re2", "set", "parse", "prog"])),
    st.integers(1, 7),
)
def test_batches_hold_each_file_once_and_keep_rivals_apart(names, size):
    made = batches("re2", [f"re2/{name}.cc" for name in names], size)
    assert sorted(s for batch in made for s in batch.sources) == sorted(
        f"re2/{n}.cc" for n in names
    )
    rivals = {"re2/dfa.cc", "re2/nfa.cc", "re2/onepass.cc"}
    assert all(batch.sources and len(rivals & set(batch.sources)) <= 1 for batch in made)


@pytest.mark.parametrize(
    ("file", "text", "admitted", "refused"),
    [
        (
            "configure.py",
            "_TF_MIN_BAZEL_VERSION = '0.24.1'\n_TF_MAX_BAZEL_VERSION = '0.26.1'",
            (0, 26, 1),
            (0, 27, 0),
        ),
        ("configure.py", "check_bazel_version('0.24.1', '0.25.2')", (0, 24, 1), (6, 5, 0)),
        (".bazelversion", "6.1.0\r\n# NOTE", (6, 5, 0), (7, 0, 0)),
    ],
)
def test_a_tree_says_which_bazel_it_needs(file, text, admitted, refused, tmp_path):
    (tmp_path / file).write_text(text)
    demand = bazel_range(tmp_path)
    assert (demand.admits(admitted), demand.admits(refused), demand.admits((0, 19, 0))) == (
        True,
        False,
        False,
    )
