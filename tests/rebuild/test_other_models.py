"""Models of other kinds build and verify on the first try. Run with `-m extended`."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rebuild.bench import copy_client

pytestmark = pytest.mark.extended

MODELS = [
    *("while_loop.pb", "conditional.pb", "functions.pb", "tensor_list.pb", "strings.pb"),
    *("lookup_table.pb", "int64.pb", "high_rank.pb", "saved_model"),
    *("convolution.pb", "depthwise_batch_norm.pb", "c_api_kernel.pb", "mutable_table.pb"),
]


@pytest.fixture(scope="module")
def models(tmp_path_factory, tf_python):
    folder = tmp_path_factory.mktemp("models")
    script = Path(__file__).with_name("make_models.py")
    subprocess.run([sys.executable, script, folder], check=True, capture_output=True)
    return folder


@pytest.mark.parametrize("name", MODELS)
def test_it_builds_and_matches_tensorflow(name, models, bench, tmp_path):
    result = bench.rebuild([models / name], copy_client(tmp_path), "--prune", "--tolerance", "1e-5")
    assert result.returncode == 0, result.stderr
    assert re.search(r": runs; [1-9]", result.stdout), result.stdout
    assert "not computed" not in result.stderr
