"""What the steps of a build give back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from resolver.builder.compile.units import Unit
from resolver.builder.signatures import Signatures
from resolver.buildfile import Patch
from resolver.plan import Plan, Provision

_NO_PATCH = Patch((), "")


@dataclass(frozen=True)
class LinkedLibrary:
    """A library in Bazel's output tree."""

    library: Path
    others: tuple[Path, ...] = ()
    """The libraries of the product's other targets, such as the probe for verification."""
    companions: Mapping[str, Path] = field(default_factory=dict)
    """The files that must stay beside the library, by name."""
    is_relocatable: bool = False
    """Whether it needs nothing else from Bazel's tree."""
    provisions: Sequence[Provision] = ()
    """The part of the plan that it must have."""
    licences: Mapping[str, Path | str] = field(default_factory=dict)
    """The licences of all that was linked, by the paths under which they are delivered."""
    may_be_old: bool = False
    """Whether its kernels may be from an older release of TensorFlow than those that we build."""
    # The rest is for the size report.
    link_map: Path | None = None
    tree: Path | None = None
    units: tuple[Unit, ...] = ()
    batches: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The files of the tree that were compiled together, by the name of their object."""


@dataclass(frozen=True)
class VerifiedModel:
    model: str
    outputs: int = 0
    """How many outputs were compared with Python TensorFlow's."""
    difference: float = 0.0
    """The largest difference in one of them, as a share of its largest magnitude, or of 1."""
    notes: tuple[str, ...] = ()
    runs: int = 0
    """How many runs were compared."""
    eager: tuple[str, ...] = ()
    """With `Options.eager`, the model's ops that were also executed eagerly."""
    baseline: str = ""
    """For a quantized model, what it was compared with, such as `the float model`."""
    quantization_error: float = 0.0
    """Then, the largest error of an output, as a share of its root mean square."""


@dataclass(frozen=True)
class Verification:
    tensorflow: str
    """The release of the Python TensorFlow that the library was compared with."""
    kernels: int
    """How many needed kernels the library registers."""
    executed: tuple[Provision, ...]
    """The planned kernels that the models' runs executed."""
    models: tuple[VerifiedModel, ...]


@dataclass(frozen=True)
class Package:
    """One form of the library, such as the archive or the wheel."""

    form: str
    path: Path
    verification: str = ""
    """How it was verified, beyond the verification of the shared library."""


@dataclass(frozen=True)
class BuildResult:
    plan: Plan
    """The plan for the release of TensorFlow that is in the library."""
    runtime: str
    platform: str
    library: Path
    size_before: int | None
    """The size of the library that it replaces, if there was one."""
    linked: LinkedLibrary
    verification: Verification | None
    """None if `Options.verify` was off."""
    actions: Mapping[str, int]
    """How many of Bazel's actions ran in each way: `local`, `remote cache hit` and so on."""
    size_summary: tuple[str, ...] = ()
    """With `Options.report`, lines that say what takes the most room."""
    patch: Patch = _NO_PATCH
    models: tuple[Path, ...] = ()
    """The optimized, converted or exported models, to be shipped in place of the given ones."""
    packages: tuple[Package, ...] = ()
    """The forms of `Options.forms`. Once they are delivered, `library` is the first one's file."""
    signatures: Mapping[str, Signatures] = field(default_factory=dict)
    """By the names of the models."""

    @property
    def verified(self) -> tuple[VerifiedModel, ...]:
        return self.verification.models if self.verification else ()


@dataclass(frozen=True)
class DryRun:
    """What a rebuild would do."""

    runtime: str
    files: tuple[Path, ...]
    """The user's files that would be written."""
    folder: Path
    command: tuple[str, ...]
    """What would run in `folder`."""
    fetched: tuple[str, ...]
    """What would be fetched first."""
    patch: Patch = _NO_PATCH
