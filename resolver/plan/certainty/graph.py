"""A graph as Grappler sees it: calls are inlined, and something is known about each tensor."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from resolver.dtypes import Value
from resolver.model.flow import IDENTITIES
from resolver.model.graph import Graph, Literal, Node, node_name
from resolver.model.workload import Run, idle_nodes
from resolver.plan.rewriting.families import ELEMENTWISE, MATMUL, MULTIPLY, UNARY, ops

Shape = tuple[Hashable, ...]
"""Equal for tensors whose shapes Grappler knows to be equal. An item is a size or a symbol."""

_CALLS = ops("PartitionedCall StatefulPartitionedCall")
_SOURCES = ops("Placeholder PlaceholderV2 ReadVariableOp Variable VariableV2")
# These may become constants, or be dropped with a branch, whatever values their inputs have.
_MAY_IGNORE_VALUES = ops(
    "Shape ShapeN Size Rank ZerosLike OnesLike Switch RefSwitch Merge Enter NextIteration "
    "If StatelessIf Case StatelessCase While StatelessWhile"
)
_ABSORBING = MULTIPLY | MATMUL | ops("LogicalAnd LogicalOr Pow Select SelectV2")
_KEEP_SHAPE = UNARY | IDENTITIES | ops("Cast Softmax LogSoftmax LeakyRelu BiasAdd")
_FIXED_RANK = ops("Conv2D DepthwiseConv2dNative MaxPool AvgPool Conv3D")
_MOST_VERTICES = 200_000
_DEEPEST_CALL = 50


@dataclass(eq=False)
class Vertex:
    """A node, and what is known about its first output."""

    op: str
    inputs: list["Vertex"] = field(default_factory=list)
    attrs: Mapping[str, Value] = field(default_factory=dict)
    literal: Literal | None = None
    device: str = ""
    readers: list["Vertex"] = field(default_factory=list)
    is_fetched: bool = False
    is_pinned: bool = False
    """Grappler may skip the node: it is fetched, has a control edge, or may be a duplicate."""
    varies: bool = False
    """The node is certain not to be folded into a constant."""
    shape: Shape | None = None
    """None unless Grappler is certain to know the rank, which it never does for a fed tensor."""

    @property
    def dtype(self) -> str:
        return str(self.attrs.get("T", ""))

    @property
    def origin(self) -> "Vertex":
        """The vertex that produces this tensor, looking through identities."""
        vertex = self
        while vertex.op in IDENTITIES and vertex.inputs:
            vertex = vertex.inputs[0]
        return vertex

    def consumers(self) -> Iterator["Vertex"]:
        """The vertices that read this tensor, looking through identities."""
        pending = list(self.readers)
        for reader in pending:
            if reader.op in IDENTITIES:
                pending += reader.readers
            else:
                yield reader


def running_vertices(graph: Graph, runs: Sequence[Run]) -> list[Vertex]:
    """The vertices that are surely computed each time that the model runs."""
    idle = idle_nodes(graph, runs) if runs else ()
    fed = {node_name(tensor) for run in runs for tensor in run.feeds}
    fetched = {node_name(tensor) for run in runs for tensor in run.fetches}
    nodes = [node for node in graph.nodes if node.name not in idle]
    if not runs or not all(run.fetches for run in runs):
        read = {node_name(reference) for node in nodes for reference in node.inputs}
        fetched.update(node.name for node in nodes if node.name not in read)
    inliner = _Inliner(graph)
    outputs = inliner.add_body(nodes, {name: [Vertex("_Arg", varies=True)] for name in fed}, 0)
    for vertex in (vertex for name in fetched for vertex in outputs.get(name, ())):
        vertex.is_fetched = vertex.is_pinned = True
    needed: set[Vertex] = set()
    for vertex in reversed(inliner.vertices):
        if vertex.is_fetched or any(each in needed and each.varies for each in vertex.readers):
            needed.add(vertex)
    return [vertex for vertex in inliner.vertices if vertex in needed and vertex.varies]


class _Inliner:
    def __init__(self, graph: Graph) -> None:
        self.vertices: list[Vertex] = []
        """In topological order."""
        self._functions = graph.functions
        self._first_like: dict[Hashable, Vertex] = {}
        self._original: dict[Vertex, Vertex] = {}

    def add_body(
        self, nodes: Sequence[Node], given: Mapping[str, list[Vertex]], depth: int
    ) -> dict[str, list[Vertex]]:
        """The outputs of each node, by its name. `given` has those of feeds or arguments."""
        by_name = {node.name: node for node in nodes if node.name not in given}
        # Ignore the inputs of Merge nodes, which breaks the cycle of each loop.
        edges = {
            name: [] if node.op.endswith("Merge") else list(map(node_name, node.inputs))
            for name, node in by_name.items()
        }
        controlling = {each[1:] for node in nodes for each in node.inputs if each.startswith("^")}
        outputs = dict(given)
        try:
            order = [name for name in TopologicalSorter(edges).static_order() if name in by_name]
        except CycleError:
            return outputs
        for node in map(by_name.__getitem__, order):
            data = [each for each in node.inputs if not each.startswith("^")]
            inputs = [self._tensor(each, outputs) for each in data if edges[node.name]]
            outputs[node.name] = self._inline(node, inputs, depth) or [self._add(node, inputs)]
            if node.name in controlling or len(data) < len(node.inputs):
                outputs[node.name][0].is_pinned = True
        for node in (node for node in by_name.values() if node.op.endswith("Merge")):
            for reference in node.inputs:
                self._tensor(reference, outputs).readers.append(outputs[node.name][0])
        return outputs

    def _tensor(self, reference: str, outputs: Mapping[str, list[Vertex]]) -> Vertex:
        """The vertex for `node`, `node:1` or, in a function, `node:output:1`."""
        name, *suffix = reference.split(":")
        port = int(suffix[-1][:9]) if suffix and suffix[-1].isdecimal() else 0
        known = outputs.get(name) or [Vertex("")]
        # In a function, an op's outputs have names, and the number counts within one name.
        is_first = len(suffix) < 2 or known[0].op in _KEEP_SHAPE | ELEMENTWISE
        if port < len(known) and (is_first or suffix[0] in ("output", "product", "y")):
            return known[port]
        return self._add(Node("", f"output {suffix}"), known[:1])

    def _inline(self, node: Node, inputs: list[Vertex], depth: int) -> list[Vertex]:
        """Inline a call and return its results. Empty if the node is not certain to be inlined."""
        called = [call.name for attr in node.attrs for call in attr.functions]
        function = self._functions.get(called[0]) if called and node.op in _CALLS else None
        if function is None or depth > _DEEPEST_CALL or len(self.vertices) > _MOST_VERTICES:
            return []
        attrs = function.attrs | {attr.name: attr.value for attr in node.attrs}
        if any(map(attrs.get, ("_noinline", "_XlaMustCompile", "api_implements"))):
            return []
        identity = Node("", "Identity")
        arguments = zip(function.arguments, inputs, strict=False)
        given = {name: [self._add(identity, [vertex])] for name, vertex in arguments}
        outputs = self.add_body(function.nodes, given, depth + 1)
        return [self._add(identity, [self._tensor(r, outputs)]) for r in function.results.values()]

    def _add(self, node: Node, inputs: list[Vertex]) -> Vertex:
        literal = next((attr.literal for attr in node.attrs if attr.literal), None)
        attrs = {attr.name: attr.value for attr in node.attrs}
        vertex = Vertex(node.op, inputs, attrs, literal, node.device)
        vertex.varies, vertex.shape = _varies(vertex), _shape(vertex)
        for each in inputs:
            each.readers.append(vertex)
        self.vertices.append(vertex)
        if node.op not in _SOURCES | IDENTITIES:
            self._pin_duplicates(vertex)
        return vertex

    def _pin_duplicates(self, vertex: Vertex) -> None:
        """Grappler merges equal nodes, and the one that is left has the readers of both."""
        operands = frozenset(self._original.get(each.origin, each.origin) for each in vertex.inputs)
        first = self._first_like.setdefault((vertex.op, vertex.literal, operands), vertex)
        if first is not vertex:
            self._original[vertex] = first
            first.is_pinned = vertex.is_pinned = True


def _varies(vertex: Vertex) -> bool:
    if vertex.op in _MAY_IGNORE_VALUES:
        return False
    if vertex.op in _ABSORBING and not all(map(is_nontrivial, vertex.inputs)):
        return False
    return vertex.op in _SOURCES or any(each.varies for each in vertex.inputs)


def is_nontrivial(vertex: Vertex) -> bool:
    """Whether a tensor is certain not to be all zeros or all ones, which Grappler simplifies."""
    literal = vertex.origin.literal
    if literal and literal.fill is not None:
        return literal.fill not in (0, 1) and vertex.origin.attrs.get("dtype") != "DT_BOOL"
    return vertex.varies or literal is not None or vertex.origin.op == "ImmutableConst"


def _shape(vertex: Vertex) -> Shape | None:
    shapes = [each.shape for each in vertex.inputs]
    if vertex.literal:
        return {0: (), 1: (vertex.literal.size,), None: None}.get(vertex.literal.rank, (vertex,))
    if not shapes:
        return None
    if vertex.op == "MatMul":
        has_rows = shapes[0] and len(shapes[0]) == 2 and not vertex.attrs.get("transpose_a")
        return (shapes[0][0] if shapes[0] and has_rows else vertex, (vertex, "columns"))
    if vertex.op == "BiasAdd" and shapes[0] and len(shapes[0]) == 2 and shapes[-1]:
        return (shapes[0][0], *shapes[-1])
    if vertex.op in _KEEP_SHAPE:
        return shapes[0]
    if vertex.op in ELEMENTWISE:
        arrays = set(shapes) - {()}
        return arrays.pop() if len(arrays) == 1 else None
    if vertex.op == "Reshape" and (target := vertex.inputs[-1].origin.literal):
        # A size of -1 is a new symbol at each Reshape.
        sizes = [size if (size or 0) > 0 else vertex for size in target.numbers]
        return tuple(sizes) or (vertex,)
    return (vertex,) if vertex.op in _FIXED_RANK else None
