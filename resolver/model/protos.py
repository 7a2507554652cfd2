"""Binary GraphDefs, MetaGraphs, SavedModels and memory-mapped packages."""

from itertools import islice

from resolver.model import wire
from resolver.model.graph import Function, Graph, Node
from resolver.model.metagraph import read_details
from resolver.model.nodes import decode_attr, decode_entry, read_node
from resolver.model.wire import Malformed, OverLimit, Source, Span, as_span, as_text

MAX_NODES = 2_000_000
"""The most nodes in a graph or in one function."""

_PACKAGE_GRAPH = b"memmapped_package://."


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
    """Whether a message is a GraphDef, not a library: its first item has an op in field 2."""
    try:
        node = next(as_span(message).each(1), None)
        op = next(node.each(2), None) if node else None
        return op is not None and op.size < 1024 and as_text(op.read()).isprintable()
    except Malformed:
        return False


def read_graphs(message: Span, kind: str) -> list[Graph]:
    """The graphs in a message of the kind that `identify` returned."""
    if kind == "saved_model":
        return [_meta_graph(each) for each in message.each(2)]
    return [_meta_graph(message) if kind == "metagraph" else _graph(message, Graph())]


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


def _meta_graph(message: Span) -> Graph:
    graph = Graph()
    read_details(message, graph)
    for graph_def in message.each(2):
        _graph(graph_def, graph)
    return graph


def _graph(message: Span, graph: Graph) -> Graph:
    for number, value in message.fields():
        if number == 1:
            _add_node(graph.nodes, value, "the graph")
        elif number == 2:
            _library(as_span(value), graph)
        elif number == 4:
            producer = dict(wire.fields(as_span(value).read())).get(1)
            graph.producer = producer if isinstance(producer, int) else 0
    return graph


def _library(message: Span, graph: Graph) -> None:
    for function in map(_function, message.each(1)):
        graph.functions[function.name] = function
    graph.gradients.update(map(_string_pair, message.each(2)))


def _function(message: Span) -> Function:
    function = Function()
    for number, value in message.fields():
        if number == 1:
            _signature(as_span(value).read(), function)
        elif number == 3:
            _add_node(function.nodes, value, "a function")
        elif number == 5:
            attr = decode_entry(as_span(value).read())
            function.attrs[attr.name] = attr.value
    returned = dict(map(_string_pair, message.each(4)))
    function.results = {name: returned.get(name, "") for name in function.results}
    return function


def _add_node(nodes: list[Node], value: int | Span, owner: str) -> None:
    if len(nodes) == MAX_NODES:
        raise OverLimit(f"{owner} has more than {MAX_NODES:,} nodes")
    nodes.append(read_node(as_span(value)))


def _string_pair(message: Span) -> tuple[str, str]:
    fields = dict(wire.fields(message.read()))
    return as_text(fields.get(1, b"")), as_text(fields.get(2, b""))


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
