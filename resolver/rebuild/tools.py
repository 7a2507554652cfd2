"""Settling the programs and sources of a generated workspace, and fetching the missing ones."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from resolver.bazel import scaffold
from resolver.bazel.executable import Bazel, find_bazel
from resolver.cache import is_created
from resolver.errors import BuildError, InputError
from resolver.provision import Supplier, Supply, supplies
from resolver.rebuild.options import Listener, Options
from resolver.rebuild.runtimes.static import third_party
from resolver.tensorflow_tree.sources import version_of
from resolver.tensorflow_tree.wheel import Wheel, find_wheel
from resolver.toolchain import compilers, emulators, zig
from resolver.toolchain.compilers import Compiler
from resolver.toolchain.platforms import Platform, host_platform, platform_named


@dataclass(frozen=True)
class Tools:
    tree: Path
    linked: Wheel
    """The wheel whose headers are compiled with, and whose framework may be linked."""
    python: "Python"
    bazel: Bazel
    compiler: Compiler
    host_compiler: Compiler
    supplier: Supplier


@dataclass(frozen=True)
class Python:
    """The interpreter whose TensorFlow the library is compared with."""

    program: str | None
    wheel: Wheel | None


def own_python(options: Options, listener: Listener) -> Python:
    """`--python`, or else resolver's own. It may lack TensorFlow."""
    program = None if options.python is None else str(options.python)
    wheel = find_wheel(program)
    if program and wheel is None:
        listener.on_note(f"{program} has no TensorFlow, so resolver uses a Python of its own.")
    return Python(program, wheel)


def pinned_python(supplier: Supplier) -> Python:
    supplier.get(supplies.PYTHON)
    program = str(supplies.python_program())
    return Python(program, find_wheel(program))


def target_platform(options: Options) -> Platform:
    return platform_named(options.platform) if options.platform else host_platform()


class ToolSearch:
    """What the machine has of the tools for a runtime, and what must therefore be fetched."""

    def __init__(self, runtime: str, tree: Path | None, python: Python, options: Options) -> None:
        self._runtime, self._tree, self._python, self._options = runtime, tree, python, options
        self._platform = target_platform(options)
        scaffold.refuse_other_compilers(options.bazel_flags)
        if options.sysroot and not options.cc:
            raise InputError("--sysroot is for a compiler of your own", "Name that with --cc.")
        is_portable = options.names_a_platform or not compilers.has_system_compiler()
        self._is_pinned = (
            runtime == "static" and is_portable and not (options.cc or options.shared_libstdcxx)
        )
        self._linked = python.wheel if self._suits(python.wheel) else None
        self.bazel = _bazel_at_hand(options)

    def _suits(self, wheel: Wheel | None) -> bool:
        if wheel is None:
            return False
        is_own = self._tree is not None and self._runtime == "wheel"
        wanted = version_of(self._tree) if self._tree and is_own else supplies.TENSORFLOW_VERSION
        return wanted == (version_of(wheel.include) or wheel.version)

    def supplies(self) -> Iterator[Supply]:
        if self._tree is None:
            yield supplies.TENSORFLOW_SOURCE
        if self._linked is None:
            yield supplies.PYTHON
        if self.bazel is None:
            yield supplies.BAZEL
        if self._runtime == "static":
            yield from (package.supply for package in third_party.ALWAYS)
            if self._is_pinned or not zig.has_own_lld():
                yield supplies.ZIG
        if self._is_pinned:
            yield zig.system_libraries(self._platform)
        if self._options.verify and not self._options.runner:
            yield from emulators.supplies_for(self._platform, self._options.sysroot)

    def tools(self, supplier: Supplier) -> Tools:
        # What only the user can install is named before anything is fetched.
        own = None if self._is_pinned else self._own_compiler()
        supplier.require(self.supplies())
        fetched = pinned_python(supplier) if self._linked is None else self._python
        assert fetched.wheel
        compiler = own or zig.pinned_compiler(self._platform, self._options.march, supplier)
        if self._runtime == "static":
            compiler = zig.with_lld(compiler, supplier)
        if compilers.has_system_compiler():
            host = compilers.system_compiler()
        else:
            host = zig.pinned_compiler(host_platform(), "", supplier)
        return Tools(
            tree=self._tree or supplies.TENSORFLOW_SOURCE.folder,
            linked=fetched.wheel,
            python=self._python if self._python.wheel else fetched,
            bazel=self.bazel or find_bazel(supplies.bazel_program()),
            compiler=compiler,
            host_compiler=host,
            supplier=supplier,
        )

    def _own_compiler(self) -> Compiler:
        options = self._options
        is_plain = self._platform == host_platform() and not options.march
        if options.cc is None and is_plain:
            return compilers.system_compiler()
        # The pinned Clang has no libstdc++ to link to, so --shared-libstdc++ needs a GCC.
        cc = options.cc or compilers.gcc_for(self._platform)
        return compilers.users_compiler(
            self._platform, cc, options.sysroot, options.march, options.shared_libstdcxx
        )


def _bazel_at_hand(options: Options) -> Bazel | None:
    """The one that `--bazel` names; else the pinned one, if it is here; else one on PATH."""
    launcher = {"USE_BAZEL_VERSION": supplies.BAZEL_VERSION}
    if options.bazel:
        bazel = find_bazel(options.bazel, environment=launcher)
        if bazel.version[0] not in scaffold.MAJOR_VERSIONS:
            raise BuildError(
                f"{bazel.executable} is Bazel {bazel.version[0]}, but resolver's workspaces need "
                f"{scaffold.MAJOR_VERSIONS[0]} to {scaffold.MAJOR_VERSIONS[-1]}",
                "Leave --bazel out, and resolver fetches one.",
            )
        return bazel
    if is_created(supplies.BAZEL.folder):
        return find_bazel(supplies.bazel_program())
    with suppress(BuildError):
        bazel = find_bazel(environment=launcher)
        return bazel if bazel.version[0] in scaffold.MAJOR_VERSIONS else None
    return None
