"""The runtime that a TensorFlow wheel brings: its headers and `libtensorflow_framework`."""

import mmap
import os
import posixpath
from pathlib import Path

from resolver.errors import InputError
from resolver.index import Index
from resolver.rebuild.runtimes.linked_core import HARDENING, Runtime
from resolver.tensorflow_tree import notices
from resolver.tensorflow_tree.wheel import Wheel
from resolver.text.rendering import render

SESSION = "//tensorflow/core:direct_session"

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


def wheel_runtime(wheel: Wheel, index: Index, tree: Path) -> Runtime:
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
        "rebuild/wheel.BUILD.j2",
        framework=framework.name,
        standard=standard,
        includes=["include", *(f"include/{folder}" for folder in third_party)],
    )
    linked = {*tops, *("/".join(folder.split("/")[:2]) for folder in third_party)}
    held = [source for target in index.closure([_FRAMEWORK]) for source in target.srcs]
    return Runtime(
        name="wheel",
        files={
            "BUILD": build,
            "defaults.cc": render("rebuild/defaults.cc.j2"),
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
        licences=notices.licences(tree, wheel.include),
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
