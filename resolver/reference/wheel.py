"""Finds an installed TensorFlow, and checks that a source tree matches it."""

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


@dataclass(frozen=True)
class Wheel:
    """An installed TensorFlow."""

    folder: Path
    version: str

    @property
    def include(self) -> Path:
        return self.folder / "include"

    @property
    def source_version(self) -> str:
        """The release of its headers, without the suffix that a wheel's version may have."""
        return version_of(self.include) or self.version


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
    return Wheel(Path(found["folder"]), found["version"]) if found else None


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
