"""`read_needs`: reads model files and collects what they need."""

from collections.abc import Iterable, Mapping, Sequence

from resolver.errors import InputError
from resolver.host.files import StrPath
from resolver.model import calls
from resolver.model.graph import BrokenReference, Graph, node_name
from resolver.model.grouping import NeedCounter
from resolver.model.needs import ModelInfo, Needs
from resolver.model.reader import read_model
from resolver.model.requested import parse_op
from resolver.model.unknown_names import NameCheck
from resolver.model.wire import OverLimit
from resolver.model.workload import (
    DEFAULT_SIGNATURE,
    WHOLE_MODEL,
    Run,
    Workload,
    choose_graphs,
    idle_nodes,
    part_for,
    runs_of,
)

# Prefixes and suffixes of ops that inference seldom runs. They are used if there is no signature.
_SELDOM_STARTS = (
    *("Save", "MergeV2Checkpoints", "Sharded", "Apply", "SparseApply", "ResourceApply"),
    *("ResourceSparseApply", "DecodeJpeg", "DecodePng", "DecodeImage", "DecodeWav"),
)
_SELDOM_ENDS = ("Grad", "GradV3", "GradientArgs", "BackpropInput", "BackpropFilter", "Summary")


def read_needs(
    paths: Iterable[StrPath] | StrPath,
    device: str = "cpu",
    workload: Workload = WHOLE_MODEL,
    own_workloads: Mapping[str, Workload] = {},
) -> Needs:
    """What some models need on a device, `cpu` or `gpu`. Weights are never loaded.

    Each name in the workload applies to the models that have it. A name that none has is an error.
    `own_workloads` has, by a model's path, fields that replace those of `workload` for that model.
    """
    if device.upper() not in ("CPU", "GPU"):
        raise InputError(f"unknown device {device!r}", "Use cpu or gpu.")
    collector = _Collector(device.upper(), workload)
    listed = paths if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    for path in dict.fromkeys(map(str, listed)):
        try:
            collector.add_model(path, own_workloads.get(path, WHOLE_MODEL))
        except (OverLimit, RecursionError) as error:
            raise InputError(
                f"{path}: over a limit: its functions call each other without end ({error})",
                "Check that this is the model you meant.",
            ) from error
        except BrokenReference as error:
            raise InputError(
                f"{path}: damaged: {error}",
                "Part of the graph is missing, so its needs cannot be known. Export it again, "
                "with all its nodes and its function library.",
            ) from error
    return collector.needs()


class _Collector:
    def __init__(self, device: str, workload: Workload) -> None:
        self._device, self._workload = device, workload
        self._requested = {text: parse_op(text) for text in workload.ops}
        self._counter = NeedCounter()
        self._names = NameCheck(workload)
        self._models: list[ModelInfo] = []
        self._notes: list[str] = []
        self._served_ops: set[str] = set()

    def add_model(self, path: str, own: Workload) -> None:
        form, graphs = read_model(path)
        self._notes += [f"{path}: {note}" for graph in graphs for note in graph.notes]
        workload = Workload(*(a or b for a, b in zip(own, self._workload, strict=True)))
        # Ops belong to no model, so a model's own add to the shared ones.
        workload = workload._replace(ops=tuple(dict.fromkeys([*self._workload.ops, *own.ops])))
        self._requested |= {text: parse_op(text) for text in own.ops}
        chosen = choose_graphs(graphs, workload.tags)
        parts = [(graph, part_for(graph, workload)) for graph in chosen]
        self._names.add(path, graphs, parts)
        own_names = NameCheck(own)
        own_names.add(path, graphs, parts)
        own_names.finish()
        if len(chosen) < len(graphs) and not parts[0][1].tags:
            self._notes.append(f"{path}: {_left_out(graphs, chosen[0])}")
        counted = [self._add_graph(path, form, graph, part) for graph, part in parts]
        self._models.append(max(counted, key=lambda m: (m.workload.is_partial, "serve" in m.tags)))

    def _add_graph(self, path: str, form: str, graph: Graph, part: Workload) -> ModelInfo:
        runs = runs_of(graph, part) if part.is_partial else ()
        _check_outputs(path, graph, runs)
        idle = idle_nodes(graph, runs) if runs else None
        fed = {node_name(tensor) for run in runs for tensor in run.feeds}
        bodies = calls.bodies(graph, self._device, idle)
        # The functions of a TFLite file are its own subgraphs, which TensorFlow never sees.
        ops = self._counter.add(path, graph, bodies, idle or (), fed, whole=form != "tflite")
        self._served_ops |= ops if runs or form == "tflite" else self._likely_served(graph, ops)
        signatures = tuple(graph.signatures[name] for name in sorted(graph.signatures))
        version = graph.tensorflow_version
        return ModelInfo(path, form, graph.producer, version, graph.tags, signatures, part, runs)

    def _likely_served(self, graph: Graph, ops: set[str]) -> set[str]:
        """The subset of a graph's ops that a client would probably need for inference alone."""
        if not graph.signatures:
            return {
                op for op in ops if not (op.startswith(_SELDOM_STARTS) or op.endswith(_SELDOM_ENDS))
            }
        names = [DEFAULT_SIGNATURE] if DEFAULT_SIGNATURE in graph.signatures else graph.signatures
        idle = idle_nodes(graph, runs_of(graph, Workload(signatures=tuple(names))))
        return {
            node.op
            for body in calls.bodies(graph, self._device, idle)
            if not body.dormant
            for node in body.nodes
            if body.function or node.name not in idle
        }

    def needs(self) -> Needs:
        self._names.finish()
        items = self._counter.needs()
        avoidable = frozenset(need.op for need in items if not need.dormant) - self._served_ops
        models, notes = tuple(self._models), tuple(self._notes)
        flow, requested = self._counter.flow, tuple(self._requested.values())
        return Needs(models, items, self._device, notes, flow, avoidable, requested=requested)


def _left_out(graphs: Sequence[Graph], chosen: Graph) -> str:
    others = "; ".join(",".join(g.tags) or "(no tags)" for g in graphs if g is not chosen)
    return (
        f"the MetaGraph with the tags {','.join(chosen.tags)} counts. Left out: {others}. "
        "--tags chooses another."
    )


def _check_outputs(path: str, graph: Graph, runs: Sequence[Run]) -> None:
    """Reject a signature or setup op that names no node: every node would look unneeded."""
    fetches = [name for run in runs for name in run.fetches]
    nodes = {node.name for node in graph.nodes} if fetches else set()
    for name in (name for name in fetches if node_name(name) not in nodes):
        raise InputError(
            f"{path}: damaged: it asks for {name!r} to be run, which names no node",
            "Export the model again.",
        )
