"""The indexer, on a tree small enough to know by heart."""

import gzip
import shutil

import pytest

from resolver import InputError, resolve
from resolver.index import Index
from resolver.index.indexer import index_checkout
from resolver.model import Need
from resolver.plan.gaps import diagnose
from tests.support import node, run, write_graph

KERNELS = "//tensorflow/core/kernels"


def append(path, text):
    path.write_text(path.read_text() + "\n" + text + "\n")


def content(index, path):
    index.save(path)
    return gzip.decompress(path.read_bytes())


def test_registrations_behind_macros_constants_and_cuda(tree):
    index = index_checkout(tree)
    found = [
        (k.device, dict(k.constraints), k.class_name, k.cuda_only) for k in index.all_kernels()
    ]
    assert found == [
        ("DEFAULT", {"T": ("DT_BOOL", "DT_STRING")}, "NamedOp", False),
        ("CPU", {"T": ("DT_FLOAT",)}, "TwiceOp<CPUDevice, float>", False),
        ("CPU", {"T": ("DT_INT64",)}, "TwiceOp<CPUDevice, ::tensorflow::int64>", False),
        ("GPU", {"T": ("DT_HALF",), "mode": ("a",)}, "TwiceGpu", True),
    ]
    assert (index.release.version, index.release.graph_version, index.problems) == ("9.1.0", 77, ())


def test_op_definitions(tree):
    index = index_checkout(tree)
    twice = index.op("Twice")
    assert index.op_names == ["Named", "Twice"]
    assert {name: attr.default for name, attr in twice.attrs.items()} == {
        "T": "DT_FLOAT",
        "mode": "b",
    }
    assert twice.attrs["T"].allowed == ("DT_FLOAT", "DT_HALF", "DT_INT64")
    assert (twice.stateful, twice.target) == (True, "//tensorflow/core:my_op_lib")


def test_a_private_target_is_reached_through_the_narrowest_public_one(tree):
    assert index_checkout(tree).public_label(f"{KERNELS}/inner:named_op") == f"{KERNELS}:group"


def test_defines_describe_the_platform(tree):
    index = index_checkout(tree, defines=["SLIM"])
    kernels = index.kernels("Twice")
    assert [k.constraints["T"] for k in kernels if k.device == "CPU"] == [("DT_FLOAT",)]
    gap = diagnose(Need("Twice", {"T": "DT_INT64"}), index, "CPU")
    assert "in TensorFlow 9.1.0 built with -DSLIM;" in gap.message


def test_the_bytes_depend_on_the_facts_alone(tree, tmp_path):
    copy = shutil.copytree(tree, tmp_path / "elsewhere")
    for path in filter(lambda path: path.is_file(), copy.rglob("*")):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert content(index_checkout(copy), tmp_path / "a") == content(
        index_checkout(tree), tmp_path / "b"
    )


def test_a_custom_kernel_is_found_as_soon_as_it_is_added(tree, tmp_path):
    model = write_graph(tmp_path / "g", node("a", "Mine"))
    assert [gap.kind for gap in resolve(model, tf=tree).gaps] == ["missing-op-def"]
    (tree / "my_ops").mkdir()
    (tree / "my_ops/mine.cc").write_text(
        'REGISTER_OP("Mine"); REGISTER_KERNEL_BUILDER(Name("Mine").Device(DEVICE_CPU), Mine);'
    )
    assert "no cc_library compiles" in resolve(model, tf=tree).gaps[0].message
    (tree / "my_ops/BUILD").write_text('cc_library(name = "mine", srcs = ["mine.cc"])')
    plan = resolve(model, tf=tree)
    assert plan.labels == ["//my_ops:mine"]
    assert "make it visible" in plan.notes[0]


def test_the_cache_is_used_until_a_file_changes_and_is_made_afresh_if_damaged(tree, tmp_path):
    def stages():
        seen = []
        assert index_checkout(tree, progress=lambda *stage: seen.append(stage)).op("Twice")
        return seen

    assert stages()
    (tree / "native_client").mkdir()
    (tree / "native_client/BUILD").write_text("# A client's edits do not concern the index.")
    assert not stages()
    append(tree / "tensorflow/core/framework/op_kernel.h", "// changed")
    assert stages()
    (entry,) = (tmp_path / "cache/indexes").iterdir()
    for damaged in (b"", entry.read_bytes()[:-40], entry.read_bytes()[:-40] + bytes(40)):
        entry.write_bytes(damaged)
        assert stages()
        assert not stages()


def test_a_cache_that_cannot_be_written_only_costs_time(tree, monkeypatch):
    monkeypatch.setenv("RESOLVER_CACHE", "/proc/no-such-folder")
    assert index_checkout(tree).op("Twice")


def test_what_is_not_understood_is_named_and_the_rest_is_kept(tree, tmp_path):
    kernels = tree / "tensorflow/core/kernels"
    append(
        kernels / "twice_op.cc", "REGISTER_KERNEL_BUILDER(Name(Compute(3)).Device(DEVICE_CPU), X);"
    )
    (kernels / "BUILD").write_text("no_such_macro(name = 'x')\n" + (kernels / "BUILD").read_text())
    result = run("index", tree, "-o", tmp_path / "out.gz")
    assert result.returncode == 0
    assert "kernels/twice_op.cc: a kernel was left out" in result.stderr
    assert "kernels/BUILD: line 1: Variable `no_such_macro` not found" in result.stderr
    assert Index.load(tmp_path / "out.gz").kernels("Twice")[0].target == f"{KERNELS}:twice_op"


def test_tabs_are_white_space_and_a_statement_that_does_not_parse_costs_only_itself(tree):
    for name in ("tensorflow/tensorflow.bzl", "tensorflow/core/kernels/BUILD"):
        text = (tree / name).read_text().replace("    ", "\t").replace(", ", ",\t")
        (tree / name).write_text("x = 1 is 2\n" + text)
    index = index_checkout(tree)
    assert index.kernels("Twice")[0].target == f"{KERNELS}:twice_op"
    assert [problem.message[:7] for problem in index.problems] == ["line 1:", "line 1:"]


def test_a_build_file_cannot_run_code(tree, tmp_path):
    marker = tmp_path / "ran"
    append(
        tree / "tensorflow/core/BUILD", f'__import__("os").mkdir("{marker}")\nopen("{marker}", "w")'
    )
    assert len(index_checkout(tree).problems) == 2
    assert not marker.exists()


@pytest.mark.slow
def test_a_build_file_cannot_loop_for_ever(tree):
    append(
        tree / "tensorflow/core/BUILD",
        "[0 for a in range(1 << 30) for b in range(1 << 30) if a < 0]",
    )
    index = index_checkout(tree)
    assert ["stopped after the limit" in problem.message for problem in index.problems] == [True]
    assert index.op("Twice").target


def test_a_build_file_cannot_take_all_memory(tree):
    append(tree / "tensorflow/core/BUILD", 'x = ["a" * 1000000000 for _ in range(64)]')
    with pytest.raises(InputError, match="tensorflow/core/BUILD took too much memory"):
        index_checkout(tree)


def test_wrong_folders_are_named(tmp_path):
    (tmp_path / "tensorflow").mkdir()
    for folder in (tmp_path, tmp_path / "tensorflow"):
        result = run("index", folder)
        assert result.returncode == 2
        assert "git submodule update" in result.stderr
    fallback = run("kernels", "Abs", cwd=tmp_path)
    assert (fallback.returncode, "git submodule update" in fallback.stderr) == (0, True)
    (tmp_path / "tensorflow/README").touch()
    assert "not a TensorFlow checkout" in run("index", tmp_path).stderr


def test_a_missing_preprocessor_says_how_to_get_one(tree):
    result = run("index", tree, env={"PATH": "", "CXX": ""})
    assert result.returncode == 3
    assert "apt-get install g++" in result.stderr


def test_the_workspaces_checkout_is_the_default(tree, tmp_path):
    model = write_graph(tmp_path / "g", node("a", "Twice"))
    client = tmp_path / "client"
    (client / "native_client").mkdir(parents=True)
    (client / "native_client/BUILD").touch()
    (client / "tensorflow").symlink_to(tree)
    for folder in (client, client / "native_client", tree / "tensorflow/core"):
        result = run("ops-to-targets", model, "--format", "labels", cwd=folder)
        assert result.stdout.split() == [f"{KERNELS}:twice_op", "//tensorflow/core:my_op_lib"]
        assert "the workspace holds it" in result.stderr
