"""The package of the generated workspace in which TensorFlow's files are compiled."""

from collections.abc import Collection
from pathlib import Path

from resolver.builder.compile import core_package
from resolver.builder.compile.core_package import CorePackage
from resolver.builder.compile.selection_header import unit_text
from resolver.builder.compile.units import Unit
from resolver.builder.toolchain.compilers import PACKAGE as TOOLCHAIN_PACKAGE
from resolver.host.cache import digest
from resolver.host.resources import native_files
from resolver.host.templates import render
from resolver.index.tree.sources import Sources

PACKAGE = "resolver_kernels"
BASE = f"//{PACKAGE}:base"
EVERYTHING = f"//{PACKAGE}:everything"
PROBE = f"//{PACKAGE}:probe.so"

_SHARED = ("ops_to_register.h", "selection.h", "check_selection.h")
_CUSTOM_SELECTION = "custom_op_selection.h"
# TensorFlow throws no exceptions, but the user's code may.
_CUSTOM_COPTS = ("-fexceptions",)


def label_of(unit: Unit) -> str:
    return f"//{PACKAGE}:{unit.name}"


def tree_inputs(unit: Unit, sources: Sources) -> Collection[str]:
    """What a core is told of a unit. Of a file that the tree lacks, it is told the includes."""
    if unit.source not in sources.added:
        return unit.sources
    return sources.included_names(unit.sources, lambda name: name in sources.added)


def kernels_package(
    units: Collection[Unit],
    core: CorePackage,
    sources: Sources,
    *,
    always_linked: Collection[Unit],
    product_headers: Collection[str],
    has_grappler: bool,
    prunes: bool,
) -> dict[str, str | Path]:
    """The files of this package, and those that its units add to the core's package.

    The `always_linked` units are linked whichever of TensorFlow's labels a client depends on. With
    `prunes`, sessions place only the nodes that a run needs.
    """
    packages = {"runtime_package": core_package.PACKAGE, "toolchain_package": TOOLCHAIN_PACKAGE}
    files: dict[str, str | Path] = {
        **native_files("kernels"),
        "units.bzl": render("kernels/units.bzl.j2", **packages),
    }
    rules = []
    optional = {each.label: each for each in core.optional_libraries(product_headers)}
    for unit in sorted(units, key=lambda unit: unit.source):
        sources.require(unit.source)
        linked = {path: path for path in unit.sources} | sources.lacking(unit.sources)
        files |= {f"tree/{sought}": sources.content(place) for sought, place in linked.items()}
        needed = {each.label: each for each in core.optional_libraries(tree_inputs(unit, sources))}
        forced = [header for library in needed.values() for header in library.forced_headers]
        files[unit.wrapper] = unit_text(unit, sources, forced, core.check_header)
        optional |= needed
        copts = core.copts + (_CUSTOM_COPTS if unit.custom else core.source_copts(unit.source))
        hdrs = [*_SHARED, *(f"tree/{sought}" for sought in sorted(linked))]
        if unit.custom:
            files[_CUSTOM_SELECTION] = native_files("ops")[_CUSTOM_SELECTION]
            hdrs.append(_CUSTOM_SELECTION)
        rules.append((unit, copts, hdrs, sorted(needed)))
    registering = [label_of(unit) for unit in units if not unit.helper]
    basic = [unit for unit in units if _is_basic(unit, core) or unit in always_linked]
    probe_copts = core.copts + core.source_copts("probe.cc")
    every_copts = (*(copts for unit, copts, *_ in rules if not unit.custom), probe_copts)
    files["BUILD"] = render(
        "kernels/BUILD.j2",
        runtime_package=core_package.PACKAGE,
        units=rules,
        extras=sorted(optional),
        precompiled={copts: f"precompiled-{digest(copts)[:6]}" for copts in every_copts}
        | dict(core.precompiled),
        probe_copts=probe_copts,
        prunes=prunes,
        has_grappler=has_grappler,
        base=sorted(map(label_of, basic)),
        everything=sorted(registering),
        # With a shared framework, the probe uses the registries that the library itself filled.
        probe_deps=[
            f"//{core_package.PACKAGE}:headers",
            f"//{core_package.PACKAGE}:core",
            ":sessions",
        ]
        if core.companions
        else [EVERYTHING],
    )
    added = {name: file for library in optional.values() for name, file in library.files().items()}
    return {f"{PACKAGE}/{name}": content for name, content in files.items()} | {
        f"{core_package.PACKAGE}/{name}": content for name, content in added.items()
    }


def _is_basic(unit: Unit, core: CorePackage) -> bool:
    """Whether the core needs a unit, whatever labels the client depends on."""
    if unit.helper:
        return False
    return unit.source in core.sources or bool(unit.ops and unit.ops & core.ops)
