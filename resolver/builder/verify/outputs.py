"""Compares a library's outputs for one model with those of Python TensorFlow."""

from collections.abc import Sequence

from resolver.builder.results import VerifiedModel
from resolver.builder.verify.interfaces import DELIVER_ANYWAY, Interface
from resolver.builder.verify.worker.protocol import RunnerError
from resolver.errors import FindingError
from resolver.host.files import StrPath
from resolver.host.processes import WorkerError
from resolver.reference.recording import Reference, never_finite
from resolver.reference.running import abbreviated, first_line
from resolver.reference.worker import approximation
from resolver.reference.worker.comparison import Pair, differences, mismatch, pairs_of

_INPUTS = 'Save real inputs with numpy.savez("inputs.npz", NAME=array), and pass --inputs.'


def require_comparable(references: Sequence[Reference]) -> None:
    """Raise if a model's outputs cannot all be compared. Called before compiling, to fail early."""
    for reference in references:
        outputs = [output for step in reference.steps for output in step["fetches"]]
        if reference.skipped:
            why = reference.error or "they would write files or call Python"
            cause = f"TensorFlow did not compute {abbreviated(reference.skipped)}: {why}"
            step = f"{_INPUTS} Or name only the outputs that you use, with --fetch."
        elif non_finite := never_finite(reference.steps):
            cause, step = f"no input gave {abbreviated(non_finite)} a finite value", _INPUTS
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
        raise _failure(reference.model.path, error, interface) from error
    pairs = pairs_of(reference.steps, results)
    compared = differences(pairs)
    largest = max(compared.values(), default=0.0)
    mismatches, baseline, share = [], "", 0.0
    if reference.approximates:
        baseline, share = reference.approximates.value, _accepted_error(reference, pairs, tolerance)
    else:
        mismatches = [pair for pair in pairs if mismatch(pair.expected, pair.actual, tolerance)]
    notes = []
    if mismatches:
        _require_rounding(interface, reference, mismatches, tolerance, python)
    if mismatches and largest > tolerance:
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
    if random := sorted({pair.expected["name"] for pair in pairs} - set(compared)):
        notes.append(f"random, so not compared: {abbreviated(random)}")
    runs = sum(not step["setup"] for step in reference.steps)
    return VerifiedModel(
        reference.model.path,
        len(compared),
        largest,
        notes=tuple(notes),
        runs=runs,
        baseline=baseline,
        quantization_error=share,
    )


def _accepted_error(reference: Reference, pairs: Sequence[Pair], tolerance: float) -> float:
    assert reference.approximates
    share, excess = approximation.judge(pairs, tolerance)
    if excess:
        raise FindingError(
            f"{reference.model.path}: in int8, the library is too far from "
            f"{reference.approximates.value} in the output {excess}",
            f"{approximation.advice(tolerance)} Or use the float model.",
        )
    return share or 0.0


def compare_eager(
    interface: Interface,
    reference: Reference,
    ops: Sequence[str],
    tolerance: float,
    python: StrPath | None,
) -> tuple[str, ...]:
    """Run the model's nodes of these ops through the `TFE_*` API. Return the ops that ran."""
    try:
        answer = interface.ask_worker("eager", reference, python, ops=ops, tolerance=tolerance)
    except WorkerError as error:
        answer = {"fault": str(error)}
    if answer["fault"]:
        raise FindingError(
            f"{reference.model.path}: the library fails to execute its ops eagerly: "
            + answer["fault"],
            f"Leave out --eager if you use only sessions. {DELIVER_ANYWAY}",
        )
    return tuple(answer["ops"])


def _require_rounding(
    interface: Interface,
    reference: Reference,
    mismatches: Sequence[Pair],
    tolerance: float,
    python: StrPath | None,
) -> None:
    try:
        fault = interface.ask_worker(
            "diagnosis", reference, python, mismatches=mismatches, tolerance=tolerance
        )
    except WorkerError as error:
        cause = f"Its nodes cannot be checked one by one: {first_line(error)}"
        fault = {"step": mismatches[0].run, "cause": cause}
    if fault is None:
        return
    step, expected, actual = next(pair for pair in mismatches if pair.run == fault["step"])
    inputs, message = reference.steps[step]["inputs"], mismatch(expected, actual, tolerance)
    cause = fault["cause"] or "No single node accounts for that"
    raise FindingError(
        f"{reference.model.path}: the library's {actual['name']} is not TensorFlow's"
        f"{f', on {inputs}' if inputs else ''}: {message}. {cause}",
        f"If so much error suits you, raise --tolerance from {tolerance:g}. If the model never "
        "gets such inputs, give real ones with --inputs.",
    )


def _failure(model: str, error: RunnerError, interface: Interface) -> FindingError:
    if error.kind == "CreateError":
        return FindingError(
            f"{model}: the library refuses it: {error}",
            "`resolver explain` reads this message, and says what to do.",
        )
    if error.kind == "RunError" and "OpKernel" in str(error):
        return FindingError(
            f"{model}: the library creates a session, and then fails to run it: {error}",
            "If the model has no such node, the runtime inserted it: --trace finds those.",
        )
    return FindingError(f"{model}: the library fails to run it: {error}", interface.hint_for(error))
