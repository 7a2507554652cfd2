"""Hashing, comparing and finding many strings that lie in one buffer."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

PADDING = bytes(8)
"""Every buffer ends with this, because strings are read eight bytes at a time."""
ABSENT = -1

_LAST_WORD_MASKS = np.array([(1 << 8 * (size or 8)) - 1 for size in range(8)], np.uint64)
_HIGH_BITS = np.uint64(0x8080808080808080)
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_BATCH = 1 << 15
"""How many strings are compared at once: few enough to stay in the processor's cache."""
_MOST_PROBES = 256


class Unusual(Exception):
    """The nodes must be read one at a time."""


def require(condition: object) -> None:
    if not condition:
        raise Unusual


class Strings(NamedTuple):
    data: bytes | bytearray
    starts: Array
    sizes: Array

    def take(self, chosen: Array | slice) -> "Strings":
        return Strings(self.data, self.starts[chosen], self.sizes[chosen])

    def texts(self) -> list[str]:
        data, ends = self.data, (self.starts + self.sizes).tolist()
        return [data[at:end].decode() for at, end in zip(self.starts.tolist(), ends, strict=True)]

    def hashes(self, *, only_ascii: bool = False) -> Array:
        hashes = self.sizes.astype(np.uint64)
        for chosen, rows in self._rows():
            require(not (only_ascii and np.bitwise_or.reduce(rows, axis=None) & _HIGH_BITS))
            rows ^= rows >> _HALF
            hashes[chosen] += rows @ np.cumprod(np.full(rows.shape[1], _MIXER))
        return mixed(hashes)

    def equal(self, other: "Strings") -> bool:
        """Whether each string is the same as its counterpart."""
        batches = (slice(at, at + _BATCH) for at in range(0, len(self.sizes), _BATCH))
        return np.array_equal(self.sizes, other.sizes) and all(
            np.array_equal(ours, theirs)
            for batch in batches
            for (_, ours), (_, theirs) in zip(
                self.take(batch)._rows(), other.take(batch)._rows(), strict=True
            )
        )

    def _rows(self) -> Iterator[tuple[Array, Array]]:
        """For each length in 64-bit words: which strings have it, and a row of words for each."""
        widths = (self.sizes + 7) >> 3
        for width in filter(None, np.flatnonzero(np.bincount(widths)).tolist()):
            chosen = np.flatnonzero(widths == width)
            count = len(self.data) - 8 * width + 1
            at_every_byte: Array = np.ndarray(count, f"V{8 * width}", self.data, strides=(1,))
            rows = at_every_byte[self.starts[chosen]].view("<u8").reshape(-1, width)
            rows[:, -1] &= _LAST_WORD_MASKS[self.sizes[chosen] & 7]
            yield chosen, rows


def mixed(hashes: Array) -> Array:
    result: Array = (hashes ^ hashes >> _HALF) * _MIXER
    return result


class HashIndex:
    """Where each of some distinct hashes stands. It is a table with linear probing."""

    def __init__(self, hashes: Array) -> None:
        self._hashes = hashes
        self._bits = (3 * len(hashes)).bit_length()
        self._table = np.full((1 << self._bits) + _MOST_PROBES, ABSENT, np.int32)
        waiting, slots = np.arange(len(hashes), dtype=np.int32), self._slots(hashes)
        self._table[slots] = waiting
        for _ in range(_MOST_PROBES - 1):
            holders = self._table[slots]
            lost = np.flatnonzero(holders != waiting)
            if not len(lost):
                return
            waiting, slots = waiting[lost], slots[lost] + 1
            require((hashes[holders[lost]] != hashes[waiting]).all())
            is_free = self._table[slots] == ABSENT
            self._table[slots[is_free]] = waiting[is_free]
        raise Unusual

    def find(self, hashes: Array) -> Array:
        """The position of each hash, or `ABSENT`."""
        slots = self._slots(hashes)
        found: Array = self._table[slots]
        wrong = np.flatnonzero((self._hashes[found] != hashes) & (found != ABSENT))
        while len(wrong):
            slots[wrong] += 1
            found[wrong] = holders = self._table[slots[wrong]]
            wrong = wrong[(self._hashes[holders] != hashes[wrong]) & (holders != ABSENT)]
        return found

    def _slots(self, hashes: Array) -> Array:
        return (hashes >> np.uint64(64 - self._bits)).view(np.int64)
