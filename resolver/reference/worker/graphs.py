"""A model's graph, imported into TensorFlow: its sessions, and what a run in it takes."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow

from resolver.reference.worker import tensors

CALLS = ("PartitionedCall", "StatefulPartitionedCall")
OPAQUE = (tensorflow.resource, tensorflow.variant)
"""The dtypes that a client can neither feed nor fetch."""
RUN_ERRORS = (tensorflow.errors.OpError, ValueError, TypeError)
"""What a session raises for inputs that do not suit it."""
CHANGES_STATE = re.compile(
    r"Assign|(Resource)?(Sparse)?Apply|LookupTable(Insert|Remove|Import)|ResourceScatter"
    r"|Scatter(Nd)?(Update|Add|Sub|Mul|Div|Min|Max)|ResourceStridedSliceAssign"
)
DRAWS_NUMBERS = re.compile(
    r"(?!Stateless).*(Random|TruncatedNormal|Multinomial|Sample|Shuffle|Fractional|Rng|Timestamp)"
    r"|Stateful(Uniform|Standard)"
)

_TIMEOUT_MS = 60_000


class Run(NamedTuple):
    """One call of a session."""

    feeds: dict[str, Any]
    fetches: list[str]
    targets: list[str]
    setup: bool = False
    inputs: str = ""
    """Where the feeds come from, in words for the user."""


def every_node(definition: Any) -> Iterator[Any]:
    """The nodes of a GraphDef, and those of its functions."""
    yield from definition.node
    for function in definition.library.function:
        yield from function.node_def


def called_functions(node: Any) -> list[str]:
    return [f.name for attr in node.attr.values() for f in (attr.func, *attr.list.func) if f.name]


class ImportedGraph:
    def __init__(self, definition: Any, grappler: bool) -> None:
        """Without `grappler`, the graph runs as it is written."""
        self.definition = definition
        self._config = tensorflow.compat.v1.ConfigProto(
            allow_soft_placement=True, operation_timeout_in_ms=_TIMEOUT_MS
        )
        self._config.graph_options.rewrite_options.disable_meta_optimizer = not grappler
        if not grappler:
            # Nor are constants folded, so that a trace shows every node that is computed.
            options = self._config.graph_options.optimizer_options
            options.opt_level = options.L0
        self.graph = tensorflow.Graph()
        with self.graph.as_default():
            tensorflow.import_graph_def(definition if grappler else self._as_written(), name="")
        # An operation's `node_def` is a fresh copy each time, weights included.
        self.nodes = {node.name: node for node in definition.node}
        self.functions = {f.signature.name: f for f in definition.library.function}
        self._op_names: dict[tuple[str, ...], set[str]] = {}

    def _as_written(self) -> Any:
        """A call optimizes its function by options of its own, whatever the session's say."""
        if not self.definition.library.function:
            return self.definition
        copy = tensorflow.compat.v1.GraphDef()
        copy.CopyFrom(self.definition)
        for node in every_node(copy):
            if node.op in CALLS:
                node.attr.pop("config", None)
                node.attr["config_proto"].s = self._config.SerializeToString()
        return copy

    def session(self) -> Any:
        return tensorflow.compat.v1.Session(graph=self.graph, config=self._config)

    def play(self, runs: Iterable[Run]) -> list[list[dict[str, Any]]]:
        """What each of some runs fetches, in one fresh session."""
        with self.session() as session:
            return [self.fetch(session, run) for run in runs]

    def fetch(self, session: Any, run: Run, **tracing: Any) -> list[dict[str, Any]]:
        values, _ = session.run((run.fetches, run.targets), run.feeds, **tracing)
        return [*map(self.encode, run.fetches, values)]

    def encode(self, name: str, value: Any) -> dict[str, Any]:
        return tensors.encode(name, self.graph.get_tensor_by_name(name).dtype, value)

    def decode(self, tensor: Mapping[str, Any]) -> Any:
        return tensors.decode(tensor, self.graph.get_tensor_by_name(tensor["name"]).dtype)

    def sinks(self) -> list[Any]:
        """The operations that nothing reads."""
        ops = self.graph.get_operations()
        read = {
            op.name for user in ops for op in (*(t.op for t in user.inputs), *user.control_inputs)
        }
        return [op for op in ops if op.name not in read]

    def ancestors(self, names: Iterable[str], fed: Container[str]) -> tuple[list[Any], list[Any]]:
        """The operations that some tensors and nodes take, and the fed tensors that they read."""
        found: dict[str, Any] = {}
        reached: dict[str, Any] = {}
        pending = [self.graph.as_graph_element(name) for name in names]
        while pending:
            element = pending.pop()
            op = getattr(element, "op", element)
            if element.name in fed:
                reached[element.name] = element
            elif op.name not in found:
                found[op.name] = op
                pending += [*op.inputs, *op.control_inputs]
        return list(found.values()), list(reached.values())

    def reachable_nodes(self, names: Iterable[str], fed: Sequence[str] = ()) -> list[Any]:
        """The NodeDefs that computing some tensors and nodes may execute, in functions too."""
        return self.with_called(self.nodes[op.name] for op in self.ancestors(names, fed)[0])

    def with_called(self, nodes: Iterable[Any]) -> list[Any]:
        """Some NodeDefs, and those of all the functions that they may call."""
        found, entered = list(nodes), set()
        for node in found:
            for name in (node.op, *called_functions(node)):
                if name in self.functions and name not in entered:
                    entered.add(name)
                    found += self.functions[name].node_def
        return [node for node in found if node.op not in self.functions]

    def may_run(self, name: str, ops: re.Pattern[str], fed: Sequence[str] = ()) -> bool:
        """Whether running a node, or fetching one of its tensors, may execute such an op."""
        key = (name.partition(":")[0], *fed)
        if key not in self._op_names:
            self._op_names[key] = {node.op for node in self.reachable_nodes(key[:1], fed)}
        return any(map(ops.match, self._op_names[key]))

    def changes_state(self, run: Run) -> bool:
        names = (*run.fetches, *run.targets)
        return any(self.may_run(name, CHANGES_STATE, list(run.feeds)) for name in names)
