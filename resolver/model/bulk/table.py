"""Many nodes, held as columns. A `Node` is made only for the few that need a closer look."""

from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Set
from itertools import pairwise
from typing import TypeVar, overload

import numpy as np

from resolver.model.bulk.decoding import decode
from resolver.model.bulk.scanning import batches
from resolver.model.bulk.strings import ABSENT, PADDING, Array, HashIndex, Strings, Unusual, require
from resolver.model.flow import LISTED, NO_STEP, Operands
from resolver.model.graph import Node, node_name
from resolver.model.queries import Queries, Resolve, Walk, is_fed
from resolver.model.wire import Malformed, OverLimit, Span

Item = TypeVar("Item")
_BATCH = 1 << 12


def read_table(
    message: Span, field: int, most: int
) -> tuple["NodeTable", list[tuple[int, int | Span]]] | None:
    """The nodes in one field of a message, and its other fields. None if a node is unusual."""
    others: list[tuple[int, int | Span]] = []
    try:
        return NodeTable(batches(message, field, others), most), others
    except (Unusual, Malformed, OverLimit):
        return None


class NodeTable(Queries, Sequence[Node]):
    """Nodes with distinct names."""

    def __init__(self, found: Iterable[Strings], most: int) -> None:
        columns, text, self._kinds = decode(found, most)
        self._kind_of = columns.kinds
        self._names = Strings(text, columns.name_starts, columns.name_sizes)
        self._index = HashIndex(columns.name_hashes)
        # The next arrays have an element for each input of each node.
        self._inputs = Strings(text, columns.input_starts, columns.input_sizes)
        self._is_control, self._is_first_output = columns.is_control, columns.is_first_output
        self._sources = self._index.find(columns.source_hashes)
        self._bounds = np.append(0, columns.input_counts.cumsum())
        """Where the inputs of each node start."""
        self._positions: dict[str, int] = {}
        """Of the nodes that have been looked at."""
        named = Strings(text, columns.input_starts + columns.is_control, columns.source_sizes)
        known = np.flatnonzero(self._sources != ABSENT) if ABSENT in self._sources else slice(None)
        require(named.take(known).equal(self._names.take(self._sources[known])))

    def __len__(self) -> int:
        return len(self._kind_of)

    @overload
    def __getitem__(self, position: int) -> Node: ...
    @overload
    def __getitem__(self, position: slice) -> list[Node]: ...
    def __getitem__(self, position: int | slice) -> Node | list[Node]:
        chosen = range(len(self))[position]
        return self.at([chosen])[0] if isinstance(chosen, int) else self.at(chosen)

    def __iter__(self) -> Iterator[Node]:
        for start in range(0, len(self), _BATCH):
            yield from self[start : start + _BATCH]

    def at(self, positions: Sequence[int]) -> list[Node]:
        chosen = np.array(positions, np.int64)
        edges, bounds = self._edges_of(chosen)
        inputs, names = self._inputs.take(edges).texts(), self._names_at(chosen)
        kinds = map(self._kinds.__getitem__, self._kind_of[chosen].tolist())
        return [
            Node(name, kind.op, tuple(inputs[start:end]), kind.device, kind.attrs)
            for name, kind, (start, end) in zip(names, kinds, pairwise(bounds), strict=True)
        ]

    def kind_at(self, position: int) -> Node:
        return self._kinds[int(self._kind_of[position])]

    def kinds(self) -> Iterable[Node]:
        return self._kinds

    def positions(self, names: Iterable[str]) -> dict[str, int]:
        wanted = set(names)
        if new := [name.encode() for name in wanted.difference(self._positions) if name.isascii()]:
            sizes = np.array([len(name) for name in new])
            strings = Strings(b"".join(new) + PADDING, sizes.cumsum() - sizes, sizes)
            found = self._index.find(strings.hashes())
            self._names_at(found[found != ABSENT])
        return {name: self._positions[name] for name in wanted if name in self._positions}

    def where(self, test: Callable[[Node], object]) -> list[int]:
        return _listed(np.flatnonzero(self._passing(test)))

    def starting_with(self, prefix: str) -> list[Node]:
        octets, wanted = np.frombuffer(self._names.data, np.uint8), prefix.encode()
        chosen = np.flatnonzero(self._names.sizes >= len(wanted))
        for offset, octet in enumerate(wanted):
            chosen = chosen[octets[self._names.starts[chosen] + offset] == octet]
        return self.at(chosen.tolist())

    def sinks(self) -> list[int]:
        is_read = np.zeros(len(self) + 1, bool)
        is_read[self._sources] = True
        return _listed(np.flatnonzero(~is_read[:-1]))

    def unreached(self, walks: Iterable[Walk]) -> Collection[str]:
        is_idle = np.ones(len(self), bool)
        for fed, fetches in walks:
            found = self.positions(map(node_name, fetches))
            roots = [
                found[name]
                for each in fetches
                if (name := node_name(each)) in found
                and not is_fed(each, self.kind_at(found[name]), fed)
            ]
            is_idle &= ~self._reached(roots, self._unfed_sources(fed))
        return _Subset(self, is_idle)

    def ops_outside(self, names: Collection[str]) -> set[str]:
        counts = np.bincount(self._kind_of[~self._mask(names)])
        return {self._kinds[kind].op for kind in np.flatnonzero(counts).tolist()}

    def classify(
        self, idle: Collection[str], most: int, classifier: Callable[[Node, int], Item]
    ) -> list[Item]:
        classes = 2 * self._kind_of + self._mask(idle)
        counts = np.bincount(classes)
        order = classes.astype(np.min_scalar_type(len(counts))).argsort(kind="stable")
        starts = counts.cumsum() - counts
        weights = np.zeros(len(self), np.int32)
        for rank in range(most):
            having = np.flatnonzero(counts > rank)
            weights[order[starts[having] + rank]] = counts[having] - rank if rank == most - 1 else 1
        samples = np.flatnonzero(weights)
        names, results = self._names_at(samples), np.empty(len(counts), object)
        for name, each, weight in zip(
            names, classes[samples].tolist(), weights[samples].tolist(), strict=True
        ):
            _, op, _, device, attrs = self._kinds[each >> 1]
            results[each] = classifier(Node(name, op, (), device, attrs), weight)
        classified: list[Item] = results[classes].tolist()
        return classified

    def link(self, operands: Operands, start: int, special: Set[str], resolve: Resolve) -> None:
        sources, is_data = self._sources, ~self._is_control
        is_plain = self._is_first_output & ~self._mask(special)[sources]
        odd = np.flatnonzero((is_data & ~is_plain) | (sources == ABSENT))
        steps = sources + np.int32(start)
        steps[odd] = list(
            map(
                resolve,
                _listed(self._bounds.searchsorted(odd, "right") - 1),
                self._inputs.take(odd).texts(),
                [None if source == ABSENT else source for source in sources[odd].tolist()],
            )
        )
        bounds = self._bounds
        if not is_data.all():
            steps, bounds = steps[is_data], np.append(0, is_data.cumsum())[bounds]
        counts, padded = np.diff(bounds), np.append(steps, np.zeros(2, np.int32))
        wide = np.flatnonzero(counts > 2)
        for rank, column in enumerate((operands.firsts, operands.seconds)):
            values = np.where(counts > rank, padded[rank:][bounds[:-1]], np.int32(NO_STEP))
            values[wide] = LISTED
            column[start : start + len(self)] = array("i", values.tobytes())
        spans = map(slice, _listed(bounds[wide]), _listed(bounds[wide + 1]))
        lists = map(array("i", steps.tobytes()).__getitem__, spans)
        operands.listed.update(zip(_listed(wide + start), lists, strict=True))

    def _names_at(self, positions: Array) -> list[str]:
        names = self._names.take(positions).texts()
        self._positions.update(zip(names, positions.tolist(), strict=True))
        return names

    def _edges_of(self, positions: Array) -> tuple[Array, list[int]]:
        """The numbers of some nodes' inputs, and where among them those of each node start."""
        starts = self._bounds[positions]
        counts = self._bounds[positions + 1] - starts
        bounds = np.append(0, counts.cumsum())
        return np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], counts), bounds.tolist()

    def _passing(self, test: Callable[[Node], object]) -> Array:
        passes: Array = np.array([bool(test(kind)) for kind in self._kinds])[self._kind_of]
        return passes

    def _mask(self, names: Collection[str]) -> Array:
        if isinstance(names, _Subset):
            return names.mask
        mask = np.zeros(len(self), bool)
        mask[list(self.positions(names).values())] = True
        return mask

    def _unfed_sources(self, fed: Collection[str]) -> Array:
        """The node that each input makes run, or `ABSENT`."""
        sources: Array = self._sources.copy()
        edges = np.flatnonzero(np.append(self._mask([*map(node_name, fed)]), False)[sources])
        for edge, reference in zip(edges.tolist(), self._inputs.take(edges).texts(), strict=True):
            if is_fed(reference, self.kind_at(sources[edge]), fed):
                sources[edge] = ABSENT
        return sources

    def _reached(self, roots: list[int], sources: Array) -> Array:
        # The extra element is the one that `ABSENT` indexes.
        reached = bytearray(len(self)) + b"\1"
        mask = np.frombuffer(reached, bool)
        mask[roots] = True
        readers = np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self._bounds))
        # Most inputs name an earlier node, so one sweep from the end follows nearly all.
        is_back = sources < readers
        sweep = zip(readers[is_back][::-1].data, sources[is_back][::-1].data, strict=True)
        for reader, source in sweep:
            if reached[reader]:
                reached[source] = 1
        pending = sources[~is_back & mask[readers]].tolist()
        bounds, flat = self._bounds.data, sources.data
        while pending:
            if not reached[node := pending.pop()]:
                reached[node] = 1
                pending += flat[bounds[node] : bounds[node + 1]]
        return mask[:-1]


class _Subset(Collection[str]):
    """The names of some of a table's nodes."""

    def __init__(self, table: NodeTable, mask: Array) -> None:
        self._table, self.mask = table, mask
        self._count = int(mask.sum())

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        return (node.name for node in self._table.at(_listed(np.flatnonzero(self.mask))))

    def __contains__(self, name: object) -> bool:
        return any(self.mask[position] for position in self._table.positions([str(name)]).values())


def _listed(positions: Array) -> list[int]:
    numbers: list[int] = positions.tolist()
    return numbers
