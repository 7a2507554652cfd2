"""`resolver fold`, as a user runs it."""

import os
import shutil

import pytest

import resolver
from resolver.fold import fold, folding
from resolver.model import read_needs
from resolver.model.reader import read_model
from tests.support import EXAMPLES, run


def ops(path):
    return set(read_needs([path]).op_names)


def test_a_mapped_model_stays_mapped_and_loses_the_targets_that_were_promised(tf_python, tmp_path):
    model, output = tmp_path / "a model.pbmm", tmp_path / "new folder" / "folded.pbmm"
    shutil.copy(EXAMPLES / "mfsc.pbmm", model)
    result = run("fold", model.name, "-o", output, "--python", tf_python, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert "outputs are equal to the original's" in result.stdout
    assert model.read_bytes() == (EXAMPLES / "mfsc.pbmm").read_bytes()
    assert read_model(str(output))[0] == "memmapped"
    assert {"ImmutableConst", "Log"} <= ops(output) < ops(model) - {"RealDiv"}

    promise = run("ops-to-targets", model, "--tf", "2.14")
    assert "resolver fold" in promise.stdout + promise.stderr
    after = run("ops-to-targets", output, "--tf", "2.14")
    assert "resolver fold" not in after.stdout + after.stderr


def test_function_bodies_are_folded_and_text_is_written(fold_graphs, tmp_path):
    result = fold(fold_graphs / "functions.pb", tmp_path / "folded.pbtxt")
    assert result.removed_ops == ("Cast", "Erf", "Lgamma", "TopKV2")
    assert (len(result.compared), result.difference) == (1, 0)
    assert read_model(str(result.path))[0] == "graphdef_text"


def test_named_nodes_decide_what_is_dead_and_what_is_constant(fold_graphs, tmp_path):
    named = ("--fetch", "logits:0", "--feed", "keep_prob", "--keep", "weights")
    result = run("fold", fold_graphs / "training.pb", "-o", tmp_path / "folded.pb", *named)
    assert result.returncode == 0
    nodes = {node.name: node.op for node in read_model(str(tmp_path / "folded.pb"))[1][0].nodes}
    assert {"x", "labels", "version", "keep_prob", "logits"} <= set(nodes)
    assert nodes["weights"] == "Const"
    # A node that keeps its name can be fed, so what reads it is still computed.
    assert set(nodes.values()) == {"Placeholder", "Const", "Sqrt", "Neg", "Mul", "Identity"}


def test_a_graph_that_cannot_run_is_folded_with_a_warning(tf_python, tmp_path):
    constant = "attr { key: 'value' value { tensor { dtype: DT_FLOAT float_val: 4 } } }"
    typed = "attr {{ key: '{}' value {{ type: DT_FLOAT }} }}".format
    (tmp_path / "custom.pbtxt").write_text(
        f"node {{ name: 'four' op: 'Const' {typed('dtype')} {constant} }}\n"
        f"node {{ name: 'two' op: 'Sqrt' input: 'four' {typed('T')} }}\n"
        "node { name: 'y' op: 'OurOwnOp' input: 'two' }\n"
    )
    result = run("fold", tmp_path / "custom.pbtxt", "-o", tmp_path / "folded.pb")
    assert result.returncode == 0
    assert "not compared" in result.stderr and "OurOwnOp" in result.stderr
    assert ops(tmp_path / "folded.pb") == {"Const", "OurOwnOp"}


@pytest.mark.parametrize("alias", [None, os.symlink, os.link])
def test_the_model_is_never_overwritten(tmp_path, alias):
    model = output = tmp_path / "model.pb"
    shutil.copy(EXAMPLES / "mfsc.pb", model)
    if alias:
        alias(model, output := tmp_path / "alias.pb")
    result = run("fold", model, "-o", output)
    assert result.returncode == 2
    assert "the model itself" in result.stderr
    assert model.read_bytes() == (EXAMPLES / "mfsc.pb").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.pb", "-o", "out.pb"], "absent.pb"),
        ([__file__, "-o", "out.pb"], "test_command.py"),
        (["-", "-o", "out.pb"], "cannot fold a stream"),
        ([EXAMPLES / "mfsc.pb", "-o", "."], "this is a folder"),
        ([EXAMPLES / "mfsc.pb", "-o", "out.pbmm"], "only a .pbmm"),
        ([EXAMPLES / "mfsc.pb", "-o", "out.pb", "--fetch", "logit"], "Did you mean 'logits'"),
        ([EXAMPLES / "mfsc.pb", "-o", "out.pb", "--max-growth", "much"], "is not a size"),
        ([EXAMPLES / "mfsc.pb", "-o", "out.pb", "--inputs", __file__], "not an .npz"),
        ([EXAMPLES / "mfsc.pb", "-o", "out.pb", "--python", "no-such-python"], "--python"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, arguments, message):
    result = run("fold", *arguments, cwd=tmp_path)
    assert result.returncode == 2
    assert message in result.stderr and "hint: " in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_an_interpreter_without_tensorflow_is_named(tmp_path):
    (tmp_path / "tensorflow.py").write_text("raise ImportError('No module named tensorflow')")
    arguments = ("fold", EXAMPLES / "mfsc.pb", "-o", tmp_path / "out.pb")
    result = run(*arguments, env={"PYTHONPATH": f"{tmp_path}{os.pathsep}{EXAMPLES.parent}"})
    assert result.returncode == 2
    assert "pip install tensorflow" in result.stderr


def test_a_result_that_differs_is_not_written(tmp_path, monkeypatch):
    answer = {"original": {}, "result": {"mismatch": "y:0: its shape is [2], not [1]"}}
    monkeypatch.setattr(folding, "call_worker", lambda *arguments: answer)
    (tmp_path / "out.pb").write_text("earlier")
    with pytest.raises(resolver.FindingError, match="would change the output y:0: its shape"):
        fold(EXAMPLES / "mfsc.pb", tmp_path / "out.pb")
    assert (tmp_path / "out.pb").read_text() == "earlier"


def test_other_formats_are_refused(shared, tmp_path):
    result = run("fold", shared / "models/tf214/softplus_flex.tflite", "-o", tmp_path / "out.pb")
    assert result.returncode == 2
    assert "only a GraphDef" in result.stderr
