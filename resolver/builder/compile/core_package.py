"""What a core contributes to a generated workspace."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

PACKAGE = "resolver_runtime"
"""The Bazel package that a core fills."""
SESSION = "//tensorflow/core:direct_session"
"""TensorFlow's label for the part of the core that runs graphs."""
HARDENING = ("-fstack-protector-strong", "-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=2")
"""Compiler options for all code but the client's own, since kernels parse untrusted input."""


@dataclass(frozen=True)
class OptionalLibrary:
    """A library that is compiled and linked only if some file includes its headers."""

    label: str
    files: Callable[[], Mapping[str, str | Path]] = dict
    """What it adds to the core's package."""
    licences: Mapping[str, Path] = field(default_factory=dict)
    forced_headers: tuple[str, ...] = ()
    """Headers to include ahead of the file that needs the library."""


@dataclass(frozen=True)
class CorePackage:
    """TensorFlow without its kernels. Every model gets the same files, so they stay cached."""

    files: Mapping[str, str | Path]
    """Each is a text to write, or a path to link to.

    The BUILD file defines two public `cc_library` rules. Everything is compiled with `headers`,
    and every library links `core`, whose `linkopts` therefore reach every library.
    """
    include_dirs: tuple[Path, ...]
    """Where `headers` finds TensorFlow's headers. Any others are taken from the source tree."""
    flags: tuple[str, ...] = ()
    """Options for `bazel build`."""
    copts: tuple[str, ...] = ()
    """Compiler options for kernels, op definitions and their helpers."""
    source_copts: Callable[[str], tuple[str, ...]] = lambda source: ()
    """More options for one file of the tree. Each distinct answer costs a precompiled header."""
    precompiled: Mapping[tuple[str, ...], str] = field(default_factory=dict)
    """The labels of the core's own precompiled headers, by their compiler options."""
    check_header: str = "check_selection.h"
    """Follows each of TensorFlow's files, and fails the build if an override had no effect."""
    sources: tuple[str, ...] = ()
    """Files of the tree that must be linked although nothing refers to them."""
    provided: frozenset[str] = frozenset()
    """Files of the tree that `core` holds, and that must not be compiled again."""
    ops: frozenset[str] = frozenset()
    """Ops that `core` has kernels for. Unless they are defined, every session logs errors."""
    companions: Mapping[str, Path] = field(default_factory=dict)
    """The files that must stay beside the library, by name."""
    families: tuple[tuple[str, ...], ...] = ()
    """Groups of the core's files that are compiled, each as one unit, only if a link needs them."""
    optional_libraries: Callable[[Collection[str]], Sequence[OptionalLibrary]] = lambda files: ()
    """What some files of the tree need besides `headers` and `core`."""
    licences: Mapping[str, Path | str] = field(default_factory=dict)
    """The licences of all that `core` holds, by the paths under which they are delivered."""
    batches: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The files that `core` compiles together, by the name of their object."""
    applies_relocations: bool = False
    """Whether `core` has the function with which a library can have packed relocations."""
