"""libtensorflow.so.2, as the product of a generated workspace."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path

from resolver.bazel.labels import Label
from resolver.rebuild.compile import kernels_package
from resolver.rebuild.compile.units import Unit
from resolver.rebuild.products.c_api import declarations
from resolver.rebuild.runtimes import linked_core
from resolver.rebuild.runtimes.static import tuning
from resolver.tensorflow_tree.sources import Sources
from resolver.text.rendering import render
from resolver.toolchain.compilers import Compiler

LIBRARY = "libtensorflow.so.2"
FRAMEWORK = "libtensorflow_framework.so.2"

_PACKAGE = "resolver_library"
_GRAPHS = "//tensorflow/c:c_api"
_EAGER = "//tensorflow/c/eager:c_api"
_GRAPH_SOURCES = (
    "tensorflow/c/c_api.cc",
    "tensorflow/c/c_api_function.cc",
    "tensorflow/core/config/flags.cc",
)
_VALUE_SOURCES = (
    *(
        f"tensorflow/c/tf_{name}.cc"
        for name in ("tensor", "buffer", "datatype", "status", "status_helper", "tstring")
    ),
    "tensorflow/tsl/c/tsl_status.cc",
)
_EAGER_SOURCES = ("tensorflow/c/eager/c_api.cc", "tensorflow/c/eager/c_api_debug.cc")
# TensorFlow's mobile configuration makes stubs of these, which tell the user to file a bug.
_MOBILE_STUBS = (
    *("TF_AddGradients", "TF_AddGradientsWithPrefix", "TF_ApiDefMapGet", "TF_ApiDefMapPut"),
    *("TF_FinishWhile", "TF_NewWhile", "TF_RegisterFilesystemPlugin", "TF_NewServer"),
    *("TF_ServerJoin", "TF_ServerStart", "TF_ServerStop", "TF_LoadSessionFromSavedModel"),
    "TF_RegisterLogListener",
)
_OWN_SOURCES = ("advice.cc", "meta_graph.h", "options.cc", "saved_model.cc")
_INTERNAL_HEADERS = ("tensorflow/c/c_api_internal.h", "tensorflow/c/eager/tfe_context_internal.h")
# Partial runs, and sessions with several CPU devices, pass tensors through these ops.
_TRANSFERS = frozenset({"_Send", "_Recv"})
_TRANSFER_UNITS = (
    Unit(
        "tensorflow/core/ops/sendrecv_ops.cc", "//tensorflow/core:sendrecv_ops_op_lib", _TRANSFERS
    ),
    Unit(
        "tensorflow/core/kernels/sendrecv_ops.cc",
        "//tensorflow/core/kernels:sendrecv_ops",
        _TRANSFERS,
        frozenset({"SendOp", "RecvOp"}),
    ),
)


class CLibrary:
    target = Label(f"//{_PACKAGE}:{LIBRARY}")
    other_targets = (Label(f"//{_PACKAGE}:{FRAMEWORK}"),)
    standard = "c++17"
    has_the_cores_labels = True

    def __init__(self, tree: Path, compiler: Compiler, eager: bool, command: str) -> None:
        """`command` is what the library tells users to run if they give it another model."""
        self._sources, self._compiler = Sources(tree), compiler
        self._eager, self._command = eager, command

    @property
    def labels(self) -> Iterable[str]:
        return (_GRAPHS, _EAGER) if self._eager else (_GRAPHS,)

    def included(self) -> Collection[str]:
        return ()

    def units(self) -> Sequence[Unit]:
        groups = [
            (_GRAPH_SOURCES, _GRAPHS, _MOBILE_STUBS),
            (_VALUE_SOURCES, _GRAPHS, ("TF_Message",)),
        ]
        units = [
            Unit(sources[0], target, merged=sources[1:], replaced=replaced)
            for sources, target, replaced in (
                *groups,
                *[(_EAGER_SOURCES, _EAGER, ("TFE_ContextAsyncWait",))] * self._eager,
            )
        ]
        return [*units, *_TRANSFER_UNITS]

    def bazel_flags(self, scratch: Path) -> Sequence[str]:
        return ()

    def files(self, deps_of: Callable[[str], Iterable[str]]) -> Mapping[str, str | Path]:
        headers = declarations.public_headers(self._sources)
        own = (*_OWN_SOURCES, "eager.cc") if self._eager else _OWN_SOURCES
        # The core has all other headers that the loader includes.
        internal = self._sources.reach(_INTERNAL_HEADERS, lambda name: "/c/" in name)
        included = (*headers, *_INTERNAL_HEADERS, *internal)
        files: dict[str, str | Path] = {
            **{f"include/{name}": self._sources.tree / name for name in included},
            **{name: render(f"c_api/{name}.j2", command=self._command) for name in own},
            "left_out.cc": render(
                "c_api/left_out.cc.j2",
                headers=declarations.ENTRY_HEADERS,
                functions=declarations.functions(self._sources, headers),
                eager=self._eager,
            ),
            "exports.lds": render("c_api/exports.lds.j2"),
            "BUILD": render(
                "c_api/BUILD.j2",
                library=LIBRARY,
                framework=FRAMEWORK,
                sources=(*own, "left_out.cc"),
                copts=(*tuning.copts(self._compiler), *tuning.small(self._compiler)),
                everything=kernels_package.EVERYTHING,
            ),
        }
        # The runtime's own list hides TensorFlow's functions, as a client's library should.
        exports = {f"{linked_core.PACKAGE}/exports.lds": files.pop("exports.lds")}
        return exports | {f"{_PACKAGE}/{name}": content for name, content in files.items()}

    def add(self, label: str) -> bool:
        return False

    def diagnose(self, output: str) -> tuple[str, str]:
        return "", ""
