"""The reference data's edge cases: built with no `--inputs`, and held to their stored outputs."""

import json

import numpy as np
import pytest

from tests.c_api.client import Request, outcomes
from tests.support import run

pytestmark = [pytest.mark.slow, pytest.mark.extended]

NAMES = (
    "asset_read",
    "assignment_in_if",
    "denormal_divisor",
    "image_of_unknown_shape",
    "lrn_large",
    "product_of_depth_zero",
    "reference_times_one",
    "wav_input",
)


@pytest.mark.parametrize("flags", [(), ("--optimize",)], ids=["as written", "optimized"])
@pytest.mark.parametrize("name", NAMES)
def test_a_client_gets_the_stored_outputs(name, flags, static_bench, shared, tmp_path):
    data = shared / "edge-cases"
    entries = json.loads((data / "expected.json").read_text())
    assert sorted(entries) == sorted(NAMES)
    entry = entries[name]
    model, feeds, fetches = data / entry["path"], entry["feeds"], entry["fetches"]
    if entry["signature"]:
        workload = ("--signature", entry["signature"])
    else:
        workload = ("--feed", ",".join(feeds), "--fetch", ",".join(fetches))
    result = run("build", model, *workload, *flags, "--out", tmp_path, env=static_bench.environment)
    assert result.returncode == 0, result.stderr

    model = tmp_path / "models" / model.name if flags else model
    given, stored = (np.load(data / name / f"{kind}.npz") for kind in ("inputs", "outputs"))
    request = Request(
        str(model) if model.is_dir() else model.read_bytes(),
        {tensor: given[key] for tensor, key in feeds.items()},
        tuple(fetches),
        tuple(entry["tags"]),
    )
    outcome = outcomes(tmp_path / "lib/libtensorflow.so.2", {name: request})[name]
    assert outcome.stage == "done", outcome.message
    for found, key in zip(outcome.outputs, fetches.values(), strict=True):
        assert (found.dtype.kind, found.shape) == (stored[key].dtype.kind, stored[key].shape)
        if found.dtype.kind == "f":
            np.testing.assert_allclose(found, stored[key], rtol=entry["each_within"], atol=0)
        else:
            np.testing.assert_array_equal(found, stored[key])
