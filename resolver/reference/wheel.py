"""Finds an installed TensorFlow, and checks that a source tree matches it."""

import mmap
import os
from dataclasses import dataclass
from pathlib import Path

from resolver.errors import InputError
from resolver.host.cache import is_created
from resolver.host.downloads import artifacts
from resolver.host.files import StrPath
from resolver.host.processes import WorkerError, call_worker
from resolver.index.tree.sources import version_of

INSTALL_TENSORFLOW = (
    "Run `resolver setup` or `pip install tensorflow`, or give --python an interpreter that has it."
)
_COMPARED = ("framework", "kernels", "common_runtime", "public", "util")
# A wheel carries the headers of LLVM, gRPC and the like, which no kernel that links needs.
_MOST_HEADERS = 100


@dataclass(frozen=True)
class Wheel:
    """An installed TensorFlow."""

    folder: Path
    version: str
    op_libraries: tuple[str, ...] = ()
    """The libraries of custom ops that are loaded into it before a model is."""

    @property
    def include(self) -> Path:
        return self.folder / "include"

    @property
    def source_version(self) -> str:
        """The release of its headers, without the suffix that a wheel's version may have."""
        return version_of(self.include) or self.version

    @property
    def framework(self) -> Path:
        """The shared library that kernels link to."""
        if found := min(self.folder.glob("libtensorflow_framework.so*"), default=None):
            return found
        raise InputError(
            f"{self.folder}: has no libtensorflow_framework.so",
            "Give --python an interpreter with a Linux wheel of TensorFlow.",
        )

    @property
    def has_new_abi(self) -> bool:
        """Whether it was compiled with libstdc++'s C++11 ABI."""
        return not self._has_symbol(b"MemmappedEnv18InitializeFromFileERKSs")

    @property
    def cxx_standard(self) -> str:
        return "17" if self._has_symbol(b"St17basic_string_view") else "14"

    def _has_symbol(self, part: bytes) -> bool:
        """The framework's mangled names tell how it was compiled."""
        with (
            self.framework.open("rb") as file,
            mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data,
        ):
            return data.find(part) >= 0

    @property
    def third_party_folders(self) -> list[str]:
        """The folders under `include` from which TensorFlow includes its small dependencies."""
        folders = []
        for repository in sorted(self.include.glob("external/*")):
            names = [name for _, _, names in os.walk(repository) for name in names]
            if len(names) <= _MOST_HEADERS and any(name.endswith(".h") for name in names):
                inside = (repository, repository / "src", repository / "public")
                folders += [str(path.relative_to(self.include)) for path in inside if path.is_dir()]
        return folders


@dataclass(frozen=True)
class Python:
    """An interpreter, and the TensorFlow that it would import."""

    program: str | None
    """None for the one that runs resolver."""
    wheel: Wheel | None


def find_python(program: StrPath | None) -> Python:
    """The given interpreter. The default is resolver's own, or else one that a build fetched."""
    wheel = find_wheel(program)
    if program is None and wheel is None and is_created(artifacts.PYTHON.folder):
        return find_python(artifacts.python_program())
    return Python(None if program is None else str(program), wheel)


def find_wheel(python: StrPath | None) -> Wheel | None:
    """The TensorFlow that an interpreter would import. It is not imported, which takes seconds."""
    try:
        found = call_worker("resolver.reference.worker.locate", {}, python)
    except WorkerError as error:
        raise InputError(
            f"{python}: does not behave as Python does: {error}",
            "Give --python an interpreter that has TensorFlow.",
        ) from error
    if found is None:
        return None
    return Wheel(Path(found["folder"]), found["version"], tuple(found["op_libraries"]))


def check_match(wheel: Wheel, tree: Path) -> None:
    """Refuse a tree that the wheel was not built from: the two would link, and then crash."""
    version = version_of(tree)
    hint = (
        f"Install tensorflow-cpu=={version} and name its interpreter with --python, or use the "
        "source of the wheel's own release, or build with --runtime workspace."
    )
    installed = wheel.source_version
    if installed != version:
        raise InputError(
            f"the wheel in {wheel.folder} is TensorFlow {installed}, "
            f"but the source in {tree} is {version}",
            hint,
        )
    differing = [
        name
        for part in _COMPARED
        for header in sorted(wheel.include.glob(f"tensorflow/core/{part}/*.h"))
        if (tree / (name := header.relative_to(wheel.include))).is_file()
        and header.read_bytes().splitlines() != (tree / name).read_bytes().splitlines()
    ]
    if differing:
        raise InputError(
            f"the wheel in {wheel.folder} was not built from the source in {tree}: "
            f"{differing[0]} differs"
            + (f", and so do {len(differing) - 1} more headers" if differing[1:] else ""),
            hint,
        )
