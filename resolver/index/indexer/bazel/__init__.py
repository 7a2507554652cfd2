"""Bazel targets, read by evaluating the tree's own BUILD and .bzl files.

That happens in a child process, which puts a second core to work and bounds the memory that a
BUILD file can take.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from resolver.errors import InputError
from resolver.index import Problem, Target, store

Loaded = tuple[dict[str, Target], list[Problem]]


@contextmanager
def start_loading(root: Path, paths: Sequence[str]) -> Iterator[Callable[[], Loaded]]:
    """Start to load the packages that may compile `paths`. Gives a function that waits for them."""
    with tempfile.TemporaryFile() as request:
        request.write(json.dumps([str(root), paths]).encode())
        request.seek(0)
        child = subprocess.Popen(
            [sys.executable, "-m", __name__ + ".worker"],
            stdin=request,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # Run from here, so that nothing in the user's folder can be imported.
            cwd=Path(__file__).parents[4],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )

    def wait() -> Loaded:
        output, log = child.communicate()
        if child.returncode:
            lines = log.decode(errors="replace").splitlines() or [""]
            culprit = next((x for x in reversed(lines) if x.startswith("loading ")), "loading")
            raise InputError(
                f"{root}: {culprit} took too much memory or crashed: {lines[-1]}",
                "Check that Bazel itself can load that package.",
            )
        targets, problems = json.loads(output)
        return (
            {label: store.decode_target(label, row) for label, row in targets.items()},
            [Problem(*problem) for problem in problems],
        )

    with child:
        try:
            yield wait
        finally:
            child.kill()
