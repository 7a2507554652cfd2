"""Binary GraphDefs, MetaGraphs, SavedModels and memory-mapped packages."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from resolver.model import wire
from resolver.model.graph import Function, Graph
from resolver.model.metagraph import read_details
from resolver.model.nodes import decode_attr, decode_entry, read_node
from resolver.model.wire import Malformed, OverLimit, Source, Span, as_span, as_text

MAX_NODES = 2_000_000
"""The most nodes in a graph or in one function."""

BULK_NODES = 16_384
"""From so many nodes in a file, reading them in bulk repays the time that NumPy takes to load."""
BULK_BODY = 2048
"""The same for one function, once it is loaded."""

_PACKAGE_GRAPH = b"memmapped_package://."
_LEAST_NODE_BYTES = 32
_SPARE_LARGE_FIELDS = 64


def identify(message: Span) -> str:
    """`graphdef`, `metagraph` or `saved_model`. The three share their first field numbers."""
    first = next(message.fields(), (0, 0))
    if first[0] == 1 and isinstance(first[1], int):
        return "saved_model"
    # In a MetaGraph, field 2 is a graph, and comes at once. In a GraphDef it is the library.
    second = next((v for n, v in islice(message.fields(), 2) if n == 2), None)
    if isinstance(second, Span):
        if _is_graph(second):
            return "metagraph"
        if first[0] == 2 and any(n == 2 and _is_graph(v) for n, v in islice(second.fields(), 2)):
            return "saved_model"
    return "graphdef"


def _is_graph(message: int | Span) -> bool:
    """Whether the first element has an op's name in field 2, which a function never has."""
    try:
        node = next(as_span(message).each(1), None)
        op = next(node.each(2), None) if node else None
        return op is not None and op.size < 1024 and as_text(op.read()).isprintable()
    except Malformed:
        return False


def read_graphs(message: Span, kind: str, *, bulk: bool = False) -> list[Graph]:
    """With `bulk`, very many nodes come as a `NodeTable` instead of a list."""
    reader = _Reader(bulk)
    if kind == "saved_model":
        return [reader.meta_graph(each) for each in message.each(2)]
    return [reader.meta_graph(message) if kind == "metagraph" else reader.graph(message, Graph())]


def memmapped_graph(source: Source) -> Span | None:
    """The graph in a `.pbmm`, whose last eight bytes say where its directory starts."""
    end = source.size - 8
    start = int.from_bytes(source.read(max(end, 0), 8), "little")
    if not 0 < end - start <= wire.MAX_FIELD_BYTES:
        return None
    try:
        elements = [dict(wire.fields(e.read())) for e in Span(source, start, end - start).each(1)]
    except Malformed:
        return None
    offsets = [offset for e in elements if isinstance(offset := e.get(1, 0), int)] + [start]
    for element, offset, following in zip(elements, offsets, offsets[1:], strict=False):
        if element.get(2) == _PACKAGE_GRAPH:
            size = element.get(3, following - offset)
            if not isinstance(size, int) or not 0 <= size <= start - offset:
                raise Malformed("the package's directory points outside the file")
            return Span(source, offset, size)
    return None


class _Reader:
    def __init__(self, bulk: bool) -> None:
        self._bulk = bulk
        self._count = 0

    def meta_graph(self, message: Span) -> Graph:
        graph = Graph()
        read_details(message, graph)
        for graph_def in message.each(2):
            self.graph(graph_def, graph)
        return graph

    def graph(self, message: Span, graph: Graph) -> Graph:
        for number, value in self._beside_nodes(message, 1, graph):
            if number == 2:
                self._library(as_span(value), graph)
            elif number == 4:
                producer = dict(wire.fields(as_span(value).read())).get(1)
                graph.producer = producer if isinstance(producer, int) else 0
        return graph

    def _library(self, message: Span, graph: Graph) -> None:
        for number, value in message.fields():
            if number == 1:
                function = self._function(as_span(value))
                graph.functions[function.name] = function
            elif number == 2:
                pair = dict(wire.fields(as_span(value).read()))
                graph.gradients[as_text(pair.get(1, b""))] = as_text(pair.get(2, b""))

    def _function(self, message: Span) -> Function:
        function = Function()
        returned: dict[str, str] = {}
        for number, value in self._beside_nodes(message, 3, function):
            if number == 1:
                _signature(as_span(value).read(), function)
            elif number == 4:
                pair = dict(wire.fields(as_span(value).read()))
                returned[as_text(pair.get(1, b""))] = as_text(pair.get(2, b""))
            elif number == 5:
                attr = decode_entry(as_span(value).read())
                function.attrs[attr.name] = attr.value
        function.results = {name: returned.get(name, "") for name in function.results}
        return function

    def _beside_nodes(
        self, message: Span, field: int, owner: Graph | Function
    ) -> Iterator[tuple[int, int | bytes | Span]]:
        """Give `owner` the nodes in one field of a message, and yield the other fields."""
        enough = BULK_BODY if self._count >= BULK_NODES else BULK_NODES
        if self._bulk and not owner.nodes and _has_many(message, field, enough):
            from resolver.model.bulk.table import read_table

            if found := read_table(message, field, MAX_NODES):
                owner.nodes, others = found
                self._count += len(owner.nodes)
                yield from others
                return
        owner.nodes = nodes = list(owner.nodes)
        for number, value in message.contents(field):
            if number != field:
                yield number, value
                continue
            nodes.append(read_node(value))
            if len(nodes) > MAX_NODES:
                holder = "the graph" if isinstance(owner, Graph) else "a function"
                raise OverLimit(f"{holder} has more than {MAX_NODES:,} nodes")
        self._count += len(nodes)


def _has_many(message: Span, field: int, enough: int) -> bool:
    """Whether a message has enough small nodes. It gives up on one that is mostly weights."""
    small = large = 0
    with suppress(Malformed):
        for _, value in (
            message.contents(field) if message.size >= enough * _LEAST_NODE_BYTES else ()
        ):
            if isinstance(value, bytes):
                small += 1
            else:
                large += 1
            if small >= enough or large > small + _SPARE_LARGE_FIELDS:
                break
    return small >= enough


def _signature(op_def: bytes, function: Function) -> None:
    for number, value in wire.fields(op_def):
        if number == 1:
            function.name = as_text(value)
        elif number in (2, 3, 4):
            parts = dict(wire.fields(wire.as_bytes(value)))
            name = as_text(parts.get(1, b""))
            if number == 2:
                function.arguments.append(name)
            elif number == 3:
                function.results[name] = ""
            elif 3 in parts:
                function.defaults.append(decode_attr(name, wire.as_bytes(parts[3])))
