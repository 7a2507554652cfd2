"""TensorFlow's minor releases, and ranges of them."""

import json
import re
from collections.abc import Collection, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

from resolver.host.resources import resource

FOLDER = resource("resolver/index/history/bundled")
ANNOTATIONS = frozenset({"debug_name", "metadata", "grad_a", "grad_b", "grad_x", "grad_y"})
"""Attributes that only name or describe a node, so ignoring them changes no result."""
IGNORES_UNKNOWN_ATTRS = "Unknown attributes will be ignored"
BIAS_IS_CHANNELS_LAST = "CPU BiasOp only supports NHWC"
NORM_IS_CHANNELS_LAST = "The CPU implementation of FusedBatchNorm only supports NHWC"
PHRASES = (
    IGNORES_UNKNOWN_ATTRS,
    "NodeDef mentions attr '",
    "Make sure the Op and Kernel are registered",
    "Note that if you are loading a saved graph",
    "accessing should be done before importing",
    "`tf.contrib.resampler` should be done",
    "with these attrs: [",
    "with these attrs.  Registered devices",
    "Could not find valid device for node",
    "Could not find device for node",
    BIAS_IS_CHANNELS_LAST,
    NORM_IS_CHANNELS_LAST,
)
"""Parts of TensorFlow's messages that only some releases print, and so tell a log's release."""

_VERSION = re.compile(r"[vr]?(\d{1,2}\.\d{1,3})(?:\.(?:\d{1,3}|[x*])(?:[-.+]?[a-z][\w.+-]*)?)?")


class Wheel(NamedTuple):
    """The wheel that a release's facts were read from."""

    version: str
    """The last patch of the release, such as `2.9.3`."""
    phrases: Collection[str]
    """Those of `PHRASES` that its libraries hold."""


@cache
def _wheels() -> dict[str, Wheel]:
    rows = json.loads((FOLDER / "releases.json").read_bytes())
    return {release: Wheel(**row) for release, row in rows.items()}


def known_releases() -> list[str]:
    """`1.0`, `1.1` and so on to the newest."""
    return list(_wheels())


def wheel_of(release: str) -> Wheel:
    return _wheels()[release]


@cache
def printing(phrase: str) -> frozenset[str]:
    """The releases whose messages may contain one of `PHRASES`."""
    return frozenset(release for release, wheel in _wheels().items() if phrase in wheel.phrases)


def release_of(version: str) -> str:
    """The known release that `2.9`, `v2.9.3` or `2.9.0-rc1` belongs to, else the empty string."""
    parts = _VERSION.fullmatch(version.strip())
    return parts[1] if parts and parts[1] in _wheels() else ""


def position(release: str) -> int:
    """A release's position in `known_releases()`. Sorting by text would put 2.10 before 2.9."""
    return known_releases().index(release)


def write_spans(releases: Collection[str], order: Sequence[str]) -> str:
    """Some releases as the data files hold them: `1.0-1.4 2.3-2.3`."""
    return " ".join(f"{run[0]}-{run[-1]}" for run in _runs(releases, order))


@cache
def read_spans(spans: str) -> tuple[str, ...]:
    runs = (map(position, span.split("-")) for span in spans.split())
    return tuple(name for first, last in runs for name in known_releases()[first : last + 1])


def describe(releases: Collection[str]) -> str:
    """Some releases in words: `1.4 to 1.15, 2.3 and later`."""
    order = known_releases()

    def words(run: list[str]) -> str:
        if run[-1] == order[-1]:
            return f"{run[0]} and later"
        return run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}"

    return ", ".join(map(words, _runs(releases, order)))


def _runs(releases: Collection[str], order: Sequence[str]) -> list[list[str]]:
    return [list(run) for held, run in groupby(order, releases.__contains__) if held]
