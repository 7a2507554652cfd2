"""Runs TFLite models with the official Flex delegate, and records their inputs and outputs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy

from resolver.builder.products.flex.worker import running
from resolver.builder.products.flex.worker.graphs import Entry, LiteModel
from resolver.builder.products.flex.worker.running import RUN_ERRORS, summary
from resolver.reference.worker.branches import variations
from resolver.reference.worker.comparison import mismatch
from resolver.reference.worker.graphs import CHANGES_STATE, RANDOM_OPS
from resolver.reference.worker.inputs import NoValidInputs, Trial, made_up_inputs
from resolver.reference.worker.loading import load_op_libraries
from resolver.reference.worker.session import TRIALS

_WRITES_FILE = re.compile(r"Save|WriteFile|MergeV2Checkpoints")
_READS_FILE = re.compile(r"Restore|ReadFile")
# The worker runs in a temporary folder.
_FILE_NAME = b"checkpoint"
_LARGE_INPUT = 50_000
_MAX_VARIATIONS = 12
# A random boolean is often equal in two interpreters, so random outputs are computed this often.
_DRAWS = 12


def main(request: dict[str, Any]) -> list[dict[str, Any]]:
    load_op_libraries()
    return [_record(each["model"], each["inputs"]) for each in request["models"]]


def _record(path: str, inputs: Sequence[str]) -> dict[str, Any]:
    content = Path(path).read_bytes()
    model = LiteModel(content)
    recorder = _Recorder(content, model, inputs)
    try:
        answer = recorder.record()
    except (NoValidInputs, *RUN_ERRORS) as error:
        is_unresolved = "unresolved custom op" in str(error)
        answer = {"error": summary(error), "custom_ops": model.custom_ops() * is_unresolved}
    return {**answer, "input_files": recorder.input_files}


class _Recorder:
    def __init__(self, content: bytes, model: LiteModel, inputs: Sequence[str]) -> None:
        self._content, self._model = content, model
        self._graphs = [(entry, model.graph(entry)) for entry in model.entries()]
        self._files = {path: dict(numpy.load(path)) for path in inputs}
        known = {
            name
            for entry, _ in self._graphs
            for key in entry.inputs
            for name in self._names(entry, key)
        }
        self.input_files: dict[str, dict[str, Any]] = {
            path: {"unused": sorted(set(arrays) - known), "error": None}
            for path, arrays in self._files.items()
        }
        """As `resolver.reference.running.require_used` takes it."""
        self._trying: running.Model | None = None

    def record(self) -> dict[str, Any]:
        """The `steps`, and the signatures that are not run because they are `writing` files."""
        steps: list[dict[str, Any]] = []
        writing = []
        # A signature that restores a checkpoint needs the one that saves it to have run.
        for entry, graph in sorted(self._graphs, key=lambda each: _has(each[1], _READS_FILE)):
            fixed = self._file_names(entry, graph)
            if fixed is None:
                writing.append(entry.signature or "the model")
                continue
            for origin, feeds in self._runs(entry, graph, fixed):
                step = {"signature": entry.signature, "feeds": running.encode(feeds)}
                if all(step != {key: other[key] for key in step} for other in steps):
                    steps.append({**step, "inputs": origin, "setup": False})
        results = running.replay(self._content, steps)
        outputs = [output for result in results for output in result]
        for output in outputs:
            output["random"] = False
        draws = any(_has(graph, RANDOM_OPS) for _, graph in self._graphs)
        for _ in range(_DRAWS * draws):
            again = [output for x in running.replay(self._content, steps) for output in x]
            for position, output in enumerate(outputs):
                output["random"] |= bool(mismatch(output, again[position], 0))
        steps = [{**step, "fetches": results[at]} for at, step in enumerate(steps)]
        return {"steps": steps, "writing": writing}

    def _names(self, entry: Entry, key: str) -> list[str]:
        """The names that an array of `--inputs` may have."""
        tensor = self._model.tensor_name(entry, key)
        return [*([key] if entry.signature else []), tensor, tensor.removesuffix(":0")]

    def _file_names(self, entry: Entry, graph: Any) -> dict[str, Any] | None:
        """Values for the inputs that name a file. None if the model chooses where it writes."""
        inputs = {x.op.name: (key, x) for key, x in self._model.placeholders(entry).items()}
        is_saved = any(_has(other, _WRITES_FILE) for _, other in self._graphs)
        fixed = {}
        for node in graph.node:
            writes = _WRITES_FILE.match(node.op)
            if writes or (is_saved and _READS_FILE.match(node.op)):
                if node.input[0] in inputs:
                    key, tensor = inputs[node.input[0]]
                    shape = [size or 1 for size in tensor.shape.as_list()]
                    fixed[key] = numpy.full(shape, _FILE_NAME, object)
                elif writes:
                    return None
        return fixed

    def _runs(
        self, entry: Entry, graph: Any, fixed: Mapping[str, Any]
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        """Feeds that the model accepts, each after the words that say where they come from."""
        accepted = []
        for path, arrays in self._files.items():
            if given := self._given(entry, arrays):
                given |= fixed
                try:
                    accepted.append((path, given, self._made_up(entry, graph, given, TRIALS[0])))
                    self.input_files[path]["error"] = ""
                except NoValidInputs as error:
                    # The file may be meant for another model, or for another signature.
                    if self.input_files[path]["error"] is None:
                        self.input_files[path]["error"] = str(error)
        if not accepted:
            accepted = [("", dict(fixed), self._made_up(entry, graph, fixed, TRIALS[0]))]
        for path, given, made_up in accepted:
            yield _origin(path, made_up, TRIALS[0]), {**given, **made_up}
        path, given, first = accepted[0]
        is_large = sum(map(numpy.size, first.values())) > _LARGE_INPUT
        for trial in TRIALS[1:] if first else ():
            # A step of training on huge inputs would leave NaNs in the variables for later runs.
            magnitude = min(trial.magnitude, 1) if _has(graph, CHANGES_STATE) else trial.magnitude
            size = min(trial.size, 2) if is_large else trial.size
            tried = trial._replace(size=size, magnitude=magnitude)
            with suppress(NoValidInputs):
                made_up = self._made_up(entry, graph, given, tried)
                yield _origin(path, made_up, tried), {**given, **made_up}
        for changed in islice(variations(graph.node, first), _MAX_VARIATIONS):
            with suppress(ValueError):
                self._try(entry, feeds := {**given, **first, **changed})
                yield "inputs made up for a branch", feeds

    def _given(self, entry: Entry, arrays: Mapping[str, Any]) -> dict[str, Any]:
        """Like a session, this converts each array to the dtype of its input."""
        given = {}
        for key, tensor in self._model.placeholders(entry).items():
            for array in [arrays[name] for name in self._names(entry, key) if name in arrays][:1]:
                value = numpy.char.encode(array, "utf-8") if array.dtype.kind == "U" else array
                is_alike = (value.dtype.kind == "S") == (tensor.dtype.name == "string")
                given[key] = value.astype(tensor.dtype.as_numpy_dtype) if is_alike else value
        return given

    def _made_up(
        self, entry: Entry, graph: Any, given: Mapping[str, Any], trial: Trial
    ) -> dict[str, Any]:
        """Values for the other inputs. Raises `NoValidInputs`."""
        unknown = {k: x for k, x in self._model.placeholders(entry).items() if k not in given}

        def by_key(values: Mapping[str, Any]) -> dict[str, Any]:
            return {key: values[tensor.name] for key, tensor in unknown.items()}

        def run(values: Mapping[str, Any]) -> list[Any]:
            return self._try(entry, {**given, **by_key(values)})

        try:
            return by_key(made_up_inputs(graph, list(unknown.values()), trial, run))
        except NoValidInputs as error:
            text = str(error)
            for key, tensor in unknown.items():
                text = text.replace(tensor.name, self._names(entry, key)[0])
            raise NoValidInputs(text) from error

    def _try(self, entry: Entry, feeds: Mapping[str, Any]) -> list[Any]:
        """The outputs. Raises `ValueError`, as a session does for inputs that do not suit it."""
        self._trying = self._trying or running.Model(self._content)
        try:
            return list(self._trying.run(entry.signature, feeds).values())
        except RUN_ERRORS as error:
            # An interpreter that has failed may be left in any state.
            self._trying = None
            raise ValueError(summary(error)) from error


def _has(graph: Any, ops: re.Pattern[str]) -> bool:
    return any(ops.match(node.op) for node in graph.node)


def _origin(path: str, made_up: Mapping[str, Any], trial: Trial) -> str:
    origins = (path, f"made-up inputs of magnitude {trial.magnitude:g}" if made_up else "")
    return " and ".join(filter(None, origins))
