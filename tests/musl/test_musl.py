"""The musl platforms. Only what needs neither a build of musl nor a core runs by default."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from resolver.builder.toolchain import compilers, emulators, musl, portability, zig
from resolver.builder.toolchain.platforms import platform_named
from resolver.builder.verify.runner import compiled_program
from resolver.errors import FindingError
from resolver.host import elf
from resolver.host.downloads import Fetcher
from tests.support import ROOT, run

NAMES = ("linux-x86_64-musl", "linux-aarch64-musl")


def use_support(compiler, prefix=()):
    source = Path(__file__).with_name("use_support.c").read_text()
    # Otherwise the compiler reasons about malloc and free, and drops what is tested.
    plain = replace(compiler, flags=(*compiler.flags, "-fno-builtin"))
    program = compiled_program(plain, {"main.c": source}, "main.c")
    result = subprocess.run([*prefix, program], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "passed\n"), result.stderr


def test_the_support_code_works_in_front_of_this_machines_c_library(tmp_path, monkeypatch):
    monkeypatch.setenv("RESOLVER_CACHE", str(tmp_path))
    own = compilers.system_compiler()
    own = replace(own, platform=platform_named(NAMES[0]), link_flags=("-pthread",))
    use_support(musl.adapted(own))


@pytest.mark.extended
@pytest.mark.parametrize("platform", list(map(platform_named, NAMES)), ids=NAMES)
def test_the_support_code_works_in_front_of_musl(platform):
    fetcher = Fetcher()
    use_support(zig.pinned_compiler(platform, "", fetcher), emulators.emulator(platform, fetcher))


@pytest.mark.parametrize(
    ("libc", "name", "other"),
    [
        ("libc.musl-x86_64.so.1", "linux-x86_64-musl", "linux-x86_64"),
        ("libc.so", "linux-x86_64-musl", "linux-x86_64"),
        ("libc.so.6", "linux-x86_64", "linux-x86_64-musl"),
    ],
)
def test_a_librarys_platform_is_told_by_the_c_library_that_it_needs(libc, name, other, tmp_path):
    link = ["cc", "-shared", "-nostdlib", "-Wl,--no-as-needed", "-xc", os.devnull, "-xnone"]
    subprocess.run([*link, f"-Wl,-soname,{libc}", "-o", "stub.so"], cwd=tmp_path, check=True)
    subprocess.run([*link, "stub.so", "-o", "library.so"], cwd=tmp_path, check=True)
    library, compiler = tmp_path / "library.so", compilers.system_compiler()
    assert portability.platform_of(library).name == name
    assert (
        portability.review(library, replace(compiler, platform=platform_named(name)), False) == []
    )
    with pytest.raises(FindingError, match=f"it is not for {other}"):
        portability.review(library, replace(compiler, platform=platform_named(other)), False)


@pytest.mark.extended
@pytest.mark.parametrize("name", NAMES)
def test_three_zoo_models_give_their_stored_outputs(name, static_bench, shared, tmp_path):
    command = [sys.executable, "-m", "benchmarks.zoo", "--data", shared / "zoo", "--together"]
    command += ["--platform", name, "--keep", tmp_path]
    command += ["vocabulary_asset", "mobilenet_v2", "ode_accumulate"]
    environment = {**os.environ, **static_bench.environment}
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stdout.count("| pass |")) == (0, 3), result.stderr
    with elf.opened(tmp_path / "all/lib/libtensorflow.so.2") as library:
        assert library.needed == [f"libc.musl-{name.split('-')[1]}.so.1"]
        assert {symbol[:2] for symbol in library.exported} <= {"TF", "VE"}
    model = (shared / "zoo/vocabulary_asset/model", "--signature", "serving_default")
    for command in ("check", "verify"):
        result = run(command, *model, "--library", tmp_path / "all", env=static_bench.environment)
        assert result.returncode == 0, result.stderr
