"""The steps of verifying a library, in their order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from resolver.builder.results import LinkedLibrary, Verification
from resolver.builder.toolchain.platforms import PLATFORMS
from resolver.builder.verify import kernels, outputs
from resolver.builder.verify.interfaces import DELIVER_ANYWAY, Interface
from resolver.builder.verify.runner import Runner
from resolver.builder.verify.worker.protocol import RunnerError
from resolver.errors import FindingError, InputError
from resolver.host import elf
from resolver.reference.recording import Reference
from resolver.reference.wheel import Python


@dataclass(frozen=True)
class Settings:
    runner: Runner
    tolerance: float
    python: Python
    """The interpreter that made the references."""
    eager: bool = False
    """Whether the library has the `TFE_*` functions."""
    preloaded: Sequence[Path] = ()
    """What the library needs, and may not find by itself."""


def verify(
    linked: LinkedLibrary,
    open_interface: Callable[[LinkedLibrary, Runner], Interface],
    references: Sequence[Reference],
    settings: Settings,
) -> Verification:
    """Raises `FindingError` unless the library has every kernel, and gives every result."""
    outputs.require_comparable(references)
    library, provisions, runner = linked.library, linked.provisions, settings.runner
    python = settings.python.program
    _require_machine(library, runner)
    try:
        runner.call([*settings.preloaded, library], ["load"])
    except RunnerError as error:
        raise FindingError(
            f"{library.name}: it was built, but does not load: {error}",
            "Check the rule's deps and linkopts, and --runner if you gave one.",
        ) from error
    interface = open_interface(linked, runner)
    try:
        registered = kernels.count_registered(library, interface.kernels(), provisions)
    except RunnerError as error:
        raise FindingError(
            f"{library.name}: it was built, but cannot list its kernels: {error}", DELIVER_ANYWAY
        ) from error
    models = []
    for reference in references:
        verified = outputs.compare(interface, reference, settings.tolerance, python)
        kernels.instantiate_idle(interface, reference, provisions)
        if settings.eager:
            # An op that sessions rewrite into others, such as AccumulateNV2, has no kernel to call.
            planned = [each.need.op for each in provisions if each.kernel]
            ops = outputs.compare_eager(interface, reference, planned, settings.tolerance, python)
            verified = replace(verified, eager=ops)
        models.append(verified)
    assert settings.python.wheel
    executed = tuple(kernels.executed(references, provisions))
    return Verification(settings.python.wheel.version, registered, executed, tuple(models))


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
