"""A small library, really linked, whose objects lie where Bazel would put them."""

import shutil
import subprocess
from dataclasses import replace

import pytest

import resolver
from resolver.builder.compile.units import Select, Unit, registering_units
from resolver.builder.report.measuring import measure_map
from tests.support import EXAMPLES, unavailable

BIN = "bazel-out/k8-opt/bin"
KERNELS = "tensorflow/core/kernels"
TIMES = {
    f"{KERNELS}/cwise_op_log.cc": 7.25,
    "native_client/deepspeech.cc": 11.5,
    "resolver_runtime/third_party/abseil/absl/strings/cord.cc": 2.0,
    "resolver_runtime/generated/tensorflow/core/protobuf/config.pb.cc": 3.0,
}


@pytest.fixture(scope="session")
def speech_plan():
    return resolver.resolve([EXAMPLES / "mfsc.pb"], tf="2.14")


@pytest.fixture(scope="session")
def link(speech_plan, tmp_path_factory):
    """`link(linker)` gives a report. Each object holds a table of a size that a test can know."""
    folder = tmp_path_factory.mktemp("a library")
    units = registering_units(speech_plan, speech_plan.provisions, Select.TYPES)
    units.append(
        Unit(f"{KERNELS}/strided_slice_op_inst_0.cc", f"//{KERNELS}:strided_slice_op", helper=True)
    )
    unit = {
        u.source.rpartition("/")[2]: f"{BIN}/resolver_kernels/objects/{u.object_name}"
        for u in units
    }
    objects = {
        unit["cwise_op_log.cc"]: 90_000,
        unit["strided_slice_op.cc"]: 80_000,
        unit["strided_slice_op_inst_0.cc"]: 70_000,
        unit["math_ops.cc"]: 60_000,
        f"{BIN}/resolver_runtime/objects/tensorflow/core/framework/tensor.pic.o": 50_000,
        f"{BIN}/resolver_runtime/_objs/abseil/cord.pic.o": 40_000,
        f"{BIN}/native_client/_objs/bundle/deepspeech.pic.o": 30_000,
        "config.pb.pic.o": 20_000,
    }
    for number, (path, size) in enumerate(objects.items()):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        source = (
            f"const char table_{number}[{size}] = {{{number + 1}}};\n"
            f"char zeros_{number}[500000];\n"
            f"static const char dead_{number}[300000] __attribute__((used)) = {{1}};\n"
            f'const char* a_function_with_a_long_name_{number}(void) {{ return "shared text"; }}\n'
        )
        options = ("-fPIC", "-O1", "-ffunction-sections", "-fdata-sections", "-xc", "-c", "-")
        subprocess.run(["gcc", *options, "-o", path], input=source.encode(), cwd=folder, check=True)
    archive = f"{BIN}/resolver_runtime/libmessages.pic.a"
    *loose, member = objects
    subprocess.run(["ar", "rcs", archive, member], cwd=folder, check=True)

    def link(linker):
        if not shutil.which(f"ld.{linker}"):
            unavailable(f"ld.{linker} is not installed")
        library, link_map = folder / f"lib{linker}.so", folder / f"{linker}.map"
        options = (f"-fuse-ld={linker}", f"-Wl,-Map={link_map},--gc-sections,-u,table_7", "-s")
        command = ["gcc", "-shared", *options, *loose, archive, "-o", library]
        subprocess.run(command, cwd=folder, check=True)
        report = measure_map(library, link_map, speech_plan, units, TIMES)
        return replace(report, size_before=report.size + 1_500_000)

    return link
