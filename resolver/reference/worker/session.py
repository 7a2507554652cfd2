"""A session that finds inputs for what it is asked to run, and remembers the runs that worked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy
import tensorflow

from resolver.reference.worker.branches import variations
from resolver.reference.worker.comparison import largest, mismatch
from resolver.reference.worker.coverage import Coverage
from resolver.reference.worker.given import Given, read_given
from resolver.reference.worker.graphs import DRAWS_NUMBERS, RUN_ERRORS, ImportedGraph, Run
from resolver.reference.worker.inputs import NothingFits, Trial, made_up_inputs
from resolver.reference.worker.loading import Model

# A size of 17 fills the widest vector, and leaves an element over.
TRIALS = (
    Trial(),
    Trial(seed=1, size=1),
    Trial(seed=2, size=17, magnitude=8),
    Trial(seed=3, size=2, magnitude=1e-4),
    Trial(seed=4, size=5, magnitude=1e4),
)

_LARGE_INPUT = 50_000
_MOST_VARIATIONS = 48
_ROUNDING = 1e-5
# A coin may fall alike in two sessions.
_DRAWS = 12


class Recorder:
    def __init__(self, model: Model, inputs: Sequence[str], grappler: bool = True) -> None:
        """`inputs` are the paths of .npz files."""
        self.graph = ImportedGraph(model.graph, grappler)
        tensors_by_key = defaultdict(list)
        for key, tensor in model.inputs:
            tensors_by_key[key].append(tensor)
        self.given = {path: read_given(path, self.graph.graph, tensors_by_key) for path in inputs}
        self.errors: list[str] = []
        self._file_errors: dict[str, str] = {}
        self.runs: list[Run] = []
        self.coverage = Coverage(self.graph)
        self._session = self.graph.session()

    @property
    def computed(self) -> int:
        """How many outputs and nodes were computed, not counting the setup."""
        return sum(len(run.fetches) + len(run.targets) for run in self.runs if not run.setup)

    @property
    def files(self) -> dict[str, dict[str, Any]]:
        """What became of each file: its `unused` arrays, and its `error`.

        That is empty if some run took the file, and None if no run had a use for it.
        """
        return {
            path: {"unused": given.unused, "error": self._file_errors.get(path)}
            for path, given in self.given.items()
        }

    def device_types(self) -> list[str]:
        return sorted({device.device_type for device in self._session.list_devices()})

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

        Placeholders and the tensors of `fed` get a value; `fixed` has values for some. The answer
        is false if no inputs could be found on which the call works.
        """
        call = Run(dict(fixed or {}), fetches, targets, setup)
        files, firsts = [], []
        for path, given in self.given.items():
            try:
                fitted = self._fitted(call, fed, path, given, TRIALS[0]) if given.values else None
            except NothingFits as error:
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
                firsts = [self._fitted(call, fed, *files[0], TRIALS[0])]
            except NothingFits as error:
                self.errors.append(str(error))
                return False
        runs, (first, made_up) = [run for run, _ in firsts], firsts[0]
        if made_up and not setup:
            for trial in self._further_trials(first, made_up):
                with suppress(NothingFits):
                    runs.append(self._fitted(call, fed, *files[trial.seed % len(files)], trial)[0])
            runs += self._other_branches(runs, made_up)
        distinct: dict[str, Run] = {}
        for run in runs:
            distinct.setdefault(str([*map(self.graph.encode, run.feeds, run.feeds.values())]), run)
        self.runs += list(distinct.values())[: 1 if setup else None]
        return True

    def _fitted(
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
            return self._session.run((call.fetches, call.targets), {**feeds, **values})[0]

        made_up = made_up_inputs(self.graph.definition, unknown, trial, run)
        origins = [path] if path else []
        origins += [f"made-up inputs of magnitude {trial.magnitude:g}"] if made_up else []
        return call._replace(feeds={**feeds, **made_up}, inputs=" and ".join(origins)), made_up

    def _further_trials(self, first: Run, made_up: Mapping[str, Any]) -> Iterator[Trial]:
        is_large = sum(map(numpy.size, made_up.values())) > _LARGE_INPUT
        # A step of training on huge inputs would leave NaNs in the variables for all later runs.
        is_fragile = self.graph.changes_state(first)
        for trial in TRIALS[1:]:
            yield trial._replace(
                size=min(trial.size, 2) if is_large else trial.size,
                magnitude=min(trial.magnitude, 1) if is_fragile else trial.magnitude,
            )

    def _other_branches(self, runs: Sequence[Run], made_up: Mapping[str, Any]) -> list[Run]:
        """Variations of the first run, each of which executes a node that no earlier run did."""
        first, found, coverage = runs[0], [], Coverage(self.graph)
        nodes = self.graph.reachable_nodes([*first.fetches, *first.targets], list(first.feeds))
        others = [
            first._replace(feeds={**first.feeds, **changed}, inputs="inputs made up for a branch")
            for changed in islice(variations(nodes, made_up), _MOST_VARIATIONS)
        ]
        for position, run in enumerate([*runs, *others] if others else []):
            known = len(coverage.executed)
            try:
                coverage.fetch(self._session, run)
            except tensorflow.errors.DeadlineExceededError:
                break
            except RUN_ERRORS:
                continue
            if position >= len(runs) and len(coverage.executed) > known:
                found.append(run)
        return found

    def steps(self) -> list[dict[str, Any]]:
        """The runs again, in fresh sessions. What differs between those is random."""
        with self.graph.session() as session:
            results = [self.coverage.fetch(session, run) for run in self.runs]
        draws = {
            name: self.graph.may_run(name, DRAWS_NUMBERS, list(run.feeds))
            for run in self.runs
            for name in run.fetches
        }
        outputs = [output for result in results for output in result]
        for _ in range(_DRAWS if any(draws.values()) else 1):
            again = [output for result in self.graph.play(self.runs) for output in result]
            for position, output in enumerate(outputs):
                is_same = _is_rounding(output, again[position], draws[output["name"]])
                output["random"] = output.get("random") or not is_same
        return [
            {
                **run._asdict(),
                "feeds": [*map(self.graph.encode, run.feeds, run.feeds.values())],
                "fetches": results[position],
            }
            for position, run in enumerate(self.runs)
        ]


def _is_rounding(output: Mapping[str, Any], again: Mapping[str, Any], draws: bool) -> bool:
    """Some sums, such as AccumulateNV2's, take their terms in the order that threads bring them.

    Where no op draws numbers, an element that such a sum cancels must not make the output random,
    since that would exempt all its elements from being compared.
    """
    return not mismatch(output, again, _ROUNDING, 0 if draws else _ROUNDING * largest(output))
