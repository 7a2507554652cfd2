"""The seam between a generated workspace and the library that it links."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from resolver.bazel.labels import Label
from resolver.rebuild.compile.units import Unit


class Product(Protocol):
    target: Label
    """The rule that links the library."""
    standard: str
    """The C++ of its files that say nothing else, and include nothing of TensorFlow."""
    has_the_cores_labels: bool
    """False if it was written for another release, whose labels stand for other files."""

    @property
    def other_targets(self) -> Sequence[Label]:
        """What is built with it: a probe for verification, or a library to ship beside it."""

    @property
    def labels(self) -> Iterable[str]:
        """TensorFlow's labels that it depends on."""

    def included(self) -> Collection[str]:
        """The headers of TensorFlow that its own files include."""

    def units(self) -> Sequence[Unit]:
        """The files of TensorFlow that it holds whatever the models are."""

    def bazel_flags(self, scratch: Path) -> Sequence[str]: ...

    def files(self, deps_of: Callable[[str], Iterable[str]]) -> Mapping[str, str | Path]:
        """Its packages. `deps_of` says which of resolver's targets stand for a label."""

    def add(self, label: str) -> bool:
        """Take note of a label that Bazel missed. Returns whether another try may now succeed."""

    def diagnose(self, output: str) -> tuple[str, str]:
        """The cause of a failed build and the next step, if they lie in the product."""
