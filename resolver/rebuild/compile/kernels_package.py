"""The package of the generated workspace in which TensorFlow's files are compiled."""

from collections.abc import Collection, Iterable
from pathlib import Path

from resolver.cache import digest
from resolver.rebuild.compile.selection_header import selection_header
from resolver.rebuild.compile.units import Unit
from resolver.rebuild.runtimes import linked_core as runtimes
from resolver.tensorflow_tree.sources import Sources
from resolver.text.rendering import render
from resolver.toolchain.compilers import PACKAGE as TOOLCHAIN_PACKAGE

PACKAGE = "resolver_kernels"
BASE = f"//{PACKAGE}:base"
EVERYTHING = f"//{PACKAGE}:everything"
PROBE = f"//{PACKAGE}:probe.so"

_NEW_SESSION = tuple(
    "_ZN10tensorflow10NewSessionERKNS_14SessionOptionsE" + more for more in ("PPNS_7SessionE", "")
)
_SHARED = ("ops_to_register.h", "selection.h")


def label_of(unit: Unit) -> str:
    return f"//{PACKAGE}:{unit.name}"


def kernels_package(
    units: Collection[Unit],
    runtime: runtimes.Runtime,
    sources: Sources,
    unclaimed: Collection[Unit] = (),
    for_product: Iterable[runtimes.Extra] = (),
    prunes: bool = False,
) -> dict[str, str | Path]:
    """The package, and what its units add to the runtime's.

    Every label brings the `unclaimed` units. With `prunes`, sessions place only what runs.
    """
    packages = {"runtime_package": runtimes.PACKAGE, "toolchain_package": TOOLCHAIN_PACKAGE}
    sessions = ["new_session", *([] if runtime.grappler else ["function_pins"])]
    settings = {"prunes": prunes, "checks_pins": prunes and not runtime.grappler}
    names = ("precompiled.h", "probe.cc", "pin_checking_session.h", "units.bzl")
    files: dict[str, str | Path] = {
        name: render(f"rebuild/{name}.j2", functions=_NEW_SESSION, **settings, **packages)
        for name in (*_SHARED, *names, *(f"{name}.cc" for name in sessions))
    }
    rules = []
    extras: dict[str, runtimes.Extra] = {extra.label: extra for extra in for_product}
    for unit in sorted(units, key=lambda unit: unit.source):
        own = (unit.source, *unit.merged)
        sources.require(unit.source)
        linked = {path: path for path in own} | sources.lacking(own)
        files |= {f"tree/{sought}": sources.tree / place for sought, place in linked.items()}
        needed = {extra.label: extra for extra in runtime.extras(own)}
        forced = [header for extra in needed.values() for header in extra.forced_headers]
        files[f"selections/{unit.name}.h"] = selection_header(unit, sources, forced)
        extras |= needed
        copts = runtime.copts + runtime.source_copts(unit.source)
        hdrs = [*_SHARED, *(f"tree/{sought}" for sought in sorted(linked))]
        rules.append((unit, copts, hdrs, sorted(needed)))
    registering = [label_of(unit) for unit in units if not unit.helper]
    basic = [unit for unit in units if _is_basic(unit, runtime) or unit in unclaimed]
    probe_copts = runtime.copts + runtime.source_copts("probe.cc")
    every_copts = (*(copts for _, copts, *_ in rules), probe_copts)
    files["BUILD"] = render(
        "rebuild/units.BUILD.j2",
        runtime_package=runtimes.PACKAGE,
        units=rules,
        extras=sorted(extras),
        precompiled={copts: f"precompiled-{digest(copts)[:6]}" for copts in every_copts}
        | dict(runtime.precompiled),
        probe_copts=probe_copts,
        sessions=sessions,
        wrapped=_NEW_SESSION,
        base=sorted(map(label_of, basic)),
        everything=sorted(registering),
        # Beside a shared framework, the probe sees what the library itself registered.
        probe_deps=[f"//{runtimes.PACKAGE}:headers", f"//{runtimes.PACKAGE}:core", ":sessions"]
        if runtime.companions
        else [EVERYTHING],
    )
    added = {name: file for extra in extras.values() for name, file in extra.files().items()}
    return {f"{PACKAGE}/{name}": content for name, content in files.items()} | {
        f"{runtimes.PACKAGE}/{name}": content for name, content in added.items()
    }


def _is_basic(unit: Unit, runtime: runtimes.Runtime) -> bool:
    """Whether the runtime needs a unit, whatever labels the client depends on."""
    if unit.helper:
        return False
    return unit.source in runtime.sources or bool(unit.ops and unit.ops & runtime.ops)
