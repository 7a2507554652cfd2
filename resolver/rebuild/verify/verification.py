"""Holding a library to its plan, and to the results of Python TensorFlow."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from resolver import dtypes
from resolver.errors import FindingError, InputError
from resolver.index import Kernel
from resolver.plan import Provision
from resolver.rebuild.options import Options
from resolver.rebuild.results import Verified
from resolver.rebuild.runtimes.builder import Built
from resolver.rebuild.verify.interfaces import (
    DELIVER_ANYWAY,
    CInterface,
    ClientInterface,
    Interface,
)
from resolver.rebuild.verify.runner import Runner
from resolver.reference.comparison import Mismatch, difference
from resolver.reference.recording import Reference
from resolver.system.children import WorkerError
from resolver.toolchain import elf
from resolver.toolchain.compilers import system_compiler
from resolver.toolchain.platforms import PLATFORMS, host_platform

_UNTRIMMED = "If the model needs a dtype or a rank that was left out, try --select kernels."
_INPUTS = 'Save real inputs with numpy.savez("inputs.npz", NAME=array), and pass --inputs.'


def require_comparable(references: Iterable[Reference]) -> None:
    """Say before the build, not after it, that there will be nothing to compare a model with."""
    for reference in references:
        outputs = [output for step in reference.steps for output in step["fetches"]]
        if any(not output["random"] for output in outputs):
            continue
        if outputs:
            cause, step = "all its outputs are random", "Name one that is not with --fetch."
        elif reference.skipped:
            cause, step = reference.error or "its outputs write files or call Python", _INPUTS
        elif reference.error:
            cause = reference.error
            step = "Give the model as a file that --python's TensorFlow can load."
        else:
            cause, step = "it has no outputs", "Name one with --fetch."
        raise FindingError(
            f"{reference.model}: it cannot be run and compared: {cause}", f"{step} {DELIVER_ANYWAY}"
        )


def verify(
    built: Built,
    provisions: Iterable[Provision],
    references: Sequence[Reference],
    options: Options,
    runner: Runner | None = None,
    as_written: Callable[[Reference], Reference] | None = None,
) -> tuple[int, tuple[Verified, ...]]:
    """How many needed kernels were seen, and how each model ran. Anything less is an error.

    For a library without Grappler, `as_written` gives the runs of a TensorFlow without it.
    """
    require_comparable(references)
    library, runner = built.library, runner or Runner(system_compiler())
    _require_machine(library, runner)
    try:
        runner.load([library])
    except WorkerError as error:
        raise FindingError(
            f"{library.name}: it was built, but does not load: {error}",
            "Check the rule's deps and linkopts." if not options.runner else "Check --runner.",
        ) from error
    is_native = runner.platform == host_platform() and not options.runner
    interface: Interface = (
        CInterface(library, runner) if built.is_c_api else ClientInterface(built, runner, is_native)
    )
    try:
        seen = _confirm(library, interface.kernels(), provisions)
    except WorkerError as error:
        raise FindingError(
            f"{library.name}: it was built, but cannot list its kernels: {error}", _UNTRIMMED
        ) from error
    return seen, tuple(_judge(interface, each, options, as_written) for each in references)


def _require_machine(library: Path, runner: Runner) -> None:
    try:
        with elf.opened(library) as file:
            machine = file.machine
    except InputError as error:
        raise FindingError(
            f"{library.name}: it was built, but is no library that Linux could load",
            f"Name the rule that links the library with --target. {DELIVER_ANYWAY}",
        ) from error
    if machine != runner.platform.elf_machine:
        names = [known.name for known in PLATFORMS if known.elf_machine == machine]
        step = (
            f"`--runtime static --platform {names[0]}` verifies under an emulator. "
            if names
            else ""
        )
        raise FindingError(
            f"{library.name}: it is for another processor, {machine}, so no model was run in it",
            step + DELIVER_ANYWAY,
        )


def _confirm(library: Path, kernels: Iterable[Kernel], provisions: Iterable[Provision]) -> int:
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
            f"{library.name}: it has no kernel for {', '.join(sorted(missing))}",
            "Check that the library depends on the rule that was patched (see --rule and "
            "--target), and that --tf describes this source tree.",
        )
    return len(seen)


def _judge(
    interface: Interface,
    reference: Reference,
    options: Options,
    as_written: Callable[[Reference], Reference] | None,
) -> Verified:
    """Grappler rewrites a few graphs wrongly. A library must not be blamed for lacking that bug."""
    try:
        return _run(interface, reference, options)
    except FindingError as error:
        if as_written is None or not isinstance(error.__cause__, Mismatch):
            raise
        plain = as_written(reference)
        if _outputs(plain) != _outputs(reference):
            raise
        verified = _run(interface, plain, options)
        note = (
            "stock TensorFlow gives OTHER results for this model, because Grappler's rewrites "
            f"change them ({error.__cause__}). The library computes the graph as it is written, "
            "and was compared with a TensorFlow that does so too."
        )
        return replace(verified, notes=(note, *verified.notes))


def _outputs(reference: Reference) -> list[tuple[str, bool]]:
    return [(each["name"], each["random"]) for step in reference.steps for each in step["fetches"]]


def _run(interface: Interface, reference: Reference, options: Options) -> Verified:
    model = reference.model
    try:
        results = interface.run(reference)
    except WorkerError as error:
        raise _failure(model, error) from error
    expectations = [output for step in reference.steps for output in step["fetches"]]
    largest = 0.0
    for expected, actual in zip(expectations, results, strict=True):
        try:
            largest = max(largest, difference(expected, actual, options.tolerance))
        except Mismatch as error:
            raise FindingError(
                f"{model}: the library's {expected['name']} is not TensorFlow's: {error}",
                f"If that is only rounding, raise --tolerance from {options.tolerance:g}.",
            ) from error
    random = [expected["name"] for expected in expectations if expected["random"]]
    notes = [f"random, so not compared: {_some(random)}"] if random else []
    if reference.skipped:
        notes.append(f"not computed: {_some(reference.skipped)}. {reference.error} {_INPUTS}")
    return Verified(model, len(expectations) - len(random), largest, notes=tuple(notes))


def _failure(model: str, error: WorkerError) -> FindingError:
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
    return FindingError(f"{model}: the new library fails to run it: {error}", _UNTRIMMED)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
