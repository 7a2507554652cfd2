"""The package of the generated workspace in which TensorFlow's files are compiled."""

from collections.abc import Collection, Iterable
from pathlib import Path

from resolver.cache import digest
from resolver.rebuild.compile.selection_header import selection_header
from resolver.rebuild.compile.units import Unit
from resolver.rebuild.products.client.substitutes import PACKAGE
from resolver.rebuild.runtimes import linked_core as runtimes
from resolver.tensorflow_tree.sources import Sources
from resolver.text.rendering import render

BASE = f"//{PACKAGE}:base"
PROBE = f"//{PACKAGE}:probe.so"

_SHARED = ("ops_to_register.h", "selection.h")


def label_of(unit: Unit) -> str:
    return f"//{PACKAGE}:{unit.name}"


def kernels_package(
    units: Collection[Unit],
    runtime: runtimes.Runtime,
    sources: Sources,
    rank: int | None,
    linkopts: list[str],
) -> dict[str, str | Path]:
    files: dict[str, str | Path] = {
        name: render(f"rebuild/{name}.j2", runtime_package=runtimes.PACKAGE)
        for name in (*_SHARED, "precompiled.h", "probe.cc", "units.bzl")
    }

    def link(found: Iterable[tuple[str, str]]) -> list[str]:
        linked = {f"tree/{sought}": sources.tree / place for sought, place in found}
        files.update(linked)
        return sorted(linked)

    rules = []
    for unit in sorted(units, key=lambda unit: unit.source):
        own = (unit.source, *unit.merged)
        sources.require(unit.source)
        lacking = sources.lacking(own)
        hdrs = link([*((path, path) for path in own), *lacking.items()])
        files[f"selections/{unit.name}.h"] = selection_header(unit, sources, rank)
        rules.append((unit, runtime.copts + runtime.source_copts(unit.source), [*_SHARED, *hdrs]))
    registering = [label_of(unit) for unit in units if not unit.helper]
    files["BUILD"] = render(
        "rebuild/units.BUILD.j2",
        runtime_package=runtimes.PACKAGE,
        units=rules,
        linkopts=linkopts,
        precompiled={copts: f"precompiled-{digest(copts)[:6]}" for _, copts, _ in rules},
        base=sorted(label_of(unit) for unit in units if _is_basic(unit, runtime)),
        # Beside a shared framework, the probe sees what the library itself registered.
        probe_deps=[f"//{runtimes.PACKAGE}:headers", f"//{runtimes.PACKAGE}:core"]
        if runtime.companions
        else [*sorted(registering), BASE],
    )
    return {f"{PACKAGE}/{name}": content for name, content in files.items()}


def _is_basic(unit: Unit, runtime: runtimes.Runtime) -> bool:
    """Whether the runtime needs a unit, whatever labels the client depends on."""
    return unit.source in runtime.sources or bool(unit.ops and unit.ops & runtime.ops)
