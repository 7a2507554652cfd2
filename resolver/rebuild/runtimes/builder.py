"""What the user's own workspace and a generated one have in common."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from resolver.bazel.executable import Bazel
from resolver.bazel.invocation import Invoker
from resolver.plan import Plan, Provision
from resolver.rebuild.compile.units import Unit
from resolver.rebuild.options import Options


@dataclass(frozen=True)
class Job:
    """One build, with everything that the options left open settled."""

    plan: Plan
    """For the TensorFlow that is linked, which need not be the one that the BUILD file is for."""
    tree: Path
    bazel: Bazel
    options: Options
    on_progress: Callable[[str], None]


@dataclass(frozen=True)
class Built:
    """A library in Bazel's output tree."""

    library: Path
    probe: Path | None = None
    companions: Mapping[str, Path] = field(default_factory=dict)
    units: tuple[Unit, ...] = ()
    link_map: Path | None = None
    is_c_api: bool = False
    others: tuple[Path, ...] = ()
    """The libraries that are built to be shipped with it."""
    licences: Mapping[str, Path | str] = field(default_factory=dict)
    """Those of all that was linked, by the names under which they are shipped."""
    batches: Mapping[str, Sequence[str]] = field(default_factory=dict)


class Builder(Protocol):
    invoker: Invoker
    provisions: list[Provision]
    """Those of the plan that this runtime has a use for."""

    def command(self) -> list[str]: ...

    def run(self) -> object:
        """Run Bazel, whether or not that makes a library."""

    def build(self) -> Built: ...
