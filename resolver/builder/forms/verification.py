"""Verifies the archive and the wheel, by using each as its users will."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from resolver.builder.forms import archive, wheel
from resolver.builder.request import Job
from resolver.builder.results import LinkedLibrary
from resolver.builder.toolchain.compilers import Compiler
from resolver.builder.verify.interfaces import DELIVER_ANYWAY, CInterface
from resolver.builder.verify.runner import Runner, Tensor
from resolver.builder.verify.worker import protocol
from resolver.errors import FindingError
from resolver.host.folders import synchronize
from resolver.host.processes import WorkerError, call_worker, run_captured
from resolver.host.resources import native_files
from resolver.reference.recording import Reference
from resolver.reference.worker import approximation
from resolver.reference.worker.comparison import mismatch, pairs_of

# Of the compiler's libraries, a user's program gets only these. The archive must bring the rest.
_C_LIBRARY = ("-lc", "-lc_nonshared", "-lld")
_HINT = f"The shared library passed, and --as shared delivers it. {DELIVER_ANYWAY}"


@dataclass(frozen=True)
class FormVerifier:
    """Each of its methods raises `FindingError`, or else says what it has done."""

    job: Job
    linked: LinkedLibrary
    """The shared library, which has passed the whole verification."""
    references: Sequence[Reference]

    def verify_archive(self, path: Path) -> str:
        program = _linked_program(path, self.job.compiler, self.linked.library)
        runner = _LinkedRunner(self.job.compiler, self._runner.command[:-1], program)
        self._compare(path.name, CInterface(self.linked, runner).run)
        return "a program was linked to it, and ran every model"

    def verify_wheel(self, path: Path, package: str) -> str:
        site = path.with_name("site")
        _install(path, site, self._runner.is_native)
        if not self._runner.is_native:
            installed = replace(self.linked, library=site / package / wheel.LIBRARY)
            self._compare(path.name, CInterface(installed, self._runner).run)
            return "it was installed, and its library ran every model"

        def call(reference: Reference) -> list[list[Tensor]]:
            model = self.job.models.names[reference.model.path]
            request = {"site": str(site), "package": package, "model": model}
            worker = "resolver.builder.worker.wheel_calls"
            fetched = call_worker(
                worker, {**request, "steps": reference.steps}, timeout=protocol.TIMEOUT_SECONDS
            )
            return protocol.by_step(reference.steps, fetched)

        self._compare(path.name, call)
        return "it was installed, and every model was called from Python"

    @cached_property
    def _runner(self) -> Runner:
        return self.job.tools.runner(self.job.compiler, self.job.request.checks.runner)

    def _compare(self, name: str, run: Callable[[Reference], list[list[Tensor]]]) -> None:
        tolerance = self.job.request.checks.tolerance
        for reference in self.references:
            try:
                pairs = pairs_of(reference.steps, run(reference))
            except (protocol.RunnerError, WorkerError) as error:
                raise FindingError(
                    f"{name}: it fails to run {reference.model.path}: {error}", _HINT
                ) from error
            if reference.approximates:
                if excess := approximation.judge(pairs, tolerance).excess:
                    raise FindingError(
                        f"{name}: for {reference.model.path}, it is too far from "
                        f"{reference.approximates.value} in the output {excess}",
                        _HINT,
                    )
                continue
            if not any(mismatch(pair.expected, pair.actual, tolerance) for pair in pairs):
                continue
            # The model may magnify rounding errors, which verifying the shared library has judged.
            shared = pairs_of(reference.steps, CInterface(self.linked, self._runner).run(reference))
            for (_, expected, actual), accepted in zip(pairs, shared, strict=True):
                message = mismatch(expected, actual, tolerance)
                if message and mismatch(accepted.actual, actual, tolerance):
                    raise FindingError(
                        f"{name}: for {reference.model.path}, its {actual['name']} is not "
                        f"TensorFlow's: {message}",
                        _HINT,
                    )


class _LinkedRunner(Runner):
    """Runs a copy of the runner that has the archive in it, and so loads no library."""

    def __init__(self, compiler: Compiler, prefix: Sequence[str], program: Path) -> None:
        super().__init__(compiler, prefix)
        self._linked = program

    @contextmanager
    def prepared(self, libraries: Sequence[Path], files: Mapping[str, Path] = {}) -> Iterator[Path]:
        with super().prepared(libraries, files) as folder:
            (folder / "runner").unlink()
            (folder / "runner").symlink_to(self._linked)
            yield folder

    def call(
        self, libraries: Sequence[Path], task: Iterable[Any], files: Mapping[str, Path] = {}
    ) -> list[Any]:
        return super().call([], task, files)


def _linked_program(path: Path, compiler: Compiler, shared_library: Path) -> Path:
    """The archive's folder has the compiler's files."""
    synchronize(path.with_name("source"), native_files("verify"))
    command = [*compiler.command, *compiler.flags, *compiler.link_flags, *compiler.program_flags]
    # The runner looks its functions up by name, so they must be asked for and exported.
    command += ["-fPIC", "-Wl,-u,TF_Version,--export-dynamic", "-o", "runner"]
    command += ["-xc", "source/runner.c", "-xnone", path.name, "-ldl"]
    command += archive.system_libraries(shared_library)
    command += [flag for flag in compiler.libraries if flag in _C_LIBRARY]
    linked = run_captured(command, cwd=path.parent)
    if linked.returncode:
        raise FindingError(
            f"{path.name}: a program cannot be linked to it: {linked.stderr.strip()[-600:]}", _HINT
        )
    return path.with_name("runner")


def _install(path: Path, site: Path, is_native: bool) -> None:
    command = [sys.executable, "-m", "pip", "--isolated", "install", "--target", str(site)]
    command += ["--no-index", "--no-deps", "--no-compile", "--no-cache-dir"]
    command += ["--disable-pip-version-check", "--root-user-action=ignore"]
    command += [] if is_native else ["--platform", path.stem.rpartition("-")[2]]
    # `--isolated` still reads the machine's own settings, which may hold constraints.
    installed = run_captured([*command, path], env={**os.environ, "PIP_CONFIG_FILE": os.devnull})
    if installed.returncode:
        raise FindingError(
            f"{path.name}: pip cannot install it: {installed.stderr.strip()[-600:]}", _HINT
        )
