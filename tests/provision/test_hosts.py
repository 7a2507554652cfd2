"""Machines other than Debian on x86-64."""

import json
import platform
import shutil
import subprocess
import sys

import pytest

from resolver.builder.products.flex import interpreters
from resolver.builder.toolchain import compilers
from resolver.builder.toolchain.platforms import host_platform, platform_named
from resolver.errors import BuildError
from resolver.host.downloads import Artifact, Fetcher, mirrors, pins
from tests.in_process import run_here
from tests.support import EXAMPLES, ROOT

MFSC = EXAMPLES / "mfsc.pb"

WITHOUT_UNIX = """
import json, os, signal, sys
sys.modules.update(fcntl=None, resource=None, starlark=None)
del signal.SIGPIPE, signal.SIGHUP, signal.SIGKILL, os.killpg, os.getuid
from tests.in_process import run_here
results = [run_here(*command) for command in json.loads(sys.argv[1])]
print(json.dumps([(each.returncode, each.stdout + each.stderr) for each in results]))
"""


def test_all_that_needs_no_compiler_works_without_the_modules_of_unix(tmp_path, monkeypatch):
    (tmp_path / "log").write_text("Op type not registered 'Mfcc' in binary running on pi")
    (tmp_path / "BUILD").write_text("cc_library(name = 'a',, deps = [])")
    model, build = "demo/mfsc.pb", ("--build", "demo/native_client/BUILD")
    expected = [
        (["--help"], 0, "ops-to-targets"),
        (["example", "demo"], 0, ""),
        (["ops-to-targets", model], 0, "//tensorflow/core/kernels:"),
        (["ops", model], 0, "Log"),
        (["why", "Log", model], 0, "Log"),
        (["kernels", "Log", "--tf", "2.14"], 0, "DT_FLOAT"),
        (["requires", model], 0, "TensorFlow"),
        (["check", model, *build], 1, "lacks"),
        (["patch", model, *build, "--write"], 0, ""),
        (["check", model, *build], 0, "has everything"),
        (["check", model, "--build", "BUILD"], 2, "not valid Starlark"),
        (["header", model, "-o", "ops_to_register.h"], 0, ""),
        (["check", model, "--header", "ops_to_register.h"], 0, "has everything"),
        (["explain", "log"], 1, "mfcc_op"),
        (["cache"], 0, "downloads"),
    ]
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("RESOLVER_CACHE", str(tmp_path / "cache"))
    commands = json.dumps([command for command, _, _ in expected])
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_UNIX, commands], cwd=tmp_path)
    for (command, code, said), (found, text) in zip(expected, json.loads(printed), strict=True):
        assert (found, said in text) == (code, True), (command, text)


@pytest.mark.parametrize(
    ("system", "machine", "libc"),
    [
        ("Linux", "aarch64", "glibc"),
        ("Linux", "x86_64", ""),
        ("Darwin", "arm64", ""),
        ("Windows", "AMD64", ""),
    ],
)
@pytest.mark.parametrize("command", [["setup"], ["build", MFSC, "--out", "dist"]])
def test_another_host_is_refused_before_any_download(
    command, system, machine, libc, tmp_path, monkeypatch
):
    monkeypatch.setenv("RESOLVER_CACHE", str(tmp_path / "cache"))
    for name, value in (("system", system), ("machine", machine), ("libc_ver", (libc, ""))):
        monkeypatch.setattr(platform, name, lambda value=value: value)
    result = run_here(*command, "--offline", cwd=tmp_path)
    assert (result.returncode, "Linux on x86-64" in result.stderr) == (2, True), result.stderr
    assert not list(tmp_path.glob("cache/provisioned/*"))


@pytest.mark.parametrize(("bits", "name"), [(32, "linux-armv7"), (64, "linux-aarch64")])
def test_the_width_of_the_system_counts_and_not_the_kernels(bits, name, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    monkeypatch.setattr(sys, "maxsize", 2 ** (bits - 1) - 1)
    assert host_platform().name == name


@pytest.mark.parametrize(
    ("target", "flags", "is_used"),
    [
        ("x86_64-conda-linux-gnu", "", True),
        ("x86_64-redhat-linux", "-O2", True),
        ("aarch64-poky-linux", "-mcpu=cortex-a53 --sysroot=/sdk", False),
        ("x86_64-poky-linux", "-m64 --sysroot=/sdk", False),
        ("x86_64-linux-musl", "", False),
        ("x86_64-w64-mingw32", "", False),
    ],
)
def test_a_cross_compiler_in_cc_is_not_the_hosts(target, flags, is_used, tmp_path, monkeypatch):
    (cc := tmp_path / "cc").write_text(f"#!/bin/sh\necho {target}\n")
    cc.chmod(0o755)
    monkeypatch.setenv("CC", f"{cc} {flags}")
    monkeypatch.setenv("OECORE_TARGET_SYSROOT", "/sdk")
    assert compilers.system_compiler().command[0] == (str(cc) if is_used else shutil.which("gcc"))


def test_only_armv7_depends_on_a_debian_mirror():
    pinned = json.loads(pins.PINS_FILE.read_bytes())
    archives = pinned["archives"]
    assert {name for name in archives if not any(pin.url for pin in pins.archive(name))} == {
        *("qemu-user-static", "libc6-armhf-cross", "libgcc-s1-armhf-cross"),
        "libstdc++6-armhf-cross",
    }
    assert list(pinned["debian"]) == ["python-armhf"]


@pytest.mark.parametrize(
    ("part", "step"),
    [(0, "apt-get install qemu-user libstdc++6-armhf-cross"), (-1, "--no-verify")],
    ids=["emulator", "interpreter"],
)
def test_without_one_armv7_gets_another_way_before_anything_is_compiled(
    part, step, tmp_path, monkeypatch
):
    monkeypatch.setenv("RESOLVER_CACHE", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("RESOLVER_MIRROR", raising=False)
    monkeypatch.setattr(mirrors, "_debian_mirrors", list)
    source = Artifact("a source", "source", lambda *_: None)
    compiled = Artifact("a library", "library", lambda *_: None, made_from=(source,))
    with pytest.raises(BuildError, match="could not be fetched") as raised:
        Fetcher().require([compiled, interpreters.downloads(platform_named("linux-armv7"))[part]])
    assert step in raised.value.hint
    assert not compiled.folder.exists()
