"""Helpers that every test folder shares."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"


def unavailable(reason):
    """Skip for want of a tool, except in CI, where everything must run."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def run(*arguments, env=None, **options):
    """Run the command line as a user does. No input may ever end in a traceback."""
    options.setdefault("text", True)
    result = subprocess.run(
        [sys.executable, "-m", "resolver", *map(str, arguments)],
        capture_output=True,
        env={**os.environ, "PYTHONPATH": str(ROOT), **(env or {})},
        **options,
    )
    assert "Traceback (most recent call last)" not in str(result.stderr), result.stderr
    return result
