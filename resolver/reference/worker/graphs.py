"""Imports a graph into TensorFlow, runs it, and tells which nodes a run needs."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import tensorflow

from resolver.reference.worker import tensors
from resolver.reference.worker.graphdefs import (
    CALLS,
    called_functions,
    every_node,
    imported,
    producer,
    without_jit_compile,
)

OPAQUE = (tensorflow.resource, tensorflow.variant)
"""The dtypes that a client can neither feed nor fetch."""
RUN_ERRORS = (tensorflow.errors.OpError, ValueError, TypeError)
"""What a session raises for inputs that do not suit it."""
CHANGES_STATE = re.compile(
    r"Assign|(Resource)?(Sparse)?Apply|LookupTable(Insert|Remove|Import)|ResourceScatter"
    r"|Scatter(Nd)?(Update|Add|Sub|Mul|Div|Min|Max)|ResourceStridedSliceAssign"
)
RANDOM_OPS = re.compile(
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


def session_config(grappler: bool) -> Any:
    """Without `grappler`, a session runs exactly the nodes that it is given."""
    config = tensorflow.compat.v1.ConfigProto(
        allow_soft_placement=True, operation_timeout_in_ms=_TIMEOUT_MS
    )
    if not grappler:
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        # Constant folding is off too, so that a trace shows every node that is computed.
        config.graph_options.optimizer_options.opt_level = tensorflow.compat.v1.OptimizerOptions.L0
    return config


class ImportedGraph:
    def __init__(self, definition: Any, grappler: bool, xla: bool = False) -> None:
        """Without `grappler`, the graph runs as it is written.

        Without `xla`, functions with `jit_compile=True` run op by op, as they do in a library.
        """
        self.definition = definition
        self._config = session_config(grappler)
        plain = definition if xla else without_jit_compile(definition)
        self.graph = imported(plain if grappler else self._as_written(plain))
        # An operation's `node_def` is a fresh copy each time, weights included.
        self.nodes = {node.name: node for node in definition.node}
        self.functions = {f.signature.name: f for f in definition.library.function}
        self._op_names: dict[tuple[str, ...], set[str]] = {}

    def _as_written(self, definition: Any) -> Any:
        """The graph with Grappler off in each call, since calls ignore the session's options."""
        if not definition.library.function:
            return definition
        copy = deepcopy(definition)
        for node in every_node(copy):
            if node.op in CALLS:
                node.attr.pop("config", None)
                node.attr["config_proto"].s = self._config.SerializeToString()
        return copy

    def session(self) -> Any:
        return tensorflow.compat.v1.Session(graph=self.graph, config=self._config)

    def run_all(self, runs: Iterable[Run]) -> list[list[dict[str, Any]]]:
        """Do the runs in one new session, and return the tensors that each fetches."""
        with self.session() as session:
            return [self.fetch(session, run) for run in runs]

    def fetch(self, session: Any, run: Run, **tracing: Any) -> list[dict[str, Any]]:
        values, _ = session.run((run.fetches, run.targets), run.feeds, **tracing)
        return [*map(self.encode, run.fetches, values)]

    def encode(self, name: str, value: Any) -> dict[str, Any]:
        return tensors.encode(name, self.graph.get_tensor_by_name(name).dtype, value)

    def step(self, run: Run, fetched: Sequence[Any]) -> dict[str, Any]:
        """A run and the tensors that it fetched, in a form that JSON can hold."""
        feeds = [*map(self.encode, run.feeds, run.feeds.values())]
        return {**run._asdict(), "feeds": feeds, "fetches": fetched}

    def decode(self, tensor: Mapping[str, Any]) -> Any:
        return tensors.decode(tensor, self.graph.get_tensor_by_name(tensor["name"]).dtype)

    def sinks(self) -> list[Any]:
        """The operations that nothing reads."""
        read = {producer(reference) for node in self.definition.node for reference in node.input}
        return [op for op in self.graph.get_operations() if op.name not in read]

    def ancestors(self, names: Iterable[str], fed: Container[str]) -> tuple[list[Any], list[Any]]:
        """The operations needed to compute `names`, and the fed tensors that they read."""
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
        found = list(nodes)
        functions = called_functions(found, self.definition.library, with_gradients=False)
        found += [node for function in functions for node in function.node_def]
        return [node for node in found if node.op not in self.functions]

    def may_run(self, name: str, ops: re.Pattern[str], fed: Sequence[str] = ()) -> bool:
        """Whether computing `name` may execute an op that matches the pattern `ops`."""
        key = (producer(name), *fed)
        if key not in self._op_names:
            self._op_names[key] = {node.op for node in self.reachable_nodes(key[:1], fed)}
        return any(map(ops.match, self._op_names[key]))

    def changes_state(self, *runs: Run) -> bool:
        """Whether one of the runs, apart from setup, may write to a variable or a table."""
        return any(
            self.may_run(name, CHANGES_STATE, list(run.feeds))
            for run in runs
            for name in (() if run.setup else (*run.fetches, *run.targets))
        )


def error_summary(error: Exception) -> str:
    """The cause of one of TensorFlow's errors, in one line."""
    text = error.op and error.message if isinstance(error, tensorflow.errors.OpError) else ""
    lines = [
        line
        for line in str(text or error).splitlines()
        if line.strip() not in ("", "Graph execution error:")
    ]
    # TensorFlow 2 puts the Python stack of the node before the cause.
    after = [i + 1 for i, line in enumerate(lines[:-1]) if line.startswith("Node: ")]
    return lines[after[0] if after else 0].strip()[:300] if lines else type(error).__name__


def is_plain(tensor: Any) -> bool:
    """Whether a tensor is a value that can be fetched, and fed in its place."""
    return tensor.dtype not in OPAQUE and tensor.dtype == tensor.dtype.base_dtype
