"""Reads Bazel targets by evaluating the tree's own BUILD and .bzl files.

The evaluation runs in a child process, which limits the memory that a BUILD file can take.
"""

import os
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from resolver.errors import InputError
from resolver.host.processes import WorkerError, call_worker
from resolver.index import Problem, Target, store


def load_targets(root: Path, paths: Sequence[str]) -> tuple[dict[str, Target], list[Problem]]:
    """The targets of the packages that may compile `paths`, and what could not be evaluated."""
    if not all(map(find_spec, ("starlark", "resource"))):
        raise InputError(
            f"{root}: a checkout can be indexed only on Linux, or on a Mac with Apple's processor",
            "Name the nearest bundled release, as in --tf 2.14. Or run `resolver index` on such a "
            "machine, and give --tf the file that it writes.",
        )
    environment = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with tempfile.NamedTemporaryFile("r") as status:
        request = {"root": str(root), "paths": paths, "status": status.name}
        try:
            targets, problems = call_worker(f"{__name__}.worker", request, environment=environment)
        except WorkerError as error:
            raise InputError(
                f"{root}: loading {status.read()} took too much memory or crashed: {error}",
                "Check that Bazel itself can load that package.",
            ) from error
    return (
        {label: store.decode_target(label, row) for label, row in targets.items()},
        [Problem(*problem) for problem in problems],
    )
