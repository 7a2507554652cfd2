"""The `wheel` core: the headers and the `libtensorflow_framework` of a TensorFlow wheel."""

import os
import posixpath
from pathlib import Path

from resolver.builder.compile.core_package import HARDENING, SESSION, CorePackage
from resolver.builder.cores.generated import GeneratedCore
from resolver.builder.licences import tensorflow_licences
from resolver.builder.options import Listener
from resolver.builder.request import Job
from resolver.builder.tf_2_14.layout import EIGEN_DEFINES
from resolver.builder.tf_2_14.unbuildable import require_buildable
from resolver.builder.toolchain.compilers import Compiler, system_compiler
from resolver.builder.tools import Tools
from resolver.host.resources import native_files
from resolver.host.templates import render
from resolver.index import Index
from resolver.plan import Plan
from resolver.reference.wheel import Wheel, check_match

_FRAMEWORK = "//tensorflow/core:framework"
_COPTS = (
    *HARDENING,
    "-DEIGEN_USE_THREADS=",
    "-fno-exceptions",
    "-fomit-frame-pointer",
    "-fvisibility=hidden",
    "-fvisibility-inlines-hidden",
    "-ftemplate-depth=900",
)


class WheelCore(GeneratedCore):
    name = "wheel"

    def plan_for(self, plan: Plan, tools: Tools, listener: Listener) -> Plan:
        own = super().plan_for(plan, tools, listener)
        require_buildable(own, has_wheel_core=True)
        return own

    def require_own_tools(self, tools: Tools) -> None:
        system_compiler()

    def compiler(self, tools: Tools) -> Compiler:
        return system_compiler()

    def package(self, job: Job) -> CorePackage:
        wheel = job.tools.wheel(self.version)
        check_match(wheel, self.tree)
        return _package(wheel, job.plan.index, self.tree)


def _package(wheel: Wheel, index: Index, tree: Path) -> CorePackage:
    framework, third_party = wheel.framework, wheel.third_party_folders
    tops = sorted(set(os.listdir(wheel.include)) - {"external"})
    build = render(
        "wheel/BUILD.j2",
        eigen_defines=EIGEN_DEFINES,
        framework=framework.name,
        standard=wheel.cxx_standard,
        includes=["include", *(f"include/{folder}" for folder in third_party)],
    )
    linked = {*tops, *("/".join(folder.split("/")[:2]) for folder in third_party)}
    held = [source for target in index.closure([_FRAMEWORK]) for source in target.srcs]
    return CorePackage(
        files={
            "BUILD": build,
            **native_files("wheel"),
            framework.name: framework,
            **{f"include/{name}": wheel.include / name for name in linked},
        },
        include_dirs=(wheel.include,),
        flags=(f"--copt=-D_GLIBCXX_USE_CXX11_ABI={int(wheel.has_new_abi)}",),
        copts=_COPTS,
        sources=tuple(
            source
            for target in index.closure([SESSION])
            for source in target.srcs
            if posixpath.basename(source) == "direct_session.cc"
        ),
        provided=frozenset(filter(index.registers, held)),
        ops=frozenset(kernel.op for source in held for kernel in index.kernels_in(source)),
        companions={framework.name: framework},
        licences=tensorflow_licences(tree, wheel.include),
    )
