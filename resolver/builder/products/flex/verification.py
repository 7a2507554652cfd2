"""Verifies a Flex delegate in a TFLite interpreter, against the official delegate."""

import base64
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from resolver.builder.options import Checks
from resolver.builder.products.flex import interpreters
from resolver.builder.products.flex.listing import WORKERS
from resolver.builder.products.flex.suitability import has_flex_ops, require_suitable
from resolver.builder.results import LinkedLibrary, Verification, VerifiedModel
from resolver.builder.tools import Tools
from resolver.builder.verify import kernels
from resolver.builder.verify.interfaces import DELIVER_ANYWAY
from resolver.builder.verify.outputs import require_comparable
from resolver.builder.verify.worker.protocol import TIMEOUT_SECONDS
from resolver.check.library.protos import read_kernels
from resolver.errors import FindingError, InputError
from resolver.host.processes import WorkerError, call_worker
from resolver.index import Kernel
from resolver.plan import Plan
from resolver.reference.recording import Reference
from resolver.reference.running import abbreviated, checked_inputs, require_used
from resolver.reference.worker.comparison import differences, mismatch, pairs_of

_INPUTS = 'Save real inputs with numpy.savez("inputs.npz", NAME=array), and pass --inputs.'


def verify_delegate(library: Path, plan: Plan, tools: Tools, checks: Checks) -> Verification:
    """Verify a delegate that exists. `tools.platform` must be the one that it was built for."""
    require_suitable(plan)
    interpreters.require_available(tools.platform.machine, checks.runner)
    linked = LinkedLibrary(library, provisions=plan.provisions)
    return verify(linked, record(plan, tools, checks), tools, checks)


def record(plan: Plan, tools: Tools, checks: Checks) -> list[Reference]:
    """What the official delegate computes, for each model that has Flex ops."""
    if piped := next((m for m in plan.needs.models if not os.path.isfile(m.path)), None):
        raise InputError(
            f"{piped.path}: it came from a pipe, which cannot be read again to run it",
            f"Give it as a file. {DELIVER_ANYWAY}",
        )
    models = list(filter(has_flex_ops, plan.needs.models))
    requests = [
        {
            "model": os.path.abspath(model.path),
            "inputs": checked_inputs(checks.inputs_for(model.path)),
        }
        for model in models
    ]
    answers = _ask("recorder", requests, interpreters.reference_python(tools).program)
    outcomes = [answer.get("input_files", {}) for answer in answers]
    for file in checked_inputs(checks.inputs):
        require_used([{file: each[file]} for each in outcomes if file in each])
    references = []
    for model, answer in zip(models, answers, strict=True):
        if "error" in answer:
            raise _not_comparable(model.path, answer)
        references.append(Reference(model, None, answer["steps"], answer["writing"]))
    # A signature that writes files is left out on purpose, and gets a note.
    require_comparable([replace(each, skipped=()) for each in references])
    return references


def verify(
    linked: LinkedLibrary, references: Sequence[Reference], tools: Tools, checks: Checks
) -> Verification:
    """Raises `FindingError` unless the delegate has every kernel, and gives every result."""
    python = interpreters.reference_python(tools)
    requests = [{"model": os.path.abspath(x.model.path), "steps": x.steps} for x in references]
    program = interpreters.python_for_delegate(tools)
    answers = _ask("replay", requests, program, library=os.path.abspath(linked.library))
    models, replayed = [], []
    for reference, answer in zip(references, answers, strict=True):
        if "error" in answer:
            raise FindingError(
                f"{reference.model.path}: {linked.library.name} fails to run it: {answer['error']}",
                f"If a kernel lacks a dtype, try --select kernels. {DELIVER_ANYWAY}",
            )
        ran = [
            {"op": each.op, "types": {name: only for name, (only,) in each.constraints.items()}}
            for each in _kernels(answer["executed"])
        ]
        if not ran:
            raise FindingError(
                f"{reference.model.path}: the delegate ran none of its Flex ops, so comparing the "
                "outputs would prove nothing",
                f"They may be in a branch that no input took. {_INPUTS} {DELIVER_ANYWAY}",
            )
        models.append(compare(reference, answer["results"], checks.tolerance, python.program))
        replayed.append(replace(reference, ran=ran))
    provisions = linked.provisions
    count = kernels.count_registered(linked.library, _kernels(answers[0]["kernels"]), provisions)
    assert python.wheel
    executed = tuple(kernels.executed(replayed, provisions))
    return Verification(python.wheel.version, count, executed, tuple(models))


def _ask(worker: str, models: Sequence[Any], python: str | None, **more: object) -> list[Any]:
    """An answer for each model. They share a process, since starting one takes seconds."""
    try:
        request = {"models": models, **more}
        return list(call_worker(f"{WORKERS}.{worker}", request, python, timeout=TIMEOUT_SECONDS))
    except WorkerError as error:
        if len(models) == 1:
            return [{"error": " ".join(str(error).split())}]
    return [_ask(worker, [model], python, **more)[0] for model in models]


def _kernels(encoded: str) -> list[Kernel]:
    return list(read_kernels(base64.b64decode(encoded)))


def _not_comparable(path: str, answer: Mapping[str, Any]) -> FindingError:
    if custom := answer.get("custom_ops"):
        return FindingError(
            f"{path}: it cannot be run and compared, because it also has custom ops that neither "
            f"TFLite nor a Flex delegate provides: {', '.join(custom)}",
            f"Your program must register those with its interpreter. {DELIVER_ANYWAY}",
        )
    return FindingError(
        f"{path}: it cannot be run and compared: with the official delegate, {answer['error']}",
        f"{_INPUTS} {DELIVER_ANYWAY}",
    )


def compare(
    reference: Reference, results: Sequence[Any], tolerance: float, python: str | None
) -> VerifiedModel:
    """Any difference that is more than the model's own rounding is an error."""
    path, pairs = reference.model.path, pairs_of(reference.steps, results)
    compared, notes = differences(pairs), []
    largest = max(compared.values(), default=0.0)
    if mismatches := [pair for pair in pairs if mismatch(pair.expected, pair.actual, tolerance)]:
        request = {"model": os.path.abspath(path), "steps": reference.steps, "pairs": mismatches}
        (answer,) = _ask("sensitivity", [request], python, tolerance=tolerance)
        if unexplained := answer.get("unexplained", [0]):
            run, expected, actual = mismatches[unexplained[0]]
            inputs = reference.steps[run]["inputs"]
            raise FindingError(
                f"{path}: with this delegate, {actual['name']} is not what the official one gives"
                f"{f', on {inputs}' if inputs else ''}: {mismatch(expected, actual, tolerance)}",
                f"If so much error suits you, raise --tolerance from {tolerance:g}. If the model "
                "never gets such inputs, give real ones with --inputs.",
            )
        if largest > tolerance:
            notes.append(
                "the model magnifies rounding errors, so some outputs differ by more than the "
                "tolerance. The official delegate's move as far when the numbers are rounded anew."
            )
    if random := sorted({pair.expected["name"] for pair in pairs} - set(compared)):
        notes.append(f"random, so not compared: {abbreviated(random)}")
    if reference.skipped:
        notes.append(f"not run, since they would write files: {abbreviated(reference.skipped)}")
    return VerifiedModel(path, len(compared), largest, tuple(notes), len(reference.steps))
