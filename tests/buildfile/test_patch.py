"""`resolver patch`. Each golden workspace is a folder: BUILD.before, BUILD.after and any flags."""

import difflib
import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resolver import InputError, resolve
from resolver.buildfile import check_build, make_patch
from resolver.buildfile.source import BuildFile
from tests.support import EXAMPLES, ROOT, node, run, write_graph

HERE = Path(__file__).parent
MODEL = HERE / "model.pbtxt"
WORKSPACES = sorted((HERE / "workspaces").iterdir())
PLAIN = (HERE / "workspaces/sorted_list_stays_sorted/BUILD.before").read_bytes()
PLAN = resolve(MODEL, tf="2.14")
KERNELS = "//tensorflow/core/kernels:"

SAVED_AS = {
    "plain": lambda data: data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "tabs": lambda data: data.replace(b"    ", b"\t"),
    "accents": lambda data: "# é 音声\n".encode() + data,
    "latin-1": lambda data: b"# caf\xe9\n" + data,
    "no-final-newline": lambda data: data.rstrip(),
    "utf-16": lambda data: data.decode().encode("utf-16"),
}
goldens = pytest.mark.parametrize("golden", WORKSPACES, ids=lambda path: path.name)


def write_build(folder, data):
    path = folder / "native client/BUILD"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def flags_of(golden):
    return (golden / "flags").read_text().split() if (golden / "flags").exists() else []


def patch_of(golden, build):
    flags = flags_of(golden)
    return make_patch(PLAN, build, prune="--prune" in flags, rule=flags[1] if flags[1:] else None)


def missing_ops(verdict):
    return [item.need.op for item in verdict.missing if item.need.op]


def patch(build, *flags, **options):
    return run("patch", MODEL, "--tf", "2.14", "--build", build, *flags, **options)


@goldens
@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_golden_workspaces_keep_their_conventions(tmp_path, golden, saved_as):
    before, after = (
        SAVED_AS[saved_as]((golden / f"BUILD.{n}").read_bytes()) for n in ("before", "after")
    )
    build = write_build(tmp_path, before)
    first = patch_of(golden, build)
    assert build.read_bytes() == before
    first.write()
    assert build.read_bytes() == after
    assert patch_of(golden, build).files == ()
    assert missing_ops(check_build(PLAN, build, rule=first.rule)) == []


@pytest.mark.parametrize("tool", [["git", "apply"], ["patch", "-p1"]], ids=["git", "patch"])
@pytest.mark.parametrize("saved_as", ["plain", "crlf", "bom", "no-final-newline"])
def test_the_diff_applies(tmp_path, tool, saved_as):
    golden = HERE / "workspaces/one_line_list_is_spread"
    build = write_build(tmp_path, SAVED_AS[saved_as]((golden / "BUILD.before").read_bytes()))
    result = patch("native client/BUILD", cwd=tmp_path, text=False)
    assert result.returncode == 0
    subprocess.run(tool, input=result.stdout, cwd=tmp_path, check=True)
    assert build.read_bytes() == SAVED_AS[saved_as]((golden / "BUILD.after").read_bytes())


@goldens
def test_a_file_that_buildifier_accepted_still_passes(buildifier, golden):
    def accepted(name):
        command = [buildifier, "-type=build", "-mode=check"]
        return subprocess.run(command, input=(golden / name).read_bytes()).returncode == 0

    assert (
        accepted("BUILD.after") == accepted("BUILD.before") == ("single_quotes" not in golden.name)
    )


LINES = st.lists(
    st.sampled_from(
        [
            *(f'"{KERNELS}{name}",' for name in ("pad_op", "tile_ops", "math", "no_op")),
            f"'{KERNELS}relu_op',   #Relu",
            '"//tensorflow/core:direct_session",  # see [a], "b"',
            '"//tensorflow/core:math_ops_op_lib" ,',
            f'# "{KERNELS}cwise_op",',
            '":local",',
            "",
        ]
    ),
    max_size=8,
)
SHAPES = st.sampled_from(
    ["%s", '[":a"] + %s', 'select({":tflite": [], "//conditions:default": %s})', "(%s)"]
)


@given(LINES, SHAPES, st.sampled_from(["\n", "\r\n"]), st.sampled_from(["  ", "\t", " " * 8]))
def test_a_patch_only_inserts_lines_and_only_once(tmp_path_factory, lines, shape, newline, indent):
    items = "".join(f"{indent}{line}\n" for line in [*lines, '"//tensorflow/core:core_cpu",'])
    deps = shape % f"[\n{items}]"
    before = f'cc_binary(name = "a.so", deps = {deps})  # end\nx = 1\n'.replace("\n", newline)
    build = write_build(tmp_path_factory.getbasetemp(), before)
    make_patch(PLAN, build).write()
    after = build.read_bytes().decode()
    steps = difflib.SequenceMatcher(None, before.splitlines(True), after.splitlines(True))
    assert {step[0] for step in steps.get_opcodes()} <= {"equal", "insert"}
    assert after.count("\n") == after.count(newline)
    assert make_patch(PLAN, build).files == ()
    assert missing_ops(check_build(PLAN, build)) == []


@pytest.mark.parametrize(
    ("deps", "place", "words"),
    [
        ("speech_deps()", ":3:12:", "no list"),
        ("DEPS_FROM_ELSEWHERE", ":3:12:", "no list"),
        (f'[\n        "{KERNELS}fork_ops",  # keep: Mul\n    ]', ":4:9:", "marked # keep"),
    ],
)
def test_what_cannot_be_edited_is_refused_with_the_deps_to_paste(tmp_path, deps, place, words):
    text = f'cc_binary(\n    name = "a.so",\n    deps = {deps},\n)\n'
    build = write_build(tmp_path, text)
    result = patch(build, "--write")
    assert (result.returncode, build.read_text()) == (2, text)
    assert f"BUILD{place}" in result.stderr
    assert words in result.stderr
    assert f'"{KERNELS}cwise_op",  # RealDiv' in result.stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no rule in it has deps"),
        ('cc_binary(\n  name = "a",\n  deps = ["x" "y"}\n', "BUILD:3:"),
        ("<!DOCTYPE html><html>", "not valid Starlark"),
        ("x = " + "[" * 5000 + "]" * 5000, "nests over"),
        ("A = []\n" + "A = A + A\n" * 60 + 'cc_binary(name = "a", deps = A)', "steps to follow"),
        ((HERE / "workspaces/rule_is_chosen_by_flag/BUILD.before").read_text(), "--rule NAME"),
    ],
    ids=["empty", "syntax", "web-page", "deep", "doubling", "ambiguous"],
)
def test_bad_build_files_get_a_clear_error(tmp_path, text, words):
    result = patch(write_build(tmp_path, text))
    assert result.returncode == 2
    assert words in result.stderr


def test_deps_in_a_loaded_file_are_counted(tmp_path):
    build = write_build(tmp_path, 'load(":deps.bzl", K = "ALL")\ncc_binary(name = "a", deps = K)')
    build.with_name("deps.bzl").write_text(
        f"ALL = {[*PLAN.labels, '//tensorflow/core:direct_session']}"
    )
    assert make_patch(PLAN, build).files == ()


def test_a_variable_that_another_rule_uses_is_not_pruned(tmp_path):
    text = f'K = [\n    "{KERNELS}tile_ops",\n]\ncc_binary(name = "a", deps = K)\n'
    text += 'cc_test(name = "t", deps = K)'
    result = make_patch(PLAN, write_build(tmp_path, text), prune=True)
    assert result.removed == ()
    assert "other rules may rely" in result.notes[-1]


def test_a_hostile_op_name_stays_text(tmp_path):
    model = write_graph(tmp_path / "g", MODEL.read_text(), node("n", 'X"]\nfail("out")\x1b[2J'))
    build = write_build(tmp_path, PLAIN)
    result = run("patch", model, "--tf", "2.14", "--build", build, "--write")
    assert result.returncode == 1
    assert "\x1b" not in result.stderr
    assert b"fail" not in build.read_bytes()


def test_links_and_modes_survive(tmp_path):
    real = write_build(tmp_path, PLAIN)
    real.chmod(0o640)
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/client").symlink_to(real.parent)
    (tmp_path / "tree/BUILD").symlink_to(real)
    diff = patch("tree/client/BUILD", cwd=tmp_path).stdout
    subprocess.run(["git", "apply", "--check"], input=diff, text=True, cwd=tmp_path, check=True)
    assert patch(tmp_path / "tree/BUILD", "--write").returncode == 0
    assert (tmp_path / "tree/BUILD").is_symlink()
    assert (b"cwise_op" in real.read_bytes(), real.stat().st_mode & 0o777) == (True, 0o640)


def test_a_full_disk_leaves_the_file_as_it_was(tmp_path):
    build = write_build(tmp_path, PLAIN)
    result = patch(
        build, "--write", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))
    )
    assert result.returncode == 2
    assert "cannot write it" in result.stderr
    assert (build.read_bytes(), os.listdir(build.parent)) == (PLAIN, ["BUILD"])


def test_a_kill_while_writing_leaves_the_file_as_it_was(tmp_path):
    build = write_build(tmp_path, PLAIN)
    script = (
        "import os, resolver.cli; os.fsync = lambda _: os.kill(os.getpid(), 9); resolver.cli.main()"
    )
    command = [sys.executable, "-c", script, "patch", MODEL, "--build", build, "--write"]
    assert subprocess.run(command, cwd=ROOT).returncode == -9
    assert build.read_bytes() == PLAIN


def test_two_runs_at_once_lose_nothing(tmp_path):
    build = write_build(tmp_path, PLAIN)
    patches = [make_patch(resolve(m, tf="2.14"), build) for m in (MODEL, EXAMPLES / "mfcc.pb")]
    with ThreadPoolExecutor() as pool:
        errors = [future.exception() for future in [pool.submit(each.write) for each in patches]]
    assert sorted(map(type, errors), key=str) == [type(None), InputError]
    assert BuildFile.read(build).data == patches[errors.index(None)].files[0].after


def test_slim_needs_a_checkout(tmp_path):
    result = patch(write_build(tmp_path, PLAIN), "--slim")
    assert result.returncode == 2
    assert "Give the checkout with --tf" in result.stderr
