"""The programs of one build. Each is looked for on this machine, and fetched if it is missing."""

import os
import shlex
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from resolver.bazel.executable import Bazel, find_bazel
from resolver.builder.compile import scaffold
from resolver.builder.ops.custom import CustomOps, load_custom_ops
from resolver.builder.ops.sources import check_sources
from resolver.builder.options import Checks, Listener, OpSettings, PlatformSettings, ToolSettings
from resolver.builder.toolchain import compilers, emulators, zig
from resolver.builder.toolchain.compilers import Compiler
from resolver.builder.toolchain.platforms import host_platform
from resolver.builder.verify.runner import Runner
from resolver.errors import BuildError, InputError
from resolver.host.cache import is_created
from resolver.host.downloads import Artifact, Fetcher, artifacts
from resolver.reference.op_libraries import check_libraries
from resolver.reference.wheel import Python, Wheel, find_python

_NO_OPS = OpSettings()


class Tools:
    """Nothing is looked for or fetched until it is first used."""

    def __init__(
        self,
        settings: ToolSettings,
        platform: PlatformSettings,
        listener: Listener,
        is_dry_run: bool = False,
        ops: OpSettings = _NO_OPS,
    ) -> None:
        if platform.sysroot and not platform.cc:
            raise InputError("--sysroot is for a compiler of your own", "Name that with --cc.")
        check_sources(ops.op_sources)
        check_libraries(settings.op_libraries)
        self.settings, self.platform, self.is_dry_run = settings, platform, is_dry_run
        self.fetcher = Fetcher(settings.offline, listener.on_download)
        self.ops, self._listener = ops, listener

    def downloads_for(self, checks: Checks, for_core: Iterable[Artifact]) -> list[Artifact]:
        """What a core needs, and what verification needs besides."""
        wanted = list(for_core)
        if checks.verify and self.own_python.wheel is None:
            wanted.append(artifacts.PYTHON)
        if checks.verify and not checks.runner:
            wanted += emulators.artifacts_for(self.platform.machine, self.platform.sysroot)
        return list({each.place: each for each in wanted}.values())

    @cached_property
    def own_python(self) -> Python:
        """`--python`, or else the interpreter that runs resolver. It may lack TensorFlow."""
        return find_python(self.settings.python)

    @property
    def python(self) -> Python:
        """The interpreter whose TensorFlow gives the reference results. It has the custom ops."""
        return self.custom_ops.python if self.custom_ops else self._stock_python

    @cached_property
    def custom_ops(self) -> CustomOps | None:
        sources, libraries = self.ops.op_sources, self.settings.op_libraries
        if not sources and not libraries:
            return None
        return load_custom_ops(sources, libraries, self._stock_python, self._listener.on_progress)

    @cached_property
    def _stock_python(self) -> Python:
        if self.own_python.wheel:
            return self.own_python
        if given := self.settings.python:
            self._listener.on_note(f"{given} has no TensorFlow, so resolver uses its own Python.")
        return self._pinned_python

    def own_wheel(self, version: str) -> Wheel | None:
        """The user's own TensorFlow, if it is of this release."""
        wheel = self.own_python.wheel
        return wheel if wheel and wheel.source_version == version else None

    def wheel(self, version: str) -> Wheel:
        """The user's own TensorFlow of this release, or else the pinned one."""
        wheel = self.own_wheel(version) or self._pinned_python.wheel
        assert wheel
        return wheel

    @cached_property
    def _pinned_python(self) -> Python:
        self.fetcher.get(artifacts.PYTHON)
        return find_python(artifacts.python_program())

    @cached_property
    def own_bazel(self) -> Bazel | None:
        """The Bazel that `--bazel` names; else the pinned one if it is here; else one on PATH."""
        launcher = {"USE_BAZEL_VERSION": artifacts.BAZEL_VERSION}
        if self.settings.bazel:
            return self.bazel_or_name(lambda: _supported(self.settings.bazel, launcher))
        if is_created(artifacts.BAZEL.folder):
            return find_bazel(artifacts.bazel_program())
        with suppress(BuildError):
            return _supported(None, launcher)
        return None

    @cached_property
    def bazel(self) -> Bazel:
        """The Bazel for a generated workspace."""
        if self.own_bazel:
            return self.own_bazel
        if self.is_dry_run:
            return Bazel(str(artifacts.bazel_program()), (), ())
        self.fetcher.get(artifacts.BAZEL)
        return find_bazel(artifacts.bazel_program())

    def bazel_or_name(self, find: Callable[[], Bazel]) -> Bazel:
        """A dry run only prints Bazel's name, so it goes on where Bazel is missing."""
        try:
            return find()
        except BuildError:
            if not self.is_dry_run:
                raise
            return Bazel(os.fspath(self.settings.bazel or "bazel"), (), ())

    @cached_property
    def host_compiler(self) -> Compiler:
        """The compiler for programs that run on this machine."""
        if compilers.has_system_compiler():
            return compilers.system_compiler()
        return zig.pinned_compiler(host_platform(), "", self.fetcher)

    def runner(self, compiler: Compiler, command: str | None) -> Runner:
        """What runs the library during verification: `--runner`, an emulator, or this machine."""
        if command:
            return Runner(compiler, runner_command(command))
        sysroot = self.platform.sysroot
        return Runner(compiler, emulators.emulator(compiler.platform, self.fetcher, sysroot))


def runner_command(text: str) -> list[str]:
    """`--runner` with an absolute path, because it is started in another folder."""
    program, *arguments = shlex.split(text) or [""]
    if (found := shutil.which(program)) is None:
        raise InputError(
            f"--runner: {program!r} is not a program", "Give its path, and make it executable."
        )
    return [str(Path(found).absolute()), *arguments]


def _supported(program: str | os.PathLike[str] | None, environment: dict[str, str]) -> Bazel:
    bazel, versions = find_bazel(program, environment=environment), scaffold.MAJOR_VERSIONS
    if bazel.version[0] not in versions:
        raise BuildError(
            f"{bazel.executable} is Bazel {bazel.version[0]}, but resolver's workspaces need "
            f"{versions[0]} to {versions[-1]}",
            "Leave --bazel out, and resolver fetches one.",
        )
    return bazel
