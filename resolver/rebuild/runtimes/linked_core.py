"""The seam between a generated workspace and the TensorFlow core that its kernels link to."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

PACKAGE = "resolver_runtime"
"""The package that a runtime fills in the generated workspace."""
HARDENING = ("-fstack-protector-strong", "-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=2")
"""Compiler options for all code but the client's own. Kernels parse untrusted inputs."""


@dataclass(frozen=True)
class Extra:
    """A library that is compiled and linked only if some file includes its headers."""

    label: str
    files: Callable[[], Mapping[str, str | Path]] = dict
    """What it adds to the runtime's package."""
    licences: Mapping[str, Path] = field(default_factory=dict)
    forced_headers: tuple[str, ...] = ()
    """They are included ahead of the file."""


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
    precompiled: Mapping[tuple[str, ...], str] = field(default_factory=dict)
    """The labels of the precompiled headers that it has itself, by all their options."""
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
    families: tuple[tuple[str, ...], ...] = ()
    """Files of the core that `core` leaves out until a link asks. Each group is one compilation."""
    extras: Callable[[Collection[str]], Sequence[Extra]] = lambda sources: ()
    """What some files of the tree need besides `headers` and `core`."""
    licences: Mapping[str, Path | str] = field(default_factory=dict)
    """Those of all that `core` holds, by the names under which they are shipped."""
    batches: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The objects of `core` in which several files of the tree are compiled together, by name."""
