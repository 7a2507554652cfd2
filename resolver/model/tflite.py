"""The Flex ops of a `.tflite` file: TensorFlow nodes that it carries inside custom operators."""

from collections.abc import Iterator

from resolver.model.graph import Graph, Node
from resolver.model.nodes import decode_node
from resolver.model.protos import MAX_NODES
from resolver.model.wire import Malformed, OverLimit, Source, Truncated, as_text

MAGIC = b"TFL3"
_FLEX = "Flex"
# Slots in TFLite's FlatBuffers schema.
_MODEL_CODES, _MODEL_SUBGRAPHS, _MODEL_BUFFERS = 1, 2, 4
_CODE_CUSTOM, _SUBGRAPH_OPERATORS, _OPERATOR_CODE, _OPERATOR_OPTIONS = 1, 3, 0, 5


class _Table:
    def __init__(self, source: Source, position: int) -> None:
        self._source = source
        self._position = position
        self._slots = position - self._number(position, signed=True)

    def _number(self, position: int, size: int = 4, signed: bool = False) -> int:
        data = self._source.read(position, size)
        if len(data) < size:
            raise Truncated("an offset points outside the file")
        return int.from_bytes(data, "little", signed=signed)

    def _field(self, slot: int) -> int:
        entry = 4 + 2 * slot
        offset = self._number(self._slots + entry, 2) if entry < self._number(self._slots, 2) else 0
        return self._position + offset if offset else 0

    def integer(self, slot: int) -> int:
        return self._number(field) if (field := self._field(slot)) else 0

    def vector(self, slot: int, item_size: int = 1) -> tuple[int, int]:
        """Where a vector's items start, and their number."""
        if not (field := self._field(slot)):
            return 0, 0
        start = field + self._number(field) + 4
        count = self._number(start - 4)
        if start + count * item_size > self._source.size:
            raise Truncated("a vector runs past the end of the file")
        return start, count

    def data(self, slot: int) -> bytes:
        return self._source.read(*self.vector(slot))

    def tables(self, slot: int) -> Iterator["_Table"]:
        start, count = self.vector(slot, 4)
        for item in range(start, start + 4 * count, 4):
            yield _Table(self._source, item + self._number(item))


def read_graph(source: Source) -> Graph:
    model = _Table(source, int.from_bytes(source.read(0, 4), "little"))
    codes = [as_text(code.data(_CODE_CUSTOM)) for code in model.tables(_MODEL_CODES)]
    for buffer in model.tables(_MODEL_BUFFERS):
        buffer.vector(0)  # Fails if the weights are cut short.
    graph = Graph()
    subgraphs = list(model.tables(_MODEL_SUBGRAPHS))
    if not subgraphs:
        raise Malformed("it has no subgraph")
    if sum(subgraph.vector(_SUBGRAPH_OPERATORS, 4)[1] for subgraph in subgraphs) > MAX_NODES:
        raise OverLimit(f"it has more than {MAX_NODES:,} operators")
    for outer, subgraph in enumerate(subgraphs):
        for inner, operator in enumerate(subgraph.tables(_SUBGRAPH_OPERATORS)):
            if (code := operator.integer(_OPERATOR_CODE)) >= len(codes):
                raise Malformed("an operator has no code")
            if codes[code].startswith(_FLEX):
                node = _node(operator.data(_OPERATOR_OPTIONS))
                name = node.name or f"subgraph {outer}, operator {inner}"
                graph.nodes.append(Node(name, codes[code].removeprefix(_FLEX), attrs=node.attrs))
    if custom := sorted({code for code in codes if code and not code.startswith(_FLEX)}):
        graph.notes.append(f"its TFLite custom ops need no TensorFlow kernel: {', '.join(custom)}")
    if not graph.nodes:
        graph.notes.append("it has no Flex op, so it needs no TensorFlow kernel")
    return graph


def _node(options: bytes) -> Node:
    """The NodeDef in a FlexBuffers vector of two strings: the op's name, then the node."""

    def number(position: int, size: int) -> int:
        if position < 0 or position + size > len(options):
            raise Malformed("a Flex operator's options are damaged")
        return int.from_bytes(options[position : position + size], "little")

    if len(options) < 3:
        return Node("", "")
    root = len(options) - 2 - options[-1]
    vector, width = root - number(root, options[-1]), 1 << (options[-2] & 3)
    count = number(vector - width, width)
    if count < 2:
        return Node("", "")
    start = vector + width - number(vector + width, width)
    size_width = 1 << (number(vector + count * width + 1, 1) & 3)
    data = options[start : start + number(start - size_width, size_width)]
    return decode_node(data) if data else Node("", "")
