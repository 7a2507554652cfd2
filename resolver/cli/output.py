"""Results go to standard output; progress and warnings go to standard error."""

import json
import sys
from collections.abc import Iterable, Sequence

from resolver.quoting import one_line, printable


def show(text: str = "") -> None:
    """Print a result."""
    print(printable(text), flush=True)


def show_json(document: object) -> None:
    print(json.dumps(document, indent=2), flush=True)


def show_bytes(data: bytes) -> None:
    """Print a generated file exactly as it is."""
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def show_table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print aligned columns. No cell is cut, so labels can be copied."""
    lines = [list(heads), *([one_line(cell) for cell in row] for row in rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(heads))]
    show("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def note(text: str) -> None:
    """Print progress or a warning."""
    print(printable(text), file=sys.stderr, flush=True)
