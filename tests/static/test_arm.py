"""The example client with the static runtime, for another processor, under qemu-user."""

import re
import subprocess
from dataclasses import replace

import pytest

import resolver
from resolver.rebuild import Options, rebuild
from tests.rebuild.bench import copy_client, snapshot
from tests.support import EXAMPLES

pytestmark = pytest.mark.slow

MFSC = EXAMPLES / "mfsc.pb"


def test_it_builds_and_verifies_and_needs_only_an_old_glibc(static_bench, tmp_path):
    options = ("--runtime", "static", "--platform", "linux-aarch64", "--out", tmp_path / "out")
    build = copy_client(tmp_path, old_code=True)
    result = static_bench.rebuild(
        [MFSC], build, *options, "--tf", "2.3", "--report", tmp_path / "size.html"
    )
    assert result.returncode == 0, result.stderr
    assert "mfsc.pb: runs; 4 outputs are within" in result.stdout
    command = ["readelf", "--wide", "--file-header", "--dyn-syms", "--dynamic"]
    described = subprocess.check_output([*command, tmp_path / "out/libdeepspeech.so"], text=True)
    assert "AArch64" in described and "stdc++" not in described
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", described)) == 17
    assert "__stack_chk_guard@GLIBC" in described
    exported = re.findall(r"(?:GLOBAL|WEAK) +DEFAULT +\d+ (\w+)", described)
    assert {name[:3] for name in exported} == {"DS_"}
    assert "tensorflow/core/common_runtime/executor.cc" in (tmp_path / "size.html").read_text()


def test_a_library_with_one_kernel_taken_out_fails(static_bench, tmp_path, monkeypatch):
    monkeypatch.setenv("RESOLVER_CACHE", str(static_bench.cache))
    plan = resolver.resolve(MFSC, tf="2.14", memmapped=True)
    provisions = tuple(
        replace(p, kernel=None) if p.need.op == "Log" else p for p in plan.provisions
    )
    options = Options(
        source=static_bench.tree,
        bazel=static_bench.bazel,
        platform="linux-aarch64",
        out=tmp_path / "out",
    )
    build = copy_client(tmp_path)
    before = snapshot(tmp_path)
    with pytest.raises(resolver.FindingError, match=r"No OpKernel.*'Log'"):
        rebuild(replace(plan, provisions=provisions), build, options)
    assert snapshot(tmp_path) == before
