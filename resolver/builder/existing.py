"""A library that has already been built: what it registers, and its whole verification."""

import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from resolver.builder import models
from resolver.builder.options import Listener, Options
from resolver.builder.products.flex import listing
from resolver.builder.products.flex.verification import verify_delegate
from resolver.builder.results import LinkedLibrary, Verification
from resolver.builder.toolchain import portability, zig
from resolver.builder.toolchain.compilers import Compiler
from resolver.builder.toolchain.platforms import PLATFORMS, Platform, host_platform, platform_named
from resolver.builder.tools import Tools
from resolver.builder.verify.interfaces import DELIVER_ANYWAY, CInterface
from resolver.builder.verify.outputs import require_comparable
from resolver.builder.verify.references import record
from resolver.builder.verify.runner import Runner
from resolver.builder.verify.verification import Settings, verify
from resolver.builder.verify.worker.protocol import RunnerError
from resolver.check.library import binary, protos
from resolver.check.library.ask import ask_library
from resolver.check.library.manifest import Manifest, manifest_of
from resolver.errors import FindingError, InputError
from resolver.host import elf
from resolver.host.folders import synchronize
from resolver.host.processes import run_captured
from resolver.index import Index, Release
from resolver.index.assembly import assemble
from resolver.plan import Origin, Plan
from resolver.reference.running import require_used

_CHECK_INSTEAD = "`resolver check --library` tells whether it has the models' kernels."


def is_delegate(path: Path) -> bool:
    return binary.is_elf(path) and listing.is_delegate(path)


def ask(path: Path, timeout: float = 60) -> Index:
    """What `ask_library` gives, for a Flex delegate too."""
    if is_delegate(path) and binary.is_loadable(path):
        return listing.ask_delegate(path, timeout=timeout)
    return ask_library(path, timeout=timeout)


def require_same_kind(path: Path, plan: Plan) -> None:
    if is_delegate(path):
        for model in (each for each in plan.needs.models if each.format != "tflite"):
            raise InputError(
                f"{model.path}: not a TFLite model, so the Flex delegate {path} cannot run it",
                "Give the .tflite file, or give --library a libtensorflow.",
            )


@contextmanager
def opened(path: Path, options: Options, listener: Listener) -> Iterator["ExistingLibrary"]:
    """`path` is a shared library, a static archive, a wheel or a Flex delegate. It is only read."""
    # A machine that cannot run the runner is refused before anything else is looked at.
    host_platform()
    manifest = manifest_of(path)
    with tempfile.TemporaryDirectory(prefix="resolver-") as name:
        scratch = Path(name)
        if binary.is_archive(path):
            platform = platform_named(manifest.platform) if manifest else host_platform()
            tools = Tools(options, replace(options, platform=platform.name), listener)
            shared = _linked(path, _compiler(tools), scratch)
        else:
            shared = _unzipped(path, scratch) if path.suffix == ".whl" else path
            tools = Tools(options, replace(options, platform=_platform(shared).name), listener)
        # Only what the library needs may be beside it, since the runner's files go there too.
        beside = binary.needed_beside(shared)
        own = {name: each for name, each in beside.items() if not portability.is_system(name)}
        synchronize(scratch / "lib", {**own, shared.name: shared.absolute()})
        libraries = [scratch / "lib" / name for name in (*reversed(own), shared.name)]
        yield ExistingLibrary(path, libraries, manifest, tools, options, listener)


@dataclass(frozen=True)
class ExistingLibrary:
    path: Path
    libraries: list[Path]
    """What must be loaded, in this order. The last one is called."""
    manifest: Manifest | None
    tools: Tools
    options: Options
    listener: Listener

    @cached_property
    def registry(self) -> Index:
        """The ops and kernels that it registers."""
        if is_delegate(self.path):
            return ask(self.path)
        with elf.opened(self.libraries[-1]) as file:
            is_client = bool(file.exported_among(binary.ENTRY_POINTS))
        try:
            kernels, ops, version = self._runner.call(self.libraries, ["registry of C API"])
        except RunnerError as error:
            if is_client or "TF_" in str(error):
                cause, hint = "it does not have TensorFlow's C API", _CHECK_INSTEAD
            else:
                cause = "it cannot be loaded"
                hint = "Put the libraries that it needs beside it, or give --runner a command "
                hint += "that runs programs on a system that has them."
            raise InputError(f"{self.path}: {cause}: {error}", hint) from error
        release = Release(version.decode(errors="replace"))
        index = assemble(release, list(protos.read_ops(ops)), protos.read_kernels(kernels))
        index.name = str(self.path)
        return index

    def verify(self, plan: Plan, remedy: str) -> Verification:
        """Raises `FindingError` unless it gives every result. `remedy` says how to build anew."""
        try:
            if is_delegate(self.path):
                self.listener.on_progress("Verifying")
                return verify_delegate(self.path, plan, self.tools, self.options)
            return self._verify(plan, remedy)
        except FindingError as error:
            raise FindingError(
                str(error), error.hint.replace(DELIVER_ANYWAY, "").strip()
            ) from error

    def _verify(self, plan: Plan, remedy: str) -> Verification:
        python, library = self.tools.python, self.libraries[-1]
        has_grappler = binary.has_grappler(library)
        self.listener.on_progress("Running the models in Python TensorFlow")
        references = [
            record(model, plan.needs, python, self.options.inputs, has_grappler)
            for model in plan.needs.models
        ]
        require_used([each.input_files for each in references])
        require_comparable(references)
        copies = {each.original.path: each.path for each in models.convert(plan, python).converted}
        for path in copies:
            self.listener.on_note(f"{path}: the C API cannot read this format, so a copy is run.")
        references = [replace(x, graph=copies.get(x.model.path, x.graph)) for x in references]
        self.listener.on_progress("Verifying")
        provisions = [p for p in plan.provisions if has_grappler or p.origin is not Origin.GRAPPLER]
        is_eager = bool(self.manifest and self.manifest.flags.get("eager"))
        return verify(
            LinkedLibrary(library, provisions=provisions, may_be_old=True),
            partial(_Interface, libraries=self.libraries, remedy=remedy),
            references,
            Settings(self._runner, self.options.tolerance, python, is_eager, self.libraries[:-1]),
        )

    @cached_property
    def _runner(self) -> Runner:
        return self.tools.runner(_compiler(self.tools), self.options.runner)


class _Interface(CInterface):
    def __init__(
        self, built: LinkedLibrary, runner: Runner, libraries: list[Path], remedy: str
    ) -> None:
        super().__init__(built, runner)
        self._libraries, self._remedy = libraries, remedy

    def libraries(self) -> list[Path]:
        return self._libraries

    def hint_for(self, error: RunnerError) -> str:
        return self._remedy


def _platform(library: Path) -> Platform:
    binary.require_elf(library)
    if platform := portability.platform_of(library):
        return platform
    raise InputError(
        f"{library}: it is for none of {', '.join(each.name for each in PLATFORMS)}",
        "Run `resolver check --library` on a machine that can load it.",
    )


def _compiler(tools: Tools) -> Compiler:
    """The compiler for the runner."""
    platform = tools.platform.machine
    if platform == host_platform():
        return tools.host_compiler
    return zig.pinned_compiler(platform, "", tools.fetcher)


def _unzipped(wheel: Path, folder: Path) -> Path:
    try:
        with zipfile.ZipFile(wheel) as members:
            (name,) = (name for name in members.namelist() if name.endswith(".so"))
            return Path(members.extract(name, folder / "wheel"))
    except (ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{wheel}: not a wheel with exactly one library", "Unpack it, and give the library."
        ) from error


def _linked(archive: Path, compiler: Compiler, scratch: Path) -> Path:
    """A shared library with all of a static archive."""
    folder, name = scratch / "link", "libtensorflow.so"
    synchronize(folder, {**compiler.placed_files, "archive.a": archive.absolute()})
    command = [*compiler.command, *compiler.link_flags, "-shared", "-o", name]
    command += ["-Wl,--whole-archive", "archive.a", "-Wl,--no-whole-archive"]
    result = run_captured([*command, "-ldl", "-lpthread", *compiler.libraries], cwd=folder)
    if result.returncode:
        raise InputError(
            f"{archive}: it cannot be linked for {compiler.platform.name}: "
            + result.stderr.strip()[-400:],
            "If it is for another platform, leave it in the folder that has its manifest.json.",
        )
    return folder / name
