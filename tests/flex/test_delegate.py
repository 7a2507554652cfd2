"""One Flex delegate for many models, in real interpreters. TensorFlow's own is the oracle."""

import importlib.util
import json
import random
import subprocess
from pathlib import Path

import numpy
import pytest

from resolver.builder.options import Checks, Listener, Options
from resolver.builder.products.flex import LIBRARY, verification
from resolver.builder.products.flex.listing import ask_delegate, is_delegate
from resolver.builder.products.flex.worker import running
from resolver.builder.results import LinkedLibrary
from resolver.builder.tools import Tools
from resolver.errors import FindingError
from resolver.index import bundled_index
from resolver.model import read_needs
from resolver.plan import make_plan
from resolver.reference.worker.comparison import mismatch
from tests.flex import client
from tests.support import run, unavailable

pytestmark = pytest.mark.slow

SERVED = (
    *("between_builtins", "shared_tensors", "strings", "dynamic_shapes", "tensor_list"),
    *("nested_loops", "list_in_branches", "branches", "string_loop", "mutable_table"),
    *("table_in_loop", "two_signatures"),
)


@pytest.fixture(scope="module")
def model(tf_python, tmp_path_factory):
    """`model("strings")`: the path of a model of `models.py`."""
    folder = tmp_path_factory.mktemp("tflite")
    script = Path(__file__).with_name("models.py")
    subprocess.run([tf_python, script, folder], check=True, capture_output=True)
    return lambda name: folder / f"{name}.tflite"


@pytest.fixture(scope="module")
def build(static_bench):
    def run_build(*arguments):
        return run("build", *arguments, "--as", "flex", env=static_bench.environment)

    return run_build


@pytest.fixture(scope="module")
def built(build, model, tmp_path_factory):
    """The folder that was built in, and what the command printed."""
    folder = tmp_path_factory.mktemp("flex")
    words = numpy.array(["a b", "", "naïve café", "a b"])
    numpy.savez(folder / "inputs.npz", words=words)
    checks = ("--report", folder / "size.html", "--max-size", "3MB")
    given = (*map(model, (*SERVED, "no_flex_op")), "--inputs", folder / "inputs.npz")
    result = build(*given, *checks, "--out", folder / "dist")
    assert result.returncode == 0, result.stderr
    return folder, result.stdout + result.stderr


@pytest.fixture(scope="module")
def library(built):
    return built[0] / "dist/lib" / LIBRARY


@pytest.fixture(scope="module")
def tools():
    return Tools(Options(), Options(), Listener())


@pytest.fixture(scope="module")
def references(model, tools):
    """What the official delegate computes, by the name of each model."""
    names = (*SERVED, "untaken_branch", "training")
    plan = make_plan(read_needs(map(model, names)), bundled_index("2.14"))
    return dict(zip(names, verification.record(plan, tools, Checks()), strict=True))


@pytest.fixture(params=["tflite_runtime", "ai_edge_litert"])
def call(request, library):
    """`call(client.function, ...)`: what it returns in a process with that interpreter."""
    if importlib.util.find_spec(request.param) is None:
        unavailable(f"{request.param} is not installed")
    return lambda *arguments: client.call(request.param, library, *arguments)


@pytest.mark.parametrize("explicit", [True, False], ids=["load_delegate", "found"])
def test_every_model_gives_the_official_outputs(call, references, explicit):
    steps = {references[name].model.path: references[name].steps for name in SERVED}
    runs = {
        path: [
            (x["signature"], running.for_interpreter(running.decode(x["feeds"])))
            for x in steps[path]
        ]
        for path in steps
    }
    for path, results in call(client.outputs, runs, explicit).items():
        assert len(results) >= 3
        for step, arrays in zip(steps[path], results, strict=True):
            actual = running.encode(dict(enumerate(arrays)))
            for pair in zip(step["fetches"], actual, strict=True):
                # XNNPACK runs the builtins here, and rounds its sums in another way.
                assert not mismatch(*pair, 1e-4, noise=1e-6), (path, step["inputs"])


def test_the_build_reports_what_it_verified(built, library):
    folder, output = built
    manifest = json.loads((folder / "dist/manifest.json").read_text())
    verified = manifest["verification"]
    assert [each["name"] for each in verified["models"]] == [f"{name}.tflite" for name in SERVED]
    assert verified["ran"] == manifest["ops"]
    assert manifest["ops"]["Erf"] == ["T=DT_FLOAT"]
    assert manifest["library"]["size"] == library.stat().st_size
    assert "list_kernels.cc" in (folder / "size.html").read_text()
    assert "no_flex_op.tflite: it has no Flex op" in output


def test_it_lists_only_the_kernels_of_its_models(built, library):
    manifest = json.loads((built[0] / "dist/manifest.json").read_text())
    assert is_delegate(library)
    assert {kernel.op for kernel in ask_delegate(library).all_kernels()} == set(manifest["ops"])


def test_a_list_keeps_its_value_when_its_producer_runs_again(call, model):
    feeds = {"x": numpy.array([1, 3], "f4"), "n": numpy.array(9, "i4")}
    older, newer = feeds["x"], feeds["x"] * 2
    for _ in range(9):
        older, newer = newer, older + newer
    path = model("swapped_lists")
    (found,) = call(client.outputs, {path: [("main", feeds)]})[path]
    numpy.testing.assert_array_equal(found, [older, newer])


def test_interpreters_that_share_a_delegate_have_their_own_tables(call, model):
    assert call(client.tables, model("mutable_table")) == [4, -1, 4]


def test_lists_are_freed(call, model):
    # Each round makes 4 MB of them, so keeping them would take 200 MB.
    assert call(client.memory_growth, model("nested_loops")) < 20 << 20


def test_xnnpack_still_takes_the_builtins_after_a_resize(call, model):
    names = call(client.nodes, model("between_builtins"), 7)
    # The two partitions of Erf ops, and XNNPACK's before, between and after them.
    assert names.count("DELEGATE") == 5


def test_another_model_is_told_to_build_again(call, model):
    other_op = model("strings").read_bytes().replace(b"StringJoin", b"ReduceJoin")
    for message, op in zip(
        call(client.errors, [model("other_dtype"), other_op]), ("Erf", "ReduceJoin"), strict=True
    ):
        assert f"'{op}'" in message
        assert "resolver build MODEL... --as flex" in message


def test_a_kernel_that_fails_gives_its_message(call, model):
    feeds = {"words": numpy.array([[b"not a vector"]], object)}
    (message,) = call(client.errors, [model("dynamic_shapes")], "main", feeds)
    assert "StringSplitV2: input must be a vector" in message


def test_damaged_options_give_an_error_or_run(call, model):
    content, draw = model("branches").read_bytes(), random.Random(0)
    start = content.index(b"\x03Erf\0")
    size = int.from_bytes(content[start - 4 : start], "little")
    models = []
    for position in [*range(size)] * 4:
        damaged = bytearray(content)
        damaged[start + position] = draw.choice([0, 1, 8, 127, 255, draw.randrange(256)])
        models.append(bytes(damaged))
    messages = call(client.errors, models, "main", {"x": numpy.ones(2, "f4")})
    assert any("the options of the operator FlexErf are damaged" in (x or "") for x in messages)


def test_the_smart_pointer_suits_both_cxx_libraries(call):
    assert call(client.acquired_by_either_library) == [True, True]


def test_an_interpreter_with_other_structures_is_refused(call):
    # TfLiteTensor has 112 bytes. It had 96 in TensorFlow 2.0, and 104 in 2.1.
    for status, (message,) in call(client.in_other_layouts, [96, 104, 120, 128, 224]):
        assert status == 1
        assert "C structures" in message


def test_a_checkpoint_is_saved_before_it_is_restored(references):
    steps = references["training"].steps
    assert [step["signature"] for step in steps][-1] == "restore"
    (saved,) = (running.decode(x["fetches"]) for x in steps if x["signature"] == "save")
    assert saved["save/output_0"] == b"checkpoint"
    random = {x["name"] for step in steps for x in step["fetches"] if x["random"]}
    assert random == {"train/output_1"}


def test_verification_refuses_other_outputs(references):
    reference = references["tensor_list"]
    first, *rest = (step["fetches"] for step in reference.steps)
    wrong = running.encode({name: x * 1.001 for name, x in running.decode(first).items()})
    with pytest.raises(FindingError, match="output_0 is not what the official one gives"):
        verification.compare(reference, [wrong, *rest], Checks.tolerance, None)


def test_verification_refuses_runs_that_never_reach_the_delegate(library, references, tools):
    with pytest.raises(FindingError, match="ran none of its Flex ops"):
        verification.verify(LinkedLibrary(library), [references["untaken_branch"]], tools, Checks())


@pytest.mark.parametrize(
    ("name", "more", "code", "message"),
    [
        ("no_flex_op", (), 2, "no delegate is needed"),
        ("dataset", (), 1, "FlexReduceDataset calls one of the model's subgraphs"),
        ("strings", ("--platform", "linux-x86_64-musl"), 2, "--no-verify"),
        ("strings", ("--eager",), 2, "--eager does not apply"),
    ],
)
def test_what_cannot_be_served_is_refused(build, model, tmp_path, name, more, code, message):
    result = build(model(name), *more, "--out", tmp_path / "dist")
    assert (result.returncode, message in result.stderr) == (code, True), result.stderr
    assert not (tmp_path / "dist").exists()


def test_other_custom_ops_are_named(build, model, tmp_path):
    content = model("strings").read_bytes().replace(b"FlexStringJoin", b"JoinWordsQuick")
    (tmp_path / "custom.tflite").write_bytes(content)
    result = build(tmp_path / "custom.tflite", "--out", tmp_path / "dist")
    assert result.returncode == 1
    assert "nor a Flex delegate provides: JoinWordsQuick" in result.stderr


@pytest.mark.extended
def test_it_serves_training_and_public_models(build, model, shared, tmp_path):
    public = sorted(shared.glob("models/tf214/*_flex.tflite"))
    result = build(model("training"), *public, "--out", tmp_path)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count(": runs; ") == 4


@pytest.mark.extended
@pytest.mark.parametrize("platform", ["linux-aarch64", "linux-armv7"])
def test_it_verifies_on_arm(build, model, tmp_path, platform):
    given = map(model, ("between_builtins", "tensor_list", "string_loop"))
    result = build(*given, "--platform", platform, "--out", tmp_path)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count(": runs; ") == 3
