"""Holding a library to the results that Python TensorFlow gives for one model."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from resolver.builder.results import VerifiedModel
from resolver.builder.verify.interfaces import DELIVER_ANYWAY, Interface
from resolver.builder.verify.worker.protocol import RunnerError
from resolver.errors import FindingError
from resolver.host.files import StrPath
from resolver.host.processes import WorkerError
from resolver.reference.recording import Reference, never_finite
from resolver.reference.worker.comparison import difference, mismatch

_UNSUPPORTED_TYPE = re.compile(
    r"(?i)(unsupported|not supported|not implemented|unhandled).*type|(type|cast) .*not supported"
)
_INPUTS = 'Save real inputs with numpy.savez("inputs.npz", NAME=array), and pass --inputs.'


class _Doubt(NamedTuple):
    """An output that differs by more than the tolerance."""

    step: int
    tensor: Mapping[str, Any]
    message: str


def require_comparable(references: Sequence[Reference]) -> None:
    """Say before the build, not after it, that a model's outputs cannot all be compared."""
    for reference in references:
        outputs = [output for step in reference.steps for output in step["fetches"]]
        if reference.skipped:
            why = reference.error or "they would write files or call Python"
            cause = f"TensorFlow did not compute {_some(reference.skipped)}: {why}"
            step = f"{_INPUTS} Or name only the outputs that you use, with --fetch."
        elif unproven := never_finite(reference.steps):
            cause, step = f"no input gave {_some(unproven)} a finite value", _INPUTS
        elif any(not output["random"] and all(output["shape"]) for output in outputs):
            continue
        elif any(not output["random"] for output in outputs):
            cause, step = "no input gave its outputs an element", _INPUTS
        elif outputs:
            cause, step = "all its outputs are random", "Name one that is not with --fetch."
        elif reference.error:
            cause = reference.error
            step = "Give the model as a file that --python's TensorFlow can load."
        else:
            cause, step = "it has no outputs", "Name one with --fetch."
        raise FindingError(
            f"{reference.model.path}: it cannot be run and compared: {cause}",
            f"{step} {DELIVER_ANYWAY}",
        )


def compare(
    interface: Interface, reference: Reference, tolerance: float, python: StrPath | None
) -> VerifiedModel:
    """Run the model in the library. Any difference that is more than rounding is an error."""
    try:
        results = interface.run(reference)
    except RunnerError as error:
        raise _failure(reference.model.path, error) from error
    largest, doubts = 0.0, []
    compared: set[str] = set()
    random: set[str] = set()
    for number, step in enumerate(reference.steps):
        for expected, actual in zip(step["fetches"], results[number], strict=True):
            (random if expected["random"] else compared).add(expected["name"])
            largest = max(largest, difference(expected, actual))
            if message := mismatch(expected, actual, tolerance):
                doubts.append(_Doubt(number, actual, message))
    notes = []
    if doubts:
        _require_rounding(interface, reference, doubts, tolerance, python)
    if doubts and largest > tolerance:
        notes.append(
            "the model magnifies rounding errors, so some outputs differ by more than the "
            "tolerance. Every node on the way to them gives TensorFlow's result on equal inputs."
        )
    if reference.rewritten:
        notes.append(
            "stock TensorFlow gives OTHER results for this model, because Grappler's rewrites "
            f"change them ({reference.rewritten}). The library computes the graph as it is "
            "written, and was compared with a TensorFlow that does so too."
        )
    if random - compared:
        notes.append(f"random, so not compared: {_some(sorted(random - compared))}")
    runs = sum(not step["setup"] for step in reference.steps)
    return VerifiedModel(
        reference.model.path, len(compared), largest, notes=tuple(notes), runs=runs
    )


def compare_eager(
    interface: Interface,
    reference: Reference,
    ops: Sequence[str],
    tolerance: float,
    python: StrPath | None,
) -> tuple[str, ...]:
    """Execute the model's nodes of these ops through the `TFE_*` functions. Give those that ran."""
    try:
        answer = interface.ask_worker("eager", reference, python, ops=ops, tolerance=tolerance)
    except WorkerError as error:
        answer = {"fault": str(error)}
    if answer["fault"]:
        raise FindingError(
            f"{reference.model.path}: the new library fails to execute its ops eagerly: "
            + answer["fault"],
            f"Leave out --eager if you use only sessions. {DELIVER_ANYWAY}",
        )
    return tuple(answer["ops"])


def _require_rounding(
    interface: Interface,
    reference: Reference,
    doubts: Sequence[_Doubt],
    tolerance: float,
    python: StrPath | None,
) -> None:
    listed = [doubt._asdict() for doubt in doubts]
    try:
        fault = interface.ask_worker(
            "diagnosis", reference, python, doubts=listed, tolerance=tolerance
        )
    except WorkerError as error:
        reason = str(error).strip().partition("\n")[0][:300]
        fault = {"step": doubts[0].step, "cause": f"Its nodes cannot be judged singly: {reason}"}
    if fault is None:
        return
    doubt = next(doubt for doubt in doubts if doubt.step == fault["step"])
    inputs = reference.steps[doubt.step]["inputs"]
    cause = fault["cause"] or "No single node accounts for that"
    raise FindingError(
        f"{reference.model.path}: the library's {doubt.tensor['name']} is not TensorFlow's"
        f"{f', on {inputs}' if inputs else ''}: {doubt.message}. {cause}",
        f"If so much error suits you, raise --tolerance from {tolerance:g}. If the model never "
        "gets such inputs, give real ones with --inputs.",
    )


def _failure(model: str, error: RunnerError) -> FindingError:
    if error.kind == "CreateError":
        return FindingError(
            f"{model}: the new library refuses it: {error}",
            "`resolver explain` reads this message, and says what to do.",
        )
    if error.kind == "RunError" and "OpKernel" in str(error):
        return FindingError(
            f"{model}: the new library creates a session, and then fails to run it: {error}",
            "If the model has no such node, the runtime inserted it: --trace finds those.",
        )
    hint = DELIVER_ANYWAY
    if _UNSUPPORTED_TYPE.search(str(error)):
        hint = "A kernel may need a dtype that was left out of it: try --select kernels."
    return FindingError(f"{model}: the new library fails to run it: {error}", hint)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
