"""Builds and runs the C program that loads a new library, under an emulator if needed."""

import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from resolver.builder.toolchain.compilers import Compiler, run_compiler
from resolver.builder.toolchain.platforms import host_platform
from resolver.builder.verify.worker import protocol
from resolver.host.cache import cache_dir, created, digest
from resolver.host.folders import synchronize
from resolver.host.processes import started
from resolver.host.resources import native_files

Tensor = dict[str, Any]


class Runner:
    """Runs each task in a new process, in a temporary folder with links to all its files."""

    def __init__(self, compiler: Compiler, prefix: Sequence[str] = ()) -> None:
        """`prefix` is an emulator, or the user's command."""
        self.platform, self._compiler = compiler.platform, compiler
        self.command = [*map(str, prefix), "./runner"]
        self.is_native = self.platform == host_platform() and not prefix

    def run_in_c_api(
        self,
        library: Path,
        model: Path,
        tags: Sequence[str] | None,
        steps: Sequence[Mapping[str, Any]],
    ) -> list[Tensor]:
        """`model` is a GraphDef, or with `tags` the folder of a SavedModel."""
        return self.call([library], protocol.run_task("", "model", tags, steps), {"model": model})

    @contextmanager
    def prepared(self, libraries: Sequence[Path], files: Mapping[str, Path] = {}) -> Iterator[Path]:
        """A temporary folder in which `command` can run."""
        # A library finds those that must be shipped with it beside itself, and nowhere else.
        beside = {path.name: path for library in libraries[:1] for path in library.parent.iterdir()}
        linked = {**beside, **{library.name: library for library in libraries}, **files}
        with tempfile.TemporaryDirectory(prefix="resolver-") as scratch:
            program = compiled_program(self._compiler, native_files("verify"), "runner.c")
            synchronize(Path(scratch), {**linked, "runner": program})
            yield Path(scratch)

    def call(
        self, libraries: Sequence[Path], task: Iterable[Any], files: Mapping[str, Path] = {}
    ) -> list[Any]:
        """The answer to a task of `protocol`. Raises `RunnerError`."""
        seconds = protocol.TIMEOUT_SECONDS
        with self.prepared(libraries, files) as folder:
            names = [library.name for library in libraries]
            (folder / "request").write_bytes(protocol.request(names, task))
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            try:
                with started(self.command, cwd=folder, **pipes) as child:
                    output, log = child.communicate(timeout=seconds)
            except subprocess.TimeoutExpired as error:
                raise protocol.RunnerError(
                    "timeout", f"it did not finish in {seconds} s"
                ) from error
        return protocol.answer(child.returncode, output, log)


def compiled_program(compiler: Compiler, sources: Mapping[str, str], main: str) -> Path:
    """A C program for the compiler's platform, from the file `main` among `sources`."""
    linking = [flag for flag in compiler.libraries if "++" not in flag]
    command = [*compiler.command, *compiler.flags, *compiler.link_flags, *compiler.program_flags]
    command += compiler.warning_flags
    command += ["-fPIC", "-o", "runner", "-xc", main, "-ldl", *linking]

    def fill(folder: Path) -> None:
        synchronize(folder, {**sources, **compiler.placed_files})
        hint = "Check that the compiler can link a program, or deliver with --no-verify."
        run_compiler(command, folder, "the program that verifies libraries", hint)

    folder = cache_dir() / "runners" / digest(sources, command, compiler.version)
    return created(folder, fill) / "runner"
