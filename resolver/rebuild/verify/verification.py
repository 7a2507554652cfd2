"""Proof that a library registers every needed kernel, and computes what TensorFlow computes."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from resolver import dtypes
from resolver.errors import FindingError, InputError
from resolver.index import Kernel
from resolver.library import ask_library
from resolver.plan import Provision
from resolver.rebuild.records import Built, Options, Verified
from resolver.reference.comparison import Mismatch, difference
from resolver.reference.recording import Reference
from resolver.system.children import WorkerError, call_worker

_TIMEOUT_SECONDS = 1800
_UNTRIMMED = "If the model needs a dtype or a rank that was left out, try --select kernels."
_NO_ENTRY = "the library exports no DS_RunModel, and the probe could not be built: see the log"


def verify(
    built: Built, provisions: Iterable[Provision], references: Sequence[Reference], options: Options
) -> tuple[int | None, tuple[Verified, ...]]:
    """How many needed kernels were seen, and what became of each model."""
    try:
        runs_models = _drive([built.library])["runs"]
    except WorkerError as error:
        if _is_foreign(built.library):
            reason = "the library is for another kind of machine"
            return None, tuple(Verified(r.model, not_run=reason, loaded=False) for r in references)
        raise FindingError(
            f"{built.library.name}: it was built, but does not load: {error}",
            "Check the rule's deps and linkopts.",
        ) from error
    # A probe shares the registries of a library that has companions. Otherwise it is its twin.
    probe = [built.library] * bool(built.companions) + [built.probe] if built.probe else []
    kernels = _kernels(built, probe)
    seen = None if kernels is None else _confirm(built, kernels, provisions)
    if runner := [built.library] if runs_models else probe:
        return seen, tuple(_run(runner, reference, options) for reference in references)
    return seen, tuple(Verified(r.model, not_run=_NO_ENTRY, loaded=False) for r in references)


def _drive(libraries: Sequence[Path], **request: object) -> Any:
    request["libraries"] = [str(path) for path in libraries]
    # Nothing is set for the library: it must work as its users will find it.
    return call_worker(
        "resolver.rebuild.verify.worker.driver", request, environment={}, timeout=_TIMEOUT_SECONDS
    )


def _is_foreign(path: Path) -> bool:
    """Whether a library's format or processor is not that of this interpreter."""

    def kind(binary: Path) -> bytes:
        with binary.open("rb") as file:
            head = file.read(20)
        return head[:6] + head[18:]

    return kind(path) != kind(Path(sys.executable))


def _kernels(built: Built, probe: Sequence[Path]) -> Iterable[Kernel] | None:
    """The library's own answer where it can give one, and its twin's where it cannot."""
    if not built.companions:
        with suppress(InputError):
            return ask_library(built.library).all_kernels()
    try:
        return map(_kernel, _drive(probe)["kernels"]) if probe else None
    except WorkerError as error:
        raise FindingError(
            f"{built.library.name}: it was built, but cannot list its kernels: {error}", _UNTRIMMED
        ) from error


def _kernel(line: str) -> Kernel:
    op, device, label, *columns = line.split("\t")
    constraints = {
        name: tuple(dtypes.from_number(int(number)) for number in numbers)
        for name, *numbers in map(str.split, columns)
    }
    return Kernel(op, device, label, dict(constraints))


def _confirm(built: Built, kernels: Iterable[Kernel], provisions: Iterable[Provision]) -> int:
    registered = defaultdict(list)
    for kernel in kernels:
        registered[kernel.op, kernel.device, kernel.label].append(kernel.constraints)
    seen, missing = set(), set()
    for provision in provisions:
        if (wanted := provision.kernel) is None:
            continue
        types = provision.need.types
        found = any(
            all(
                dtypes.flatten({name: types[name]}) <= set(allowed)
                for name, allowed in constraints.items()
                if name in types
            )
            for constraints in registered[wanted.op, wanted.device, wanted.label]
        )
        if found:
            seen.add((wanted.op, wanted.device, wanted.label, str(wanted.constraints)))
        elif provision.certain:
            missing.add(wanted.op + (f" ({dtypes.describe(types)})" if types else ""))
    if missing:
        raise FindingError(
            f"{built.library.name}: it has no kernel for {', '.join(sorted(missing))}",
            "Check that the library depends on the rule that was patched (see --rule and "
            "--target), and that --tf describes this source tree.",
        )
    return len(seen)


def _run(runner: Sequence[Path], reference: Reference, options: Options) -> Verified:
    model = reference.model
    if reference.graph is None:
        return Verified(model, not_run=reference.error, loaded=False)
    try:
        results = _drive(runner, graph=str(reference.graph), steps=reference.steps)["results"]
    except WorkerError as error:
        raise _failure(model, error) from error
    largest, compared, random = 0.0, 0, []
    for step, outputs in zip(reference.steps, results, strict=True):
        for expected, actual in zip(step["fetches"], outputs, strict=True):
            try:
                largest = max(largest, difference(expected, actual, options.tolerance))
            except Mismatch as error:
                raise FindingError(
                    f"{model}: the library's {expected['name']} is not TensorFlow's: {error}",
                    f"If that is only rounding, raise --tolerance from {options.tolerance:g}.",
                ) from error
            random += [expected["name"]] * expected["random"]
            compared += 1
    advice = f"{reference.error} Give it inputs with --inputs." if reference.skipped else ""
    if not compared:
        return Verified(model, not_run=advice.strip() or reference.error or "it has no outputs")
    notes = [f"random, so not compared: {_some(random)}"] if random else []
    notes += [f"not computed: {_some(reference.skipped)}. {advice}"] if advice else []
    return Verified(model, compared - len(random), largest, notes=tuple(notes))


def _failure(model: str, error: WorkerError) -> FindingError:
    if error.kind == "CreateError":
        return FindingError(
            f"{model}: the new library refuses it: {error}",
            "`resolver explain` reads this message, and says what to do.",
        )
    if error.kind == "RunError" and "OpKernel" in str(error):
        return FindingError(
            f"{model}: the new library creates a session, and then fails to run it: {error}",
            "If the model has no such node, Grappler inserted it. Rebuild with a second model "
            "that holds that op, or set disable_meta_optimizer in the client's session.",
        )
    return FindingError(f"{model}: the new library fails to run it: {error}", _UNTRIMMED)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
