"""What a rebuild is asked, and what comes of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from resolver.bazel.executable import Bazel
from resolver.buildfile import Patch
from resolver.plan import Plan
from resolver.rebuild.compile.units import Select, Unit
from resolver.rebuild.products.client.project import Project
from resolver.system.files import StrPath

RUNTIMES = ("workspace", "wheel", "static")


@dataclass(frozen=True)
class Options:
    """The flags of `resolver rebuild`, under the same names."""

    runtime: str | None = None
    """By default `workspace` if the BUILD file is in TensorFlow's workspace, else `wheel`."""
    source: StrPath | None = None
    """TensorFlow's source tree. By default the one that the plan's index was made from."""
    rule: str | None = None
    prune: bool = False
    target: str = ""
    out: StrPath | None = None
    select: Select = Select.TYPES
    python: StrPath | None = None
    bazel: StrPath | None = None
    bazel_flags: Sequence[str] = ()
    inputs: StrPath | None = None
    tolerance: float = 1e-4
    max_size: int | None = None
    report: StrPath | None = None
    link_map: bool = False
    """Have the linker write a map even without `report`, for `report.measure`."""


@dataclass(frozen=True)
class Job:
    """One rebuild, with everything that the options left open settled."""

    plan: Plan
    project: Project
    tree: Path
    bazel: Bazel
    options: Options
    on_progress: Callable[[str], None]


@dataclass(frozen=True)
class Rehearsal:
    """What a rebuild would do."""

    runtime: str
    patch: Patch
    files: tuple[Path, ...]
    """All the user's files that would be written."""
    folder: Path
    command: tuple[str, ...]
    """What would run in `folder`."""


@dataclass(frozen=True)
class Verified:
    """What became of one model in the new library."""

    model: str
    outputs: int = 0
    """How many outputs were compared with Python TensorFlow's."""
    difference: float = 0.0
    """The largest absolute difference in them."""
    not_run: str = ""
    """Why the model was not run, if it was not."""
    loaded: bool = True
    """Whether a session of the library held it."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Built:
    """A library in Bazel's output tree."""

    library: Path
    probe: Path | None = None
    companions: Mapping[str, Path] = field(default_factory=dict)
    units: tuple[Unit, ...] = ()
    link_map: Path | None = None


@dataclass(frozen=True)
class Rebuilt:
    """A library that was built and verified."""

    plan: Plan
    runtime: str
    library: Path
    size_before: int | None
    """The size of the library that it replaces, if there was one."""
    companions: tuple[Path, ...]
    patch: Patch
    kernels: int | None
    """How many needed kernels the library was seen to register. None if it could not be asked."""
    verified: tuple[Verified, ...]
    actions: Mapping[str, int]
    """How many of Bazel's actions ran in each way: `local`, `remote cache hit` and so on."""
    log: Path
    units: tuple[Unit, ...] = ()
    profiles: tuple[Path, ...] = ()
    link_map: Path | None = None
    largest: tuple[str, ...] = ()
    """With `Options.report`, lines that say what takes the most room."""
