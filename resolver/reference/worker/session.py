"""A session that finds inputs for what it is asked to run, and remembers the runs that worked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy
import tensorflow

from resolver.reference.worker.branches import variations
from resolver.reference.worker.comparison import largest, mismatch
from resolver.reference.worker.coverage import Coverage
from resolver.reference.worker.graphs import RANDOM_OPS, RUN_ERRORS, ImportedGraph, Run
from resolver.reference.worker.inputs import NoValidInputs, Trial, made_up_inputs
from resolver.reference.worker.loading import Model

# A size of 17 fills the widest SIMD register and leaves a remainder, so both code paths run.
TRIALS = (
    Trial(),
    Trial(seed=1, size=1),
    Trial(seed=2, size=17, magnitude=8),
    Trial(seed=3, size=2, magnitude=1e-4),
    Trial(seed=4, size=5, magnitude=1e4),
)

_LARGE_INPUT = 50_000
_MAX_VARIATIONS = 48
_ROUNDING = 1e-5
# A random boolean is often equal in two sessions, so random outputs are computed this many times.
_DRAWS = 12


class Given(NamedTuple):
    """The arrays of one `--inputs` file, matched to the tensors of a graph."""

    values: dict[str, Any]
    """By the name of a tensor."""
    unused: list[str]
    """The names of the arrays that match nothing."""


def read_given(path: str, graph: Any, tensors_by_key: Mapping[str, Sequence[str]]) -> Given:
    """An array is named by a signature's key, else by a tensor, else by a node."""
    given = Given({}, [])
    for name, array in sorted(numpy.load(path).items()):
        names = tensors_by_key.get(name, [name if ":" in name else name + ":0"])
        tensors = []
        for each in names:
            with suppress(KeyError, ValueError):
                tensors.append(graph.get_tensor_by_name(each))
        # Two signatures may use one key for inputs of different shapes.
        fitting = [tensor for tensor in tensors if tensor.shape.is_compatible_with(array.shape)]
        value = numpy.char.encode(array, "utf-8") if array.dtype.kind == "U" else array
        given.values.update((tensor.name, value) for tensor in fitting or tensors)
        given.unused.extend([] if tensors else [name])
    return given


class Recorder:
    def __init__(
        self, model: Model, inputs: Sequence[str], grappler: bool = True, quantized: bool = False
    ) -> None:
        """`inputs` are the paths of .npz files. With `quantized`, the runs judge an int8 model."""
        self._is_for_int8 = quantized
        self.graph = ImportedGraph(model.graph, grappler)
        tensors_by_key = defaultdict(list)
        for key, tensor in model.inputs:
            tensors_by_key[key].append(tensor)
        self.given = {path: read_given(path, self.graph.graph, tensors_by_key) for path in inputs}
        self.skipped: list[str] = []
        """The outputs that could not be computed."""
        self.errors: list[str] = []
        self._file_errors: dict[str, str] = {}
        self.runs: list[Run] = []
        self.coverage = Coverage(self.graph)
        self.session = self.graph.session()

    def problems(self) -> dict[str, Any]:
        """The `skipped` outputs, the first `error`, and the outcome of each of the `input_files`.

        A file has its `unused` arrays and its own `error`, which is empty if some run accepted the
        file, and None if no run had a use for it.
        """
        files = {
            path: {"unused": given.unused, "error": self._file_errors.get(path)}
            for path, given in self.given.items()
        }
        skipped = list(dict.fromkeys(self.skipped))
        return {"skipped": skipped, "error": "".join(self.errors[:1]), "input_files": files}

    def record(
        self,
        fetches: list[str],
        targets: list[str],
        *,
        fed: Sequence[str] = (),
        fixed: Mapping[str, Any] | None = None,
        setup: bool = False,
    ) -> bool:
        """Record a run for each file of inputs, each trial, and each branch that can be reached.

        Placeholders and the tensors of `fed` get a value; `fixed` has values for some. Return
        False if no inputs could be found on which the call works.
        """
        call = Run(dict(fixed or {}), fetches, targets, setup)
        files, firsts = [], []
        for path, given in self.given.items():
            try:
                fitted = (
                    self._with_inputs(call, fed, path, given, TRIALS[0]) if given.values else None
                )
            except NoValidInputs as error:
                # The file may be meant for another model, or for another signature.
                self._file_errors.setdefault(path, str(error))
                continue
            if fitted and set(fitted[0].feeds) & set(given.values):
                self._file_errors[path] = ""
                files.append((path, given))
                firsts.append(fitted)
        if not files:
            files = [("", Given({}, []))]
            try:
                firsts = [self._with_inputs(call, fed, *files[0], TRIALS[0])]
            except NoValidInputs as error:
                self.errors.append(str(error))
                return False
        runs, (first, made_up) = [run for run, _ in firsts], firsts[0]
        if made_up and not setup:
            for trial in self._further_trials(first, made_up):
                with suppress(NoValidInputs):
                    runs.append(
                        self._with_inputs(call, fed, *files[trial.seed % len(files)], trial)[0]
                    )
            runs += self._other_branches(runs, made_up)
        distinct: dict[str, Run] = {}
        for run in runs:
            distinct.setdefault(str(self.graph.step(run, [])["feeds"]), run)
        self.runs += list(distinct.values())[: 1 if setup else None]
        return True

    def _with_inputs(
        self, call: Run, fed: Sequence[str], path: str, given: Given, trial: Trial
    ) -> tuple[Run, dict[str, Any]]:
        """The call with a value for every input, and those of the values that were made up."""
        ops, tensors = self.graph.ancestors([*call.fetches, *call.targets], [*fed, *given.values])
        tensors += [op.outputs[0] for op in ops if op.type == "Placeholder"]
        feeds, unknown = dict(call.feeds), []
        for tensor in {t.name: t for t in tensors if t.name not in call.feeds}.values():
            if tensor.name in given.values:
                feeds[tensor.name] = given.values[tensor.name]
            elif tensor.op.type == "Const":
                value = self.graph.nodes[tensor.op.name].attr["value"]
                feeds[tensor.name] = tensorflow.make_ndarray(value.tensor)
            else:
                unknown.append(tensor)

        def run(values: dict[str, Any]) -> Any:
            return self.session.run((call.fetches, call.targets), {**feeds, **values})[0]

        made_up = made_up_inputs(self.graph.definition, unknown, trial, run)
        origins = [path] if path else []
        origins += [f"made-up inputs of magnitude {trial.magnitude:g}"] if made_up else []
        return call._replace(feeds={**feeds, **made_up}, inputs=" and ".join(origins)), made_up

    def _further_trials(self, first: Run, made_up: Mapping[str, Any]) -> Iterator[Trial]:
        is_large = sum(map(numpy.size, made_up.values())) > _LARGE_INPUT
        # A step of training on huge inputs would leave NaNs in the variables for all later runs.
        changes_state = self.graph.changes_state(first)
        for trial in TRIALS[1:]:
            magnitude = min(trial.magnitude, 1) if changes_state else trial.magnitude
            yield trial._replace(
                size=min(trial.size, 2) if is_large else trial.size,
                # An error that is summed over all runs would be that of the largest inputs alone.
                magnitude=1 if self._is_for_int8 else magnitude,
            )

    def _other_branches(self, runs: Sequence[Run], made_up: Mapping[str, Any]) -> list[Run]:
        """Variations of the first run, each of which executes a node that no earlier run did."""
        first, found, coverage = runs[0], [], Coverage(self.graph)
        nodes = self.graph.reachable_nodes([*first.fetches, *first.targets], list(first.feeds))
        others = [
            first._replace(feeds={**first.feeds, **changed}, inputs="inputs made up for a branch")
            for changed in islice(variations(nodes, made_up), _MAX_VARIATIONS)
        ]
        for position, run in enumerate([*runs, *others] if others else []):
            known = len(coverage.executed)
            try:
                coverage.fetch(self.session, run)
            except tensorflow.errors.DeadlineExceededError:
                break
            except RUN_ERRORS:
                continue
            if position >= len(runs) and len(coverage.executed) > known:
                found.append(run)
        return found

    def steps(self) -> list[dict[str, Any]]:
        """Repeat the runs in new sessions. Outputs that differ between those are marked random."""
        with self.graph.session() as session:
            results = [self.coverage.fetch(session, run) for run in self.runs]
        draws = {
            name: self.graph.may_run(name, RANDOM_OPS, list(run.feeds))
            for run in self.runs
            for name in run.fetches
        }
        outputs = [output for result in results for output in result]
        for _ in range(_DRAWS if any(draws.values()) else 1):
            again = [output for result in self.graph.run_all(self.runs) for output in result]
            for position, output in enumerate(outputs):
                is_same = _is_rounding(output, again[position], draws[output["name"]])
                output["random"] = output.get("random") or not is_same
        return [*map(self.graph.step, self.runs, results)]


def _is_rounding(output: Mapping[str, Any], again: Mapping[str, Any], draws: bool) -> bool:
    """Some sums, such as AccumulateNV2's, take their terms in the order that threads bring them.

    Where no op draws numbers, an element that such a sum cancels must not make the output random,
    since that would exempt all its elements from being compared.
    """
    return not mismatch(output, again, _ROUNDING, 0 if draws else _ROUNDING * largest(output))
