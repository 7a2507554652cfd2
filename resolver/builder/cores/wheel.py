"""The `wheel` core: the headers and the `libtensorflow_framework` of a TensorFlow wheel."""

import mmap
import os
import posixpath
from pathlib import Path

from resolver.builder.compile.core_package import HARDENING, SESSION, CorePackage
from resolver.builder.cores.generated import GeneratedCore
from resolver.builder.licences import tensorflow_licences
from resolver.builder.request import Job
from resolver.builder.toolchain.compilers import Compiler, system_compiler
from resolver.builder.tools import Tools
from resolver.errors import InputError
from resolver.host.resources import native_files
from resolver.host.templates import render
from resolver.index import Index
from resolver.reference.wheel import Wheel, check_match

_FRAMEWORK = "//tensorflow/core:framework"
# A wheel carries the headers of LLVM, gRPC and the like, which no kernel that links needs.
_MOST_HEADERS = 100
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

    def require_own_tools(self, tools: Tools) -> None:
        system_compiler()

    def compiler(self, tools: Tools) -> Compiler:
        return system_compiler()

    def package(self, job: Job) -> CorePackage:
        wheel = job.tools.wheel(self.version)
        check_match(wheel, self.tree)
        return _package(wheel, job.plan.index, self.tree)


def _package(wheel: Wheel, index: Index, tree: Path) -> CorePackage:
    framework = min(wheel.folder.glob("libtensorflow_framework.so*"), default=None)
    if framework is None:
        raise InputError(
            f"{wheel.folder}: has no libtensorflow_framework.so",
            "The wheel runtime needs a Linux wheel. Elsewhere, use --runtime workspace.",
        )
    # The library's mangled names tell how it was compiled.
    with framework.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        new_abi = data.find(b"MemmappedEnv18InitializeFromFileERKSs") < 0
        standard = "17" if data.find(b"St17basic_string_view") >= 0 else "14"
    third_party = _third_party(wheel.include)
    tops = sorted(set(os.listdir(wheel.include)) - {"external"})
    build = render(
        "wheel/BUILD.j2",
        framework=framework.name,
        standard=standard,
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
        flags=(f"--copt=-D_GLIBCXX_USE_CXX11_ABI={int(new_abi)}",),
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


def _third_party(include: Path) -> list[str]:
    """The folders under `external` from which TensorFlow includes its small dependencies."""
    folders = []
    for repository in sorted(include.glob("external/*")):
        names = [name for _, _, names in os.walk(repository) for name in names]
        if len(names) <= _MOST_HEADERS and any(name.endswith(".h") for name in names):
            inside = (repository, repository / "src", repository / "public")
            folders += [str(path.relative_to(include)) for path in inside if path.is_dir()]
    return folders
