"""A sealed object must behave as its source does, whichever linker links it."""

import random
import re
import subprocess

import pytest

from resolver.builder.forms.sealing import sealed

LIBRARY = """
#include <cstdio>
#include <stdexcept>

thread_local int calls = 40;
int order;
[[gnu::constructor(300)]] static void Second() { order = order * 10 + 2; }
[[gnu::constructor(200)]] static void First() { order = order * 10 + 1; }
int undefined();
int Unused() { return undefined(); }
int Clashing() { return 1; }
[[gnu::weak]] int Optional();
[[gnu::noinline]] int Throwing(int n) { return n ? throw std::runtime_error("caught"), 0 : 0; }

extern "C" void TF_Report() {
  try {
    Throwing(order);
  } catch (const std::exception& error) {
    std::printf("%s %d %d %d %d\\n", error.what(), order, ++calls, Clashing(), Optional ? 1 : 0);
  }
}
"""
MAIN = """
extern "C" void TF_Report();
int Clashing() { return 2; }
int Optional() { return 3; }
int main() { TF_Report(); }
"""


def sealed_object(folder, source, *flags):
    (folder / "library.cc").write_text(source)
    command = ["c++", "-O1", "-fPIC", "-ffunction-sections", "-fdata-sections", *flags, "-c"]
    subprocess.run([*command, "library.cc"], cwd=folder, check=True)
    content = sealed((folder / "library.o").read_bytes(), re.compile(r"TF_\w+"))
    (folder / "sealed.o").write_bytes(content)
    return content


def printed(folder, main, *words):
    (folder / "main.cc").write_text(main)
    subprocess.run(["c++", "-Wl,--fatal-warnings", "main.cc", *words], cwd=folder, check=True)
    return subprocess.check_output([folder / "a.out"], text=True)


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_constructors_exceptions_and_threads_work_and_no_name_clashes(linker, tmp_path):
    sealed_object(tmp_path, LIBRARY)
    assert printed(tmp_path, MAIN, "sealed.o", f"-fuse-ld={linker}") == "caught 12 41 1 0\n"


@pytest.mark.parametrize("seed", range(3))
def test_folding_functions_that_call_each_other_changes_no_result(seed, tmp_path):
    """All have nearly the same bytes, and differ only in what they lead to."""
    choose, count = random.Random(seed), 40
    callees = [choose.randrange(count) for _ in range(count)]
    factors = [choose.choice([3, 3, 3, 5]) for _ in range(count)]
    source = "".join(f"unsigned {copy}{n}(int);\n" for copy in "fg" for n in range(count))
    source += "".join(
        f"unsigned {copy}{n}(int d) "
        f"{{ return d ? {copy}{callees[n]}(d - 1) * {factors[n]} + 1 : 0; }}\n"
        for copy in "fg"
        for n in range(count)
    )

    def library(copies):
        calls = "".join(f'printf("%u ", {c}{n}(50));' for c in copies for n in range(count))
        return f'#include <stdio.h>\n{source}extern "C" void TF_Report() {{ {calls} }}'

    flags = ("-fno-asynchronous-unwind-tables", "-fno-exceptions", "-fno-inline")
    one_copy, two_copies = (sealed_object(tmp_path, library(c), *flags) for c in ("ff", "fg"))
    assert len(two_copies) == len(one_copy)
    assert printed(tmp_path, MAIN, "sealed.o") == printed(tmp_path, MAIN, "library.o")
