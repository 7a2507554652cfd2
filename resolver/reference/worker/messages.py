"""TensorFlow's errors, cut down to their cause."""

from __future__ import annotations

import tensorflow

_HEADING = "Graph execution error:"


def gist(error: Exception) -> str:
    text = error.op and error.message if isinstance(error, tensorflow.errors.OpError) else ""
    lines = [line for line in str(text or error).splitlines() if line.strip() not in ("", _HEADING)]
    # TensorFlow 2 puts the Python stack of the node before the cause.
    after = [i + 1 for i, line in enumerate(lines[:-1]) if line.startswith("Node: ")]
    return lines[after[0] if after else 0].strip()[:300] if lines else type(error).__name__
