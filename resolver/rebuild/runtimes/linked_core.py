"""The seam between a generated workspace and the TensorFlow core that its kernels link to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

PACKAGE = "resolver_runtime"
"""The package that a runtime fills in the generated workspace."""


@dataclass(frozen=True)
class Runtime:
    """TensorFlow without its kernels. Nothing here may depend on the model, or no cache holds."""

    name: str
    files: Mapping[str, str | Path]
    """The package's files: a text to write, or a path to link to.

    Its BUILD defines two public `cc_library` rules: `headers`, with which everything is compiled,
    and `core`, which every library links, and whose `linkopts` therefore reach every library.
    """
    include_dirs: tuple[Path, ...]
    """Where `headers` finds TensorFlow's own headers. The others are taken from the source tree."""
    flags: tuple[str, ...] = ()
    """Options for `bazel build`."""
    copts: tuple[str, ...] = ()
    """Compiler options for kernels, op definitions and their helpers."""
    source_copts: Callable[[str], tuple[str, ...]] = lambda source: ()
    """More options for one file of the tree. Each distinct answer costs a precompiled header."""
    sources: tuple[str, ...] = ()
    """Files of the tree that every library holds, though nothing refers to them."""
    provided: frozenset[str] = frozenset()
    """Files of the tree that `core` holds, and that must not be compiled again."""
    ops: frozenset[str] = frozenset()
    """Ops that `core` has kernels for. Unless they are defined, every session logs errors."""
    companions: Mapping[str, Path] = field(default_factory=dict)
    """The files that must stay beside the library, by name. Empty if it is self-contained."""
    grappler: bool = True
    """Whether `core` rewrites graphs, and so needs the kernels that Grappler inserts."""
