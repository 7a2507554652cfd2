"""The platforms that libraries can be built for. To add one, add a record to `PLATFORMS`."""

import platform
import sys
from dataclasses import dataclass, replace

from resolver.errors import InputError

OLDEST_GLIBC = (2, 17)
"""A library that is built for a named platform runs with this release and all later ones."""


@dataclass(frozen=True)
class InstructionSet:
    name: str
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Platform:
    name: str
    machines: tuple[str, ...]
    """The values of `uname -m` on this platform."""
    triple: str
    elf_machine: str
    bazel_cpu: str
    constraint: str
    """Its processor's name under `@platforms//cpu`."""
    march: str
    """The instruction set that every machine of the platform has."""
    flags: tuple[str, ...]
    """What compilers need besides `-march`."""
    loader: str
    native_flags: tuple[str, ...] = ()
    """The flags that TensorFlow's own builds use. Builds with the system compiler use them too."""
    wider_sets: tuple[InstructionSet, ...] = ()
    """Optional vector instruction sets, widest first. A library picks one at run time."""

    @property
    def processor(self) -> str:
        return self.triple.partition("-")[0]

    @property
    def instruction_sets(self) -> tuple[InstructionSet, ...]:
        """Those that vector loops are compiled for: the wider ones, and then the baseline."""
        return (*self.wider_sets, InstructionSet("baseline"))

    @property
    def is_musl(self) -> bool:
        """Whether its C library is musl, as on Alpine. The others have glibc."""
        return self.triple.endswith("-musl")


def _with_musl(glibc: Platform) -> Platform:
    return replace(
        glibc,
        name=f"{glibc.name}-musl",
        triple=f"{glibc.processor}-linux-musl",
        loader=f"/lib/ld-musl-{glibc.processor}.so.1",
    )


_WITH_GLIBC = (
    Platform(
        name="linux-x86_64",
        machines=("x86_64", "amd64"),
        triple="x86_64-linux-gnu",
        elf_machine="EM_X86_64",
        bazel_cpu="k8",
        constraint="x86_64",
        march="x86-64",
        flags=(),
        loader="/lib64/ld-linux-x86-64.so.2",
        native_flags=("-msse3",),
        wider_sets=(
            InstructionSet("avx512", ("-mavx512f", "-mfma")),
            InstructionSet("avx2", ("-mavx2", "-mfma")),
        ),
    ),
    Platform(
        name="linux-aarch64",
        machines=("aarch64", "arm64"),
        triple="aarch64-linux-gnu",
        elf_machine="EM_AARCH64",
        bazel_cpu="aarch64",
        constraint="aarch64",
        march="armv8-a",
        flags=(),
        loader="/lib/ld-linux-aarch64.so.1",
    ),
    Platform(
        name="linux-armv7",
        machines=("armv7l", "armv8l"),
        triple="arm-linux-gnueabihf",
        elf_machine="EM_ARM",
        bazel_cpu="armhf",
        constraint="armv7",
        march="armv7-a",
        flags=("-mfpu=neon", "-mfloat-abi=hard", "-mthumb"),
        loader="/lib/ld-linux-armhf.so.3",
    ),
)
PLATFORMS = (*_WITH_GLIBC, *map(_with_musl, _WITH_GLIBC[:2]))


def platform_named(name: str) -> Platform:
    for known in PLATFORMS:
        if known.name == name:
            return known
    names = ", ".join(known.name for known in PLATFORMS)
    raise InputError(f"{name}: no such platform", f"Choose one of {names}.")


def host_platform() -> Platform:
    """The machine that resolver runs on. No other code in the builder detects it."""
    machine = platform.machine()
    # That is the kernel's, and a Raspberry Pi may run a 32-bit system on a 64-bit kernel.
    if machine == "aarch64" and sys.maxsize < 1 << 32:
        machine = "armv8l"
    for known in _WITH_GLIBC:
        if platform.system() == "Linux" and machine in known.machines:
            return known
    raise InputError(
        f"resolver cannot build on {platform.system()} {platform.machine()}",
        "Build on Linux on x86-64, in a container if necessary.",
    )
