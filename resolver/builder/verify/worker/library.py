"""Runs graphs in the library under test, from within a worker."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tensorflow.core.protobuf import saved_model_pb2

from resolver.builder.verify.worker import protocol
from resolver.reference.worker.converter import MAIN_OP
from resolver.reference.worker.graphs import ImportedGraph, Run


class Library:
    def __init__(self, request: Mapping[str, Any]) -> None:
        """`Interface.ask_worker` makes the request, and the folder that holds the runner."""
        self._folder, self._command = Path(request["folder"]), request["command"]
        self._libraries, self._prefix = request["libraries"], request["prefix"]
        self._saved_model, self._tags = request["saved_model"], request["loaded_tags"]
        self.may_be_old: bool = request["may_be_old"]

    def run_all(self, graph: ImportedGraph, runs: Sequence[Run]) -> list[list[dict[str, Any]]]:
        """What each of some runs fetches from a graph, in one session."""
        steps = [graph.step(run, [{"name": name} for name in run.fetches]) for run in runs]
        if self._saved_model and any(run.setup for run in runs):
            self._save(graph.definition)
            # The library's own loader does the setup.
            played = [step for step in steps if not step["setup"]]
            task = protocol.run_task(self._prefix, "saved", self._tags, played)
        else:
            (self._folder / "graph.pb").write_bytes(graph.definition.SerializeToString())
            task = protocol.run_task(self._prefix, "graph.pb", None, steps)
        return protocol.by_step(steps, self.call(task))

    def call(self, task: Iterable[Any]) -> list[Any]:
        (self._folder / "request").write_bytes(protocol.request(self._libraries, task))
        done = subprocess.run(
            self._command, cwd=self._folder, capture_output=True, timeout=protocol.TIMEOUT_SECONDS
        )
        return protocol.answer(done.returncode, done.stdout, done.stderr)

    def _save(self, definition: Any) -> None:
        """Write the SavedModel again, with another graph."""
        source, copy = Path(self._saved_model), self._folder / "saved"
        shutil.rmtree(copy, ignore_errors=True)
        copy.mkdir()
        for name in ("variables", "assets"):
            if (source / name).exists():
                (copy / name).symlink_to(source / name)
        saved = saved_model_pb2.SavedModel.FromString((source / "saved_model.pb").read_bytes())
        for meta in saved.meta_graphs:
            if set(meta.meta_info_def.tags) == set(self._tags):
                main_ops = [node for node in meta.graph_def.node if node.name == MAIN_OP]
                meta.graph_def.CopyFrom(definition)
                meta.graph_def.node.extend(main_ops)
        (copy / "saved_model.pb").write_bytes(saved.SerializeToString())
