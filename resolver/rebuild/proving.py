"""Build, verify and measure: the steps that a client's library and the C API's share."""

import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from resolver.buildfile import Patch
from resolver.errors import FindingError, InputError
from resolver.model.location import files_of
from resolver.plan import Plan, Provision
from resolver.rebuild import report
from resolver.rebuild.delivery import deliver
from resolver.rebuild.options import Listener, Options
from resolver.rebuild.report import timings
from resolver.rebuild.results import Rebuilt, Verified
from resolver.rebuild.runtimes.builder import Builder, Built
from resolver.rebuild.tools import Python, Tools
from resolver.rebuild.verify import Runner, Settings, require_comparable, verify
from resolver.reference.recording import Reference, reference
from resolver.reference.running import input_files, require_used
from resolver.system.files import require_not_input
from resolver.toolchain import compilers, emulators, portability, zig
from resolver.toolchain.platforms import host_platform


@dataclass(frozen=True)
class Proof:
    """One build, from its references to its verdict."""

    runtime: str
    plan: Plan
    builder: Builder
    python: Python
    tools: Tools | None
    options: Options
    listener: Listener

    def __post_init__(self) -> None:
        """Refuse now what would otherwise fail after the build."""
        if self.options.report:
            inputs = files_of(model.path for model in self.plan.needs.models)
            require_not_input(self.options.report, [*inputs, *input_files(self.options.inputs)])
        if self.options.runner:
            runner_command(self.options.runner)

    def references(self) -> list[Reference]:
        """What Python TensorFlow computes. A model that it cannot run is refused here."""
        self.listener.on_progress("Running the models in Python TensorFlow")
        options = replace(self.options, python=self.python.program)
        # The static core has no Grappler, so it is held to a TensorFlow that has none either.
        grappler = self.runtime != "static"
        models = self.plan.needs.models
        references = [reference(model, self.python.wheel, options, grappler) for model in models]
        require_used([each.input_files for each in references])
        if options.verify:
            require_comparable(references)
        return references

    def build(self) -> Built:
        try:
            built = self.builder.build()
        finally:
            timings.remember(self.builder.invoker.profiles, self.runtime)
        if self.tools and self.runtime == "static":
            shares_libstdcxx = self.options.shared_libstdcxx or not self.options.names_a_platform
            for text in portability.review(built.library, self.tools.compiler, shares_libstdcxx):
                self.listener.on_note(text)
        return built

    def result(
        self, built: Built, references: Sequence[Reference], scratch: Path, patch: Patch
    ) -> Rebuilt:
        """Verify the library, unless that was waived."""
        kernels: int | None = None
        executed: tuple[Provision, ...] = ()
        verified = tuple(
            Verified(m.path, not_run="--no-verify", loaded=False) for m in self.plan.needs.models
        )
        if self.options.verify:
            self.listener.on_progress("Verifying")
            moved = built if self.runtime == "workspace" else _moved(built, scratch / "library")
            eager = self.options.eager and built.is_c_api
            settings = Settings(self._runner(), self.options.tolerance, self.python.program, eager)
            kernels, executed, verified = verify(
                moved, self.builder.provisions, references, settings
            )
        invoker = self.builder.invoker
        return Rebuilt(
            plan=self.plan,
            runtime=self.runtime,
            library=built.library,
            size_before=None,
            companions=(),
            patch=patch,
            kernels=kernels,
            verified=verified,
            executed=executed,
            actions=dict(invoker.actions),
            log=invoker.log,
            units=built.units,
            profiles=tuple(invoker.profiles),
            link_map=built.link_map,
            tree=self.tools.tree if self.tools else None,
            batches=built.batches,
            core=self.plan.index.release.version,
            platform=self.tools.compiler.platform.name if self.tools else "",
        )

    def _runner(self) -> Runner:
        supplier = self.listener.supplier(self.options)
        if self.tools:
            compiler = self.tools.compiler
        elif compilers.has_system_compiler():
            compiler = compilers.system_compiler()
        else:
            compiler = zig.pinned_compiler(host_platform(), "", supplier)
        if self.options.runner:
            return Runner(compiler, runner_command(self.options.runner))
        return Runner(
            compiler, emulators.emulator(compiler.platform, supplier, self.options.sysroot)
        )


def runner_command(text: str) -> list[str]:
    """`--runner`, which is started in another folder."""
    program, *arguments = shlex.split(text) or [""]
    if (found := shutil.which(program)) is None:
        raise InputError(
            f"--runner: {program!r} is not a program", "Give its path, and make it executable."
        )
    return [str(Path(found).absolute()), *arguments]


def _moved(built: Built, folder: Path) -> Built:
    """The library away from Bazel's tree, where it can only find what will be shipped with it."""
    deliver(folder, {built.library.name: built.library})
    for name, path in built.companions.items():
        (folder / name).symlink_to(path)
    return replace(built, library=folder / built.library.name)


def within_budget(result: Rebuilt, options: Options) -> Rebuilt:
    """The report comes first, since it is most wanted when the library is too large."""
    if options.report:
        measured = report.measure(result)
        report.write_page(measured, options.report)
        result = replace(result, largest=tuple(report.summary(measured)))
    size, budget = result.library.stat().st_size, options.max_size
    if budget is not None and size > budget:
        raise FindingError(
            f"{result.library.name} has {size:,} bytes, which is over the budget of {budget:,}",
            f"{options.report or '--report FILE'} shows what takes the room.",
        )
    return result
