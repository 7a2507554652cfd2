"""Small libraries with packed relocations, and the kinds of library that must not have them."""

import ast
import re
import subprocess
from functools import partial

import pytest
from elftools.elf.elffile import ELFFile

from resolver.builder.compile.packing import can_pack
from resolver.builder.toolchain import compilers, emulators, zig
from resolver.builder.toolchain.platforms import host_platform, platform_named
from resolver.host.downloads import Fetcher
from resolver.host.folders import synchronize
from tests.support import ROOT

ACTIONS = (ROOT / "templates/workspace/actions.bzl").read_text()
PACKING = ast.literal_eval(re.search(r"^_PACKING = (\[.*?\])", ACTIONS, re.S | re.M)[1])
SCRIPT = re.search(r'^_PACKING_SCRIPT = "(.*)"', ACTIONS, re.M)[1]
# The gaps between pointers fall on both sides of the end of a bitmap, with 32 bits and with 64.
PLACES = sorted(
    {*range(200), *(step * k + 500 * step for step in (2, 31, 32, 63, 64) for k in range(4))}
)
LIBRARY = f"""
static char targets[{PLACES[-1] + 1}];
static const int places[] = {{{", ".join(map(str, PLACES))}}};
char* const constant[] = {{{", ".join(f"[{n}] = targets + {n}" for n in PLACES)}}};
static char* volatile variable = targets + 1;
static int was_ready;
/* Like `stderr` in a real library, it needs a relocation that cannot be packed. */
extern char** environ;

__attribute__((constructor)) static void Start(void) {{
  was_ready = environ && variable == targets + 1;
}}

__attribute__((visibility("default"))) char* const* checked_table(void) {{
  char* const* volatile table = constant;
  unsigned next = 0;
  for (int place = 0; place <= {PLACES[-1]}; ++place) {{
    const int is_set = place == places[next];
    if (table[place] != (is_set ? targets + place : 0)) return 0;
    next += is_set;
  }}
  return was_ready ? table : 0;
}}
"""
PROGRAM = """
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

char** checked_table(void);

int main(void) {
#ifdef LOADS
  char** table = ((char** (*)(void))dlsym(dlopen("./libsome.so", RTLD_NOW), "checked_table"))();
#else
  char** table = checked_table();
#endif
  const int is_writable = read(open("/dev/zero", O_RDONLY), table, 1) == 1;
  puts(!table ? "wrong pointers" : is_writable ? "writable" : "right, and read-only");
}
"""
HAZARDS = {
    "a thread-local pointer": (
        'static thread_local const char* p = "a"; extern "C" void* f() { return &p; }',
        (),
    ),
    "exported data": ('const char* name = "a";', ()),
    "an exported template": ("template <int> void f() {} template void f<1>();", ()),
    "an allocator": ('extern "C" void* malloc(unsigned long) { return nullptr; }', ()),
    "an indirect function": (
        'static void real() {} extern "C" { static auto pick() { return real; } }'
        '[[gnu::ifunc("pick"), gnu::visibility("hidden")]] void g(); extern "C" void f() { g(); }',
        (),
    ),
    "its own DT_INIT": ('extern "C" void f() {}', ("-Wl,-init,f",)),
    "a pointer in its code": ('asm(".text; .p2align 3; 1: .quad 1b");', ("-Wl,-z,notext",)),
    "another linker": ('extern "C" void f() {}', ("-fuse-ld=bfd",)),
}


def link(compiler, folder, *arguments):
    command = [*compiler.command, *compiler.flags, *compiler.link_flags, "-fPIC", *arguments]
    libraries = [flag for flag in compiler.libraries if "++" not in flag]
    subprocess.run([*command, "-ldl", *libraries], cwd=folder, check=True)


def make_library(compiler, folder, level="-Os"):
    files = {"some.c": LIBRARY, "main.c": PROGRAM, "packing.lds": SCRIPT}
    synchronize(folder, files | compiler.placed_files)
    sources = ("some.c", ROOT / "native/static/packed_relocations.c")
    options = (level, "-fstack-protector-strong", "-fvisibility=hidden", "-Wl,-z,relro,-z,now")
    if compiler.is_pinned:
        sources += (f"-Wl,-T,{ROOT}/native/static/exception_index.lds",)
    library = partial(link, compiler, folder, "-shared", *options, *sources)
    library("-o", "ordinary.so")
    assert can_pack(folder / "ordinary.so")
    library(*PACKING, "-Wl,-T,packing.lds", "-o", "libsome.so")
    listed = subprocess.check_output(["readelf", "-rW", folder / "libsome.so"], text=True)
    assert "_RELATIVE" not in listed
    for name in ("ordinary.so", "libsome.so"):
        assert_old_loaders_find_the_plt(folder / name)


def assert_old_loaders_find_the_plt(library):
    """Before 2.23, glibc reads both tables of relocations as one."""
    with library.open("rb") as stream:
        tags = ELFFile(stream).get_section_by_name(".dynamic").iter_tags()
        values = {tag["d_tag"]: tag["d_val"] for tag in tags}
    table = "DT_RELA" if "DT_RELA" in values else "DT_REL"
    assert values[table] + values[f"{table}SZ"] == values["DT_JMPREL"]


def assert_runs(compiler, folder, *options, prefix=()):
    link(compiler, folder, *compiler.program_flags, "main.c", *options, "-o", "main")
    printed = subprocess.check_output([*prefix, "./main"], cwd=folder, text=True)
    assert printed == "right, and read-only\n"


@pytest.fixture(scope="module")
def own():
    return zig.with_lld(compilers.system_compiler(), Fetcher())


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_a_loaded_library_has_its_pointers_before_its_constructors_run(own, level, tmp_path):
    make_library(own, tmp_path, level)
    assert_runs(own, tmp_path, "-DLOADS")


@pytest.mark.parametrize("way", ["-fuse-ld=bfd", "-fuse-ld=gold", "-no-pie"])
def test_binutils_can_strip_it_and_link_to_it(own, way, tmp_path):
    make_library(own, tmp_path)
    stripped = subprocess.run(["strip", tmp_path / "libsome.so"], capture_output=True, text=True)
    assert (stripped.returncode, stripped.stderr) == (0, "")
    assert_runs(own, tmp_path, way, "-Wl,--fatal-warnings", "./libsome.so")


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        host_platform().name,
        "linux-aarch64",
        pytest.param("linux-armv7", marks=pytest.mark.extended),
    ],
)
def test_it_works_with_the_pinned_compiler(name, tmp_path):
    platform, fetcher = platform_named(name), Fetcher()
    compiler, prefix = (
        zig.pinned_compiler(platform, "", fetcher),
        emulators.emulator(platform, fetcher),
    )
    make_library(compiler, tmp_path)
    assert_runs(compiler, tmp_path, "-DLOADS", prefix=prefix)
    assert_runs(compiler, tmp_path, "./libsome.so", prefix=prefix)


@pytest.mark.parametrize(("source", "options"), HAZARDS.values(), ids=HAZARDS)
def test_a_library_that_may_be_used_before_it_is_initialized_is_not_packed(
    own, source, options, tmp_path
):
    synchronize(tmp_path, {"some.cc": source, **own.placed_files})
    link(own, tmp_path, "-shared", "some.cc", *options, "-o", "libsome.so")
    assert not can_pack(tmp_path / "libsome.so")
