"""The `static` core: TensorFlow's mobile configuration, compiled from source and linked in."""

from collections.abc import Iterable
from pathlib import Path

from resolver.builder.compile.core_package import CorePackage
from resolver.builder.cores.generated import GeneratedCore
from resolver.builder.options import Listener, PlatformSettings
from resolver.builder.request import Job
from resolver.builder.tf_2_14 import third_party
from resolver.builder.tf_2_14.core_package import static_package
from resolver.builder.tf_2_14.unbuildable import require_buildable
from resolver.builder.toolchain import compilers, musl, portability, zig
from resolver.builder.toolchain.compilers import Compiler
from resolver.builder.toolchain.platforms import host_platform
from resolver.builder.tools import Tools
from resolver.host.downloads import Artifact, artifacts
from resolver.plan import Plan


class StaticCore(GeneratedCore):
    name = "static"
    has_grappler = False

    def __init__(self, users_tree: Path | None) -> None:
        super().__init__(users_tree)
        # Only third-party headers come from the wheel, and those suit any tree of the series.
        self._wheel_version = artifacts.TENSORFLOW_VERSION

    def plan_for(self, plan: Plan, tools: Tools, listener: Listener) -> Plan:
        own = super().plan_for(plan, tools, listener)
        require_buildable(own, has_wheel_core=False)
        return own

    def require_own_tools(self, tools: Tools) -> None:
        if not _uses_pinned_compiler(tools.platform):
            _own_compiler(tools.platform)

    def downloads(self, tools: Tools) -> Iterable[Artifact]:
        yield from super().downloads(tools)
        yield from (package.artifact for package in third_party.ALWAYS)
        if _uses_pinned_compiler(tools.platform):
            yield from (artifacts.ZIG, zig.system_libraries(tools.platform.machine))
        elif not zig.has_own_lld():
            yield artifacts.ZIG

    def compiler(self, tools: Tools) -> Compiler:
        platform = tools.platform
        if _uses_pinned_compiler(platform):
            return zig.pinned_compiler(platform.machine, platform.march, tools.fetcher)
        return zig.with_lld(musl.adapted(_own_compiler(platform)), tools.fetcher)

    def package(self, job: Job) -> CorePackage:
        include = job.tools.wheel(self._wheel_version).include
        return static_package(self.tree, job.plan, include, job.compiler, job.tools.fetcher)

    def portability_notes(self, job: Job, library: Path) -> Iterable[str]:
        platform = job.request.platform
        shares_libstdcxx = platform.shared_libstdcxx or not platform.is_portable
        return portability.review(library, job.compiler, shares_libstdcxx)


def _uses_pinned_compiler(platform: PlatformSettings) -> bool:
    # The pinned Clang has no libstdc++ to link to, so --shared-libstdc++ needs a GCC.
    if platform.cc or platform.shared_libstdcxx:
        return False
    return platform.is_portable or not compilers.has_system_compiler()


def _own_compiler(platform: PlatformSettings) -> Compiler:
    machine = platform.machine
    if platform.cc is None and machine == host_platform() and not platform.march:
        return compilers.system_compiler()
    cc = platform.cc or compilers.gcc_for(machine)
    return compilers.users_compiler(
        machine, cc, platform.sysroot, platform.march, platform.shared_libstdcxx
    )
