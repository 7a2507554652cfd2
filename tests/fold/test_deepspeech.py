"""Folded graphs of DeepSpeech v0.9.3, in the library that Mozilla released."""

import json
import random
import subprocess
import sys
from pathlib import Path

from resolver.fold import fold
from tests.support import run


def test_log_is_all_that_it_lacks_for_the_folded_mfsc_graph(
    shared, tf_python, deepspeech_library, tmp_path
):
    folded = fold(shared / "deepspeech/v0.9.3-mfsc/output_graph.pb", tmp_path / "folded.pb").path
    result = run("check", folded, "--library", deepspeech_library("0.9.3"), "--format", "json")
    assert [missing["op"] for missing in json.loads(result.stdout)["missing"]] == ["Log"]


def test_it_hears_the_same_with_the_folded_mfcc_graph(
    shared, tf_python, deepspeech_library, tmp_path
):
    model = shared / "deepspeech/v0.9.3-mfcc/output_graph.pbmm"
    result = fold(model, tmp_path / "folded.pbmm")
    assert result.removed_ops == ("Range",)
    (tmp_path / "noise").write_bytes(random.Random(0).randbytes(32_000))
    script = Path(__file__).with_name("transcribe.py")
    arguments = (deepspeech_library("0.9.3"), tmp_path / "noise", model, result.path)
    original, folded = subprocess.check_output([sys.executable, script, *arguments]).splitlines()
    assert folded == original
    assert float(original.split()[-1]) < 0
