"""native/fused/loops with every microkernel: for each instruction set, and each kind of ARM core.

tests/c_api/test_fused_kernels.py compares with TensorFlow, but only on this machine's best kernels.
"""

import os
import subprocess
from pathlib import Path

import pytest

from resolver import kernel_hints
from resolver.builder.tf_2_14.fused_kernels import microkernels_for, variants_for
from resolver.builder.tf_2_14.third_party import XNNPACK
from resolver.builder.toolchain import emulators, zig
from resolver.builder.toolchain.platforms import platform_named
from resolver.host.downloads import Fetcher
from resolver.host.folders import synchronize
from tests.support import ROOT

pytestmark = pytest.mark.slow

NATIVE = ROOT / "native"
HINTS = (kernel_hints.PACKED, kernel_hints.INT8, kernel_hints.DEPTHWISE)
LOOPS = ("packed_product", "packed_matrix", "quantizing", "depthwise", "row_program")
CHOOSERS = ("best_array_loops", "float_gemms", "int8_gemms")
SOURCES = (
    *(NATIVE / f"fused/loops/{name}.cc" for name in (*LOOPS, *CHOOSERS)),
    *(NATIVE / f"vector/{name}.cc" for name in ("thread_pool", "dispatch")),
    Path(__file__).with_name("self_check.cc"),
)
# As in self_check.cc.
FEATURES = ("fma", "avx2", "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512_vnni")
# All that is used of TensorFlow's header, which would need the rest of its platform.
CPU_INFO = f"""namespace tsl::port {{
enum CPUFeature {{ {", ".join(FEATURES).upper()} }};
bool TestCPUFeature(CPUFeature feature);
}}"""


def self_check(platform, folder):
    """Builds the program with the pinned Clang, and returns the command that runs it."""
    fetcher = Fetcher()
    compiler = zig.pinned_compiler(platform, "", fetcher)
    synchronize(folder, {**compiler.placed_files, "tensorflow/tsl/platform/cpu_info.h": CPU_INFO})
    xnnpack = fetcher.get(XNNPACK.artifact)
    includes = [f"-iquote{each}" for each in (folder, NATIVE, xnnpack / "src", xnnpack / "include")]
    objects = []

    def add(source, *flags):
        objects.append(f"{len(objects)}.o")
        language = ("-std=c++17", *compiler.cxx_flags) if source.suffix == ".cc" else ()
        options = ("-O1", "-fPIC", "-w", *includes, *language, *compiler.flags, *flags)
        command = [*compiler.command, *options, "-c", source, "-o", objects[-1]]
        subprocess.run(command, cwd=folder, check=True)

    for source in SOURCES:
        add(source)
    for each in platform.instruction_sets:
        add(NATIVE / "vector/microkernels.cc", f"-DRESOLVER_MICROKERNELS={each.name}", *each.flags)
    for each in variants_for(HINTS, platform):
        add(NATIVE / f"fused/loops/{each.source}.cc", f"-D{each.macro}={each.table}", *each.flags)
    for each in microkernels_for(HINTS, platform):
        architecture = [f"-march={each.architecture}"] if each.architecture else []
        add(xnnpack / each.path, "-DNDEBUG", *each.flags, *architecture)
    linking = (*compiler.link_flags, *compiler.program_flags, *objects, *compiler.libraries)
    subprocess.run([*compiler.command, *linking, "-o", "self_check"], cwd=folder, check=True)
    return [*emulators.emulator(platform, fetcher), folder / "self_check"]


def test_each_instruction_set_that_this_processor_has(third_party, tmp_path):
    command = self_check(platform_named("linux-x86_64"), tmp_path)
    present = set(Path("/proc/cpuinfo").read_text().split())
    for count in (0, 2, 3, 6, 7):
        if present.issuperset(FEATURES[:count]):
            assert subprocess.run([*command, str(count)]).returncode == 0, FEATURES[:count]


@pytest.mark.extended
@pytest.mark.parametrize(
    ("name", "cores"),
    [
        ("linux-aarch64", ["cortex-a53", "cortex-a55", "cortex-a72", "cortex-a76", "max"]),
        ("linux-armv7", ["cortex-a7", "cortex-a15"]),
    ],
)
def test_each_kind_of_arm_core(name, cores, third_party, tmp_path):
    command = self_check(platform_named(name), tmp_path)
    for core in cores:
        assert subprocess.run(command, env={**os.environ, "QEMU_CPU": core}).returncode == 0, core
