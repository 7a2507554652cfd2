"""The steps of verifying a library, in their order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from resolver.errors import FindingError, InputError
from resolver.plan import Provision
from resolver.rebuild.results import Verified
from resolver.rebuild.runtimes.builder import Built
from resolver.rebuild.verify import kernels, outputs
from resolver.rebuild.verify.interfaces import DELIVER_ANYWAY, CInterface, ClientInterface
from resolver.rebuild.verify.runner import Runner
from resolver.rebuild.verify.worker.protocol import RunnerError
from resolver.reference.recording import Reference
from resolver.system.files import StrPath
from resolver.toolchain import elf
from resolver.toolchain.platforms import PLATFORMS


@dataclass(frozen=True)
class Settings:
    runner: Runner
    tolerance: float
    python: StrPath | None = None
    """The interpreter that made the references."""
    eager: bool = False
    """Whether the library has the `TFE_*` functions."""


class Verification(NamedTuple):
    kernels: int
    """How many needed kernels the library registers."""
    executed: tuple[Provision, ...]
    """Those that the models' runs execute."""
    models: tuple[Verified, ...]


def verify(
    built: Built,
    provisions: Sequence[Provision],
    references: Sequence[Reference],
    settings: Settings,
) -> Verification:
    """Raises `FindingError` unless the library has every kernel, and gives every result."""
    outputs.require_comparable(references)
    library, runner = built.library, settings.runner
    _require_machine(library, runner)
    try:
        runner.call([library], ["load"])
    except RunnerError as error:
        raise FindingError(
            f"{library.name}: it was built, but does not load: {error}",
            "Check the rule's deps and linkopts, and --runner if you gave one.",
        ) from error
    interface = CInterface(library, runner) if built.is_c_api else ClientInterface(built, runner)
    try:
        registered = kernels.count_registered(library, interface.kernels(), provisions)
    except RunnerError as error:
        raise FindingError(
            f"{library.name}: it was built, but cannot list its kernels: {error}", outputs.UNTRIMMED
        ) from error
    models = []
    for reference in references:
        verified = outputs.compare(interface, reference, settings.tolerance, settings.python)
        kernels.instantiate_idle(interface, reference, provisions)
        if settings.eager:
            # An op that sessions rewrite into others, such as AccumulateNV2, has no kernel to call.
            planned = [each.need.op for each in provisions if each.kernel]
            ops = outputs.compare_eager(
                interface, reference, planned, settings.tolerance, settings.python
            )
            verified = replace(verified, eager=ops)
        models.append(verified)
    return Verification(registered, tuple(kernels.executed(references, provisions)), tuple(models))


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
