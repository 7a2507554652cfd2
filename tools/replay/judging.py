"""Decides whether outcomes differ from TensorFlow's by more than rounding and chance."""

import pickle
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy
import tensorflow as tf
from tensorflow.core.framework.graph_pb2 import GraphDef

from resolver.host.cache import digest
from resolver.reference.worker import comparison, tensors
from tools.replay.cases import Case
from tools.replay.replaying import CRASHED, Outcome, Replayer

_TOLERANCE = 1e-4
_FURTHER_RUNS = 8
_DEADLINE_EXCEEDED = 4
_WRITE_FILES = {"CacheDatasetV2", "SaveV2", "SnapshotDatasetV2"}
# The order of a hash table, and of equal priorities in a heap, is that of the C++ library.
_UNORDERED = {"Barrier", "LookupTableExportV2", "PriorityQueueV2"}
_SEES_REWRITES = re.compile("Asserted transformation|Failed to restore dataset iterator")


class Difference(NamedTuple):
    case: Case
    text: str

    @property
    def known_cause(self) -> str:
        """Why the library is not expected to agree, as the manual says. Mostly empty."""
        ops = {kind.op for kind in self.case.kinds}
        if self.text.startswith(f"status {CRASHED} "):
            return ""
        if ops & _UNORDERED and "elements differ" in self.text:
            return "an order that TensorFlow leaves open"
        is_state = "SerializeIterator" in ops and self.text.startswith("SerializeTensor")
        restores_wheels_state = "DeserializeIterator" in ops and _restores_before_saving(self.case)
        if is_state or restores_wheels_state or _SEES_REWRITES.search(self.text):
            return "Grappler's rewrites of datasets"
        return ""


def _restores_before_saving(case: Case) -> bool:
    """If so, it reads a checkpoint that the wheel wrote during the recording."""
    ops = (node.op for node in GraphDef.FromString(case.graph).node)
    return next((op for op in ops if op in ("RestoreV2", "SaveV2")), None) == "RestoreV2"


def expected_outcomes(
    cases: Sequence[Case], official: Replayer, folder: Path
) -> list[tuple[Case, Outcome]]:
    """What TensorFlow gives, for the cases that neither hang nor crash it. `folder` keeps that."""
    file = (
        folder / f"expected-{digest([(case.name, len(case.graph), case.step) for case in cases])}"
    )
    if not file.exists():
        file.write_bytes(pickle.dumps(official.run(cases)))
    pairs = zip(cases, pickle.loads(file.read_bytes()), strict=True)
    return [pair for pair in pairs if pair[1].code not in (CRASHED, _DEADLINE_EXCEEDED)]


def differences(
    expected: Sequence[tuple[Case, Outcome]], ours: Replayer, official: Replayer
) -> tuple[list[Difference], int]:
    """The real differences, and the number of those that chance or rounding explains.

    A case that differs is run in TensorFlow again, as it is and with slightly changed inputs. An
    output that changes by itself is random. One that moves with its inputs may be off as much.
    """
    outcomes = ours.run([case for case, _ in expected])
    suspects = [
        (case, wanted, found)
        for (case, wanted), found in zip(expected, outcomes, strict=True)
        if _mismatch(case, wanted, found)
    ]
    cases = [case for case, *_ in suspects]
    random = numpy.random.default_rng(0)
    repeated = [*official.run(cases, garbage=170), *official.run(cases * (_FURTHER_RUNS - 1))]
    nearby = official.run([_jittered(case, random) for case in cases * _FURTHER_RUNS])
    real = []
    for position, (case, wanted, found) in enumerate(suspects):
        own = slice(position, None, len(cases))
        if case.ops & _WRITE_FILES:
            # It sees what other cases left in its files, so it is run again right after itself.
            wanted, found = official.run([case, case])[1], ours.run([case])[0]
        if text := _mismatch(case, wanted, found, repeated[own], nearby[own]):
            real.append(Difference(case, text))
    return real, len(suspects) - len(real)


def _mismatch(
    case: Case,
    wanted: Outcome,
    found: Outcome,
    repeated: Sequence[Outcome] = (),
    nearby: Sequence[Outcome] = (),
) -> str:
    if found.code != wanted.code:
        if found.code != CRASHED and found.code in (each.code for each in (*repeated, *nearby)):
            return ""
        return f"status {found.code} ({found.message!r}), not {wanted.code} ({wanted.message!r})"
    for position, (expected, actual) in enumerate(zip(wanted.tensors, found.tensors, strict=True)):
        again = [each.tensors[position] for each in repeated if each.tensors]
        is_random = any(comparison.mismatch(expected, each, _TOLERANCE) for each in again)
        noise: Any = 0.0
        for each in filter(lambda outcome: outcome.tensors, nearby):
            noise = numpy.maximum(noise, comparison.spread(expected, each.tensors[position]))
        marked = expected | {"random": is_random}
        if text := comparison.mismatch(marked, actual, _TOLERANCE, noise):
            return f"{case.step['fetches'][position]['name']}: {text}"
    return ""


def _jittered(case: Case, random: Any) -> Case:
    def moved(feed: dict[str, Any]) -> dict[str, Any]:
        dtype = tf.as_dtype(feed["dtype"])
        value = comparison.jittered(tensors.decode(feed, dtype), _TOLERANCE, random)
        return tensors.encode(feed["name"], dtype, value)

    return replace(case, step=case.step | {"feeds": list(map(moved, case.step["feeds"]))})
