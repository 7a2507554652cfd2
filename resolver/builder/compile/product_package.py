"""What a product contributes to a generated workspace."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path

from resolver.builder.compile.units import Unit


class ProductPackage(ABC):
    labels: Collection[str]
    """TensorFlow's labels that the product depends on."""
    labels_match_core: bool = True
    """False if it was written for another release, whose labels stand for other files."""
    standard: str = "c++17"
    """The C++ standard of its files that name none, and that include nothing of TensorFlow."""
    units: Sequence[Unit] = ()
    """The files of TensorFlow that it holds whatever the models are."""
    included: Collection[str] = ()
    """The headers of TensorFlow that its own files include."""

    @abstractmethod
    def files(self, deps_of: Callable[[str], Iterable[str]]) -> Mapping[str, str | Path]:
        """Its Bazel packages. `deps_of` says which of resolver's targets stand for a label."""

    def bazel_flags(self, scratch: Path) -> Sequence[str]:
        return ()

    def add_missing_label(self, label: str) -> bool:
        """Provide a label that Bazel did not find. Returns whether another try may succeed."""
        return False

    def diagnose(self, output: str) -> tuple[str, str]:
        """The cause of a failed build and the next step, if the cause lies in the product."""
        return "", ""
