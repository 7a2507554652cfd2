"""The releases of Bazel that a TensorFlow tree can be built with."""

import re
from pathlib import Path
from typing import NamedTuple

from resolver.index.tree.checkout import Checkout

_VERSION = r"['\"](\d+\.\d+\.\d+)['\"]"
_RANGES = (
    rf"_TF_MIN_BAZEL_VERSION = {_VERSION}\s+_TF_MAX_BAZEL_VERSION = {_VERSION}",
    rf"check_bazel_version\({_VERSION},\s*{_VERSION}\)",
)


class BazelRange(NamedTuple):
    oldest: tuple[int, ...]
    newest: tuple[int, ...]
    """It may be a prefix: `(6,)` stands for every 6.x."""

    def admits(self, version: tuple[int, ...]) -> bool:
        return self.oldest <= version and version[: len(self.newest)] <= self.newest

    def __str__(self) -> str:
        oldest, newest = (".".join(map(str, end)) for end in self)
        return f"Bazel {oldest} to {newest}{'' if self.newest[1:] else '.x'}"


def bazel_range(tree: Path) -> BazelRange | None:
    """The range that `./configure` enforces, or else the series of `.bazelversion`."""
    checkout = Checkout(tree)
    for pattern in _RANGES:
        if ends := re.search(pattern, checkout.optional_text("configure.py")):
            return BazelRange(*map(_numbers, ends.groups()))
    if pinned := re.match(r"\s*(\d+\.\d+\.\d+)", checkout.optional_text(".bazelversion")):
        return BazelRange(_numbers(pinned[1]), _numbers(pinned[1])[:1])
    return None


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(".")))
