"""What comes of a build."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from resolver.buildfile import Patch
from resolver.plan import Plan, Provision
from resolver.rebuild.compile.units import Unit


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
    fetched: tuple[str, ...] = ()
    """What would be fetched first."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Verified:
    """What became of one model in the new library."""

    model: str
    outputs: int = 0
    """How many outputs were compared with Python TensorFlow's."""
    difference: float = 0.0
    """The largest difference in one of them, as a share of its largest magnitude, or of 1."""
    not_run: str = ""
    """Why the model was not run, if it was not."""
    loaded: bool = True
    """Whether a session of the library held it."""
    notes: tuple[str, ...] = ()
    runs: int = 0
    """How many runs were compared."""
    eager: tuple[str, ...] = ()
    """With `Options.eager`, the model's ops that were also executed eagerly."""


@dataclass(frozen=True)
class Rebuilt:
    """A library that was built, and verified unless `Options.verify` was off."""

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
    core: str = ""
    """The release of the TensorFlow that is in it. `plan` is for that one."""
    platform: str = ""
    tree: Path | None = None
    """The source that it was compiled from."""
    batches: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The objects in which several files of that tree were compiled together, by name."""
    optimized: tuple[Path, ...] = ()
    """With `Options.optimize`, the models that the library is for, in place of the given ones."""
    converted: tuple[Path, ...] = ()
    """The copies of those models whose own format the C API cannot read."""
    executed: tuple[Provision, ...] = ()
    """The planned kernels that ran while the library was verified."""
