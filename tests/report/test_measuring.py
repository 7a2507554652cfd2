"""Bytes by file, from the maps of real linkers."""

import pytest

from resolver.builder.report import summary, timings
from resolver.builder.report.items import Group
from resolver.builder.report.measuring import measure_map
from resolver.errors import InputError
from resolver.host.sizes import format_size, parse_size

KERNELS = "tensorflow/core/kernels"
EXPECTED = [
    (Group.KERNELS, f"//{KERNELS}:cwise_op", f"{KERNELS}/cwise_op_log.cc", 7.25),
    (Group.KERNELS, f"//{KERNELS}:strided_slice_op", f"{KERNELS}/strided_slice_op.cc", None),
    (Group.KERNELS, f"//{KERNELS}:strided_slice_op", f"{KERNELS}/strided_slice_op_inst_0.cc", None),
    (Group.OPS, "//tensorflow/core/ops:math_ops_op_lib", "tensorflow/core/ops/math_ops.cc", None),
    (Group.CORE, "//tensorflow/core/framework:tensor", "tensorflow/core/framework/tensor.cc", None),
    (Group.THIRD_PARTY, "//resolver_runtime:abseil", "abseil/absl/strings/cord.cc", 2.0),
    (Group.CLIENT, "//native_client:bundle", "native_client/deepspeech.cc", 11.5),
    (Group.CORE, "//resolver_runtime:messages", "tensorflow/core/protobuf/config.pb.cc", 3.0),
]


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_each_file_is_charged_what_it_put_in(link, linker):
    report = link(linker)
    assert sum(item.size for item in report.items) == report.size == report.library.stat().st_size
    largest = report.items[: len(EXPECTED)]
    assert [(i.group, i.target, i.source, i.seconds) for i in largest] == EXPECTED
    for item, table in zip(largest, range(90_000, 0, -10_000), strict=False):
        assert table <= item.size < table + 200


def test_files_name_the_ops_and_nodes_behind_them(link, speech_plan):
    log, slicing, helper, definitions, core = link("bfd").items[:5]
    (need,) = (need for need in speech_plan.needs.items if need.op == "Log")
    (use,) = log.uses
    assert (use.op, use.types) == ("Log", "T=DT_FLOAT")
    assert use.why[0] == need.examples[0].node
    assert helper.uses == slicing.uses and {use.op for use in slicing.uses} == {"StridedSlice"}
    assert {use.op for use in definitions.uses} == {"Log"}
    assert core.uses == ()


def test_the_terminal_gets_the_groups_and_the_largest_files(link):
    lines = summary(link("bfd"))
    assert lines[0].split()[-1] == "Kernels"
    first = lines[lines.index("The largest items:") + 1]
    assert first.split()[:2] in (["90.0", "kB"], ["90.1", "kB"])
    assert first.endswith("cwise_op_log.cc (Log)")


def test_a_file_that_is_no_map_is_refused(speech_plan, tmp_path):
    (tmp_path / "map").write_text("# Path: libdeepspeech.dylib\n")
    with pytest.raises(InputError, match="not a map of GNU ld"):
        measure_map(tmp_path / "map", tmp_path / "map", speech_plan, (), {})


@pytest.mark.extended
def test_compile_times_come_from_bazel_and_survive_cache_hits(run_bazel, tmp_path, monkeypatch):
    (tmp_path / "WORKSPACE").touch()
    (tmp_path / "BUILD").write_text('cc_library(name = "a", srcs = ["a.cc"], linkstatic = True)')
    (tmp_path / "a.cc").write_text("#include <string>\nstd::string a;\n")
    profiles = [tmp_path / f"{name}.json.gz" for name in ("cold", "cached", "half")]
    for profile in profiles[:2]:
        options = (f"--profile={profile}", f"--disk_cache={tmp_path / 'cache'}")
        run_bazel(tmp_path, "build", *options, "//:a", check=True)
        run_bazel(tmp_path, "clean", check=True)
    profiles[2].write_bytes(profiles[0].read_bytes()[:500])

    monkeypatch.setenv("RESOLVER_CACHE", str(tmp_path / "resolver"))
    for profile in profiles:
        timings.remember([profile], "static")
    assert timings.compile_times(profiles[1]) == {}
    assert list(timings.load_times("static")) == ["a.cc"]
    assert timings.load_times("wheel") == {}


@pytest.mark.parametrize(
    ("text", "size"),
    [("3MB", 3_000_000), ("2.5 mb", 2_500_000), ("512KiB", 524_288), ("6M", 6_000_000), ("0", 0)],
)
def test_sizes_are_read(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "-1", "MB", "3 furlongs", "1e9", "9" * 5000])
def test_what_is_no_size_is_refused(text):
    with pytest.raises(InputError, match="is not a size"):
        parse_size(text)


def test_sizes_are_written():
    assert [*map(format_size, (999, 1000, 999_949, 999_950))] == [
        "999 B",
        "1.0 kB",
        "999.9 kB",
        "1.00 MB",
    ]
