"""Splitting NodeDefs into columns: names, inputs, and the kind of node that each is."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from resolver.model.bulk.scanning import NAME_TAG, lengths_at
from resolver.model.bulk.strings import PADDING, Array, Strings, mixed, require
from resolver.model.graph import Node
from resolver.model.nodes import decode_rest

_OP_TAG, _INPUT_TAG, _DEVICE_TAG, _ATTR_TAG, _DEBUG_TAG = 0x12, 0x1A, 0x22, 0x2A, 0x32
_FEW = 16
"""With so few nodes left, a step of NumPy for each of their inputs is slower than a loop."""
_MOST_ATTRS = 64
_SHORT = 512


class Columns(NamedTuple):
    """Starts are offsets into a text. The inputs of all nodes stand together, in order."""

    kinds: Array
    name_starts: Array
    name_sizes: Array
    name_hashes: Array
    input_counts: Array
    input_starts: Array
    input_sizes: Array
    is_control: Array
    is_first_output: Array
    source_sizes: Array
    """Of the node's name within an input such as `^a` or `a:1`."""
    source_hashes: Array


def decode(batches: Iterable[Strings], most: int) -> tuple[Columns, bytearray, list[Node]]:
    """The columns, their text, and the kinds: nodes without a name or inputs."""
    decoder, parts, count = _Decoder(), [], 0
    for batch in batches:
        parts.append(decoder.columns(batch))
        count += len(batch.starts)
        require(count <= most)
    require(parts)
    decoder.text += PADDING
    columns = Columns(*map(np.concatenate, zip(*parts, strict=True)))
    return columns, decoder.text, list(decoder.kinds)


class _Decoder:
    def __init__(self) -> None:
        self.text = bytearray()
        self.kinds: dict[Node, int] = {}
        self._known: dict[tuple[bytes, bytes], int] = {}

    def columns(self, nodes: Strings) -> Columns:
        octets, ends = np.frombuffer(nodes.data, np.uint8), nodes.starts + nodes.sizes
        names = _field(nodes.data, nodes.starts, ends, NAME_TAG)
        ops = _field(nodes.data, names.starts + names.sizes, ends, _OP_TAG)
        counts, inputs, rests = _inputs(nodes.data, ops.starts + ops.sizes, ends)
        rest_ends = _before_debug_info(octets, rests, ends)
        kinds = self._kinds(ops, Strings(nodes.data, rests, rest_ends - rests))

        colons = np.append(np.flatnonzero(octets == ord(":")), len(octets))
        require((colons[colons.searchsorted(names.starts)] >= names.starts + names.sizes).all())
        require((octets[names.starts] != ord("^")).all())
        is_control = octets[inputs.starts] == ord("^")
        input_ends, source_starts = inputs.starts + inputs.sizes, inputs.starts + is_control
        source_ends = np.minimum(colons[colons.searchsorted(source_starts)], input_ends)
        sources = Strings(nodes.data, source_starts, source_ends - source_starts)
        ported = np.flatnonzero(source_ends != input_ends)
        port_ends = input_ends[ported]
        ports = Strings(nodes.data, source_ends[ported], port_ends - source_ends[ported])
        ports.hashes(only_ascii=True)
        is_first = source_ends == input_ends
        is_first[ported] = (octets[port_ends - 2] == ord(":")) & (octets[port_ends - 1] == ord("0"))

        shifts = self._keep(nodes, rests)
        return Columns(
            kinds,
            names.starts + shifts,
            names.sizes.astype(np.int16),
            names.hashes(only_ascii=True),
            counts,
            inputs.starts + np.repeat(shifts, counts),
            inputs.sizes.astype(np.int16),
            is_control,
            is_first,
            sources.sizes.astype(np.int16),
            sources.hashes(only_ascii=True),
        )

    def _keep(self, nodes: Strings, ends: Array) -> Array:
        """Add the nodes, up to `ends`, to the text. Gives how far each has moved."""
        sizes, start = ends - nodes.starts, len(self.text)
        # Copying all is quicker, but memory must not follow the weights.
        if 4 * sizes.sum() >= len(nodes.data):
            self.text += nodes.data
            return np.full(len(sizes), start)
        spans = zip(nodes.starts.tolist(), ends.tolist(), strict=True)
        self.text += b"".join([nodes.data[at:end] for at, end in spans])
        shifts: Array = start + sizes.cumsum() - sizes - nodes.starts
        return shifts

    def _kinds(self, ops: Strings, rests: Strings) -> Array:
        hashes = mixed(ops.hashes(only_ascii=True)) + rests.hashes()
        _, firsts, which = np.unique(hashes, return_index=True, return_inverse=True)
        require(ops.equal(ops.take(firsts[which])) and rests.equal(rests.take(firsts[which])))
        numbers = map(self._kind, _pieces(ops.take(firsts)), _pieces(rests.take(firsts)))
        kinds: Array = np.fromiter(numbers, np.int32)[which]
        return kinds

    def _kind(self, op: bytes, rest: bytes) -> int:
        if (number := self._known.get((op, rest))) is None:
            late_name, late_op, late_inputs, device, attrs = decode_rest(rest)
            require(not (late_name or late_op or late_inputs or rest[:1] in (b"\x0a", b"\x12")))
            kind = Node("", op.decode(), (), device, attrs)
            number = self.kinds.setdefault(kind, len(self.kinds))
            if len(rest) <= _SHORT:
                self._known[op, rest] = number
        return number


def _pieces(strings: Strings) -> list[bytes]:
    spans = zip(strings.starts.tolist(), (strings.starts + strings.sizes).tolist(), strict=True)
    return [bytes(strings.data[at:end]) for at, end in spans]


def _field(data: bytes | bytearray, tags: Array, ends: Array, tag: int) -> Strings:
    """The string that each node must have next."""
    octets = np.frombuffer(data, np.uint8)
    starts, sizes = lengths_at(octets, tags)
    is_sound = (octets[tags] == tag) & (sizes > 0) & (sizes < 1 << 14) & (starts + sizes <= ends)
    require(is_sound.all())
    return Strings(data, starts, sizes)


def _inputs(data: bytes | bytearray, tags: Array, ends: Array) -> tuple[Array, Strings, Array]:
    """How many inputs each node has, all of them in order, and where each node goes on."""
    octets, positions = np.frombuffer(data, np.uint8), tags.copy()
    active = np.arange(len(tags))
    readers, found = [active[:0]], [active[:0]]
    while len(active) > _FEW:
        active = active[(octets[positions[active]] == _INPUT_TAG) & (positions < ends)[active]]
        readers.append(active)
        found.append(positions[active])
        starts, sizes = lengths_at(octets, found[-1])
        positions[active] = np.minimum(starts + sizes, ends[active])
    for node in active.tolist():
        at, end, places = int(positions[node]), int(ends[node]), []
        while at < end and data[at] == _INPUT_TAG:
            places.append(at)
            size = data[at + 1]
            at += 2 + size if size < 0x80 else 3 + (size & 0x7F) + (data[at + 2] << 7)
        positions[node] = at
        readers.append(np.full(len(places), node))
        found.append(np.array(places, np.int64))
    owners = np.concatenate(readers)
    order = owners.argsort(kind="stable")
    inputs = _field(data, np.concatenate(found)[order], ends[owners[order]], _INPUT_TAG)
    return np.bincount(owners, minlength=len(tags)).astype(np.int32), inputs, positions


def _before_debug_info(octets: Array, tags: Array, ends: Array) -> Array:
    """Where each node ends without its debug info, which would make it a kind of its own."""
    result, active = ends.copy(), np.arange(len(tags))
    for _ in range(_MOST_ATTRS):
        starts, sizes = lengths_at(octets, tags)
        following, kinds, limits = starts + sizes, octets[tags], ends[active]
        is_sound = sizes < 1 << 14
        is_last = is_sound & (kinds == _DEBUG_TAG) & (following == limits)
        result[active[is_last]] = tags[is_last]
        goes_on = is_sound & ((kinds == _ATTR_TAG) | (kinds == _DEVICE_TAG)) & (following < limits)
        active, tags = active[goes_on], following[goes_on]
        if not len(active):
            break
    return result
