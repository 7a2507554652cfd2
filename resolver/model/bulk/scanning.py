"""Finding where the nodes of a GraphDef or a FunctionDef start and end."""

from collections.abc import Iterator

import numpy as np

from resolver.model import wire
from resolver.model.bulk.strings import PADDING, Array, Strings, require
from resolver.model.nodes import node_bytes
from resolver.model.wire import Span

NAME_TAG = 0x0A
_WINDOW = 1 << 20


def lengths_at(octets: Array, tags: Array) -> tuple[Array, Array]:
    """Where the values of some fields start, and their sizes.

    A length of three bytes or more comes out as 16,384 or more, but is not right.
    """
    starts = tags + 2
    sizes = octets[tags + 1].astype(np.int64)
    long = np.flatnonzero(sizes >= 0x80)
    sizes[long] += (octets[starts[long]].astype(np.int64) << 7) - 0x80
    starts[long] += 1
    return starts, sizes


def batches(message: Span, field: int, others: list[tuple[int, int | Span]]) -> Iterator[Strings]:
    """The nodes in one field of a message, less large weights. `others` gets its other fields."""
    position, end = message.start, message.start + message.size
    while position < end:
        window = message.source.read(position, min(_WINDOW, end - position))
        runs = _Runs(window, field)
        starts, sizes = [], []
        pieces, used, offset = [window], len(window), 0
        while offset < len(window):
            if run := runs.starting_at(offset):
                starts.append(runs.starts[run])
                sizes.append(runs.sizes[run])
                offset = int(starts[-1][-1] + sizes[-1][-1])
                continue
            rest = Span(message.source, position + offset, end - position - offset)
            number, value, size = rest.first_field()
            offset += size
            if number == field:
                pieces.append(node_bytes(wire.as_span(value)))
                starts.append(np.array([used]))
                sizes.append(np.array([len(pieces[-1])]))
                used += len(pieces[-1])
            else:
                others.append((number, value))
        require(offset)
        position += offset
        if starts:
            data = b"".join([*pieces, PADDING])
            yield Strings(data, np.concatenate(starts), np.concatenate(sizes))


class _Runs:
    """All that looks like a small node in a window.

    Some of it lies inside names or weights. But where one is known to be a node, so is the next
    if it starts where the first ends.
    """

    def __init__(self, window: bytes, field: int) -> None:
        octets = np.frombuffer(window, np.uint8)
        tags = np.flatnonzero(octets[:-3] == field << 3 | wire.BYTES)
        tags = tags[(octets[2:][tags] == NAME_TAG) | (octets[3:][tags] == NAME_TAG)]
        starts, sizes = lengths_at(octets, tags)
        fit = (octets[starts] == NAME_TAG) & (sizes < 1 << 14) & (starts + sizes <= len(window))
        self._tags, self.starts, self.sizes = tags[fit], starts[fit], sizes[fit]
        following = np.append(self._tags[1:], -1)
        self._lasts = np.flatnonzero(self.starts + self.sizes != following)

    def starting_at(self, offset: int) -> slice | None:
        first = int(self._tags.searchsorted(offset))
        if first == len(self._tags) or self._tags[first] != offset:
            return None
        return slice(first, int(self._lasts[self._lasts.searchsorted(first)]) + 1)
