"""The Bazel package that compiles the core, as a `CorePackage`."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from resolver.builder import licences
from resolver.builder.compile.batches import batch_text
from resolver.builder.compile.core_package import HARDENING, PACKAGE, CorePackage
from resolver.builder.compile.kernels_package import PACKAGE as KERNELS_PACKAGE
from resolver.builder.tf_2_14 import layout, third_party, tuning
from resolver.builder.tf_2_14.batching import LIBRARY_BATCH, Batch, batches
from resolver.builder.tf_2_14.layout import Core
from resolver.builder.tf_2_14.optional_libraries import OptionalLibraries, library_files
from resolver.builder.toolchain.compilers import Compiler
from resolver.host.cache import cache_dir, digest, locked
from resolver.host.downloads import Fetcher
from resolver.host.folders import synchronize
from resolver.host.resources import native_files
from resolver.host.templates import render
from resolver.index.tree import conditions
from resolver.index.tree.sources import Sources
from resolver.plan import Origin, Plan

_CHECK = f"{PACKAGE}/check_overrides.h"
_CORE_BATCH = 24
_MESSAGE_BATCH = 24
# These register the functions from which SymbolicGradient builds its body.
_GRADIENTS = tuple(
    f"tensorflow/core/ops/{group}_grad.cc"
    for group in ("array", "functional", "math", "nn", "random")
)
# Each registers what an op does with a sparse matrix in a variant, and nothing refers to it.
_SPARSE = "tensorflow/core/kernels/sparse/"
_ON_SPARSE_MATRICES = {"AddN": "add_op.cc", "Conj": "conj_op.cc", "ZerosLike": "zeros_op.cc"}


def static_package(
    tree: Path,
    plan: Plan,
    wheel_include: Path,
    compiler: Compiler,
    fetcher: Fetcher,
) -> CorePackage:
    """The core of `tree`. The plan decides what is linked, never how the core is compiled."""
    layout.require_layout(tree)
    fetcher.require(package.artifact for package in third_party.ALWAYS)
    protobuf = fetcher.get(third_party.PROTOBUF.artifact)
    sources = Sources(tree)
    core = layout.find_core(sources, plan.index, protobuf)
    compiled = [*core.roots, *core.on_demand]

    mirror = (
        cache_dir() / "static" / f"tree-{digest(str(tree), core.headers, core.protos, compiled)}"
    )
    with locked(mirror):
        own_protos = [path for path in core.protos if not path.startswith("google/")]
        linked = (*compiled, *core.headers, *own_protos, layout.PROTO_TEXT)
        synchronize(mirror, {path: tree / path for path in linked})

    units = _core_units(compiled, sources)
    messages = batches("messages", _generated(core.own_protos, core.text_protos), _MESSAGE_BATCH)
    generator = batches("generator", third_party.generator_sources(protobuf), LIBRARY_BATCH)
    files: dict[str, str | Path] = {
        "tree": mirror,
        **{name: native_files("kernels")[name] for name in ("precompiled.h", "check_selection.h")},
        **native_files("static"),
        "sqlite/sqlite3.h": wheel_include / "external/org_sqlite/sqlite3.h",
        layout.CHECKPOINT_CALLBACKS: tree / layout.CHECKPOINT_CALLBACKS,
        **{f"wheel/{name}": wheel_include / name for name in layout.FROM_THE_WHEEL},
        **{u.batch.file: batch_text(u.batch.sources, sources.text, _CHECK) for u in units},
        **{batch.file: batch_text(batch.sources, lambda source: "") for batch in messages},
        **{batch.file: batch.text(protobuf) for batch in generator},
    }
    for package in third_party.ALWAYS:
        files |= library_files(package, compiler)
    files["BUILD"] = render(
        "static/BUILD.j2",
        kernels_package=KERNELS_PACKAGE,
        eigen_defines=layout.EIGEN_DEFINES,
        core=core,
        units=units,
        messages=messages,
        generator=generator,
        proto_text=layout.PROTO_TEXT,
        checkpoint_callbacks=layout.CHECKPOINT_CALLBACKS,
        always=[package.name for package in third_party.ALWAYS],
        wheel_include_dirs=layout.WHEEL_INCLUDE_DIRS,
        copts=tuning.copts(compiler),
        hardening=HARDENING,
        small=tuning.small(compiler),
        compiler=compiler,
    )
    return CorePackage(
        files=files,
        include_dirs=(mirror,),
        copts=tuning.copts(compiler),
        source_copts=tuning.source_copts(plan, compiler),
        precompiled={tuning.copts(compiler) + tuning.small(compiler): f"//{PACKAGE}:precompiled"},
        check_header=_CHECK,
        sources=_optional_sources(core, plan),
        provided=frozenset(compiled),
        families=(*core.families, *((path,) for path in core.registering)),
        batches={f"{unit.batch.name}.pic.o": unit.batch.sources for unit in units},
        licences={
            # The wheel's notices cover the headers that are taken from it, such as Eigen's.
            **licences.tensorflow_licences(tree, wheel_include),
            **third_party.licences_of(third_party.ALWAYS),
        },
        optional_libraries=OptionalLibraries(
            plan, core, Sources(tree, macros=conditions.MOBILE), compiler, fetcher
        ).needed_by,
        # On ARM, musl's loader does not call a library's DT_INIT.
        applies_relocations=not compiler.platform.is_musl,
    )


@dataclass(frozen=True)
class _CoreUnit:
    batch: Batch
    precompiled: bool = False
    hot: bool = False
    override: str = ""


def _core_units(compiled: Collection[str], sources: Sources) -> list[_CoreUnit]:
    hot = set(filter(tuning.is_hot_core, compiled))
    rest = set(compiled) - hot - set(layout.CORE_OVERRIDES)
    heavy = {s for s in rest if layout.HEAVY_HEADER in sources.reach([s], lambda sought: True)}
    return [
        *(_CoreUnit(batch, precompiled=True) for batch in batches("core", heavy, _CORE_BATCH)),
        *(_CoreUnit(batch) for batch in batches("platform", rest - heavy, LIBRARY_BATCH)),
        _CoreUnit(Batch("threads", tuple(sorted(hot))), hot=True),
        *(
            _CoreUnit(Batch(Path(source).stem, (source,)), precompiled=True, override=override)
            for source, override in layout.CORE_OVERRIDES.items()
        ),
    ]


def _generated(protos: Iterable[str], text_protos: Iterable[str]) -> list[str]:
    return [
        proto.removesuffix("proto") + suffix
        for listed, suffix in ((protos, "pb.cc"), (text_protos, "pb_text.cc"))
        for proto in listed
    ]


def _optional_sources(core: Core, plan: Plan) -> tuple[str, ...]:
    """The files that register something other than kernels, if the models can use that."""
    rewritten = any(
        (provision.kernel is None and provision.origin is not Origin.LOADING)
        or provision.origin is Origin.LOWERING
        or any("func" in attr.kind for attr in provision.op_def.attrs.values())
        for provision in plan.provisions
    )
    return (
        *(core.passes if rewritten else ()),
        *(core.collectives if _has_collectives(plan) else ()),
        *(_GRADIENTS if any(p.need.op == "SymbolicGradient" for p in plan.provisions) else ()),
        *_sparse_matrix_functions(plan),
    )


def _has_collectives(plan: Plan) -> bool:
    return any("collective" in provision.op_def.source for provision in plan.provisions)


def _sparse_matrix_functions(plan: Plan) -> list[str]:
    if not any(each.kernel and each.kernel.source.startswith(_SPARSE) for each in plan.provisions):
        return []
    ops = {each.need.op for each in plan.provisions if each.need.types.get("T") == "DT_VARIANT"}
    return [_SPARSE + name for op, name in _ON_SPARSE_MATRICES.items() if op in ops]
