"""The libraries, messages and overrides that some files need besides the core."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from resolver.builder.compile.core_package import PACKAGE, OptionalLibrary
from resolver.builder.tf_2_14 import (
    fused_kernels,
    icu_converters,
    layout,
    reflection,
    third_party,
    tuning,
    vector_kernels,
)
from resolver.builder.tf_2_14.batching import LIBRARY_BATCH, batches
from resolver.builder.tf_2_14.third_party import Package
from resolver.builder.toolchain.compilers import Compiler
from resolver.host.downloads import Fetcher
from resolver.host.resources import native_files
from resolver.host.templates import render
from resolver.index.tree.sources import Sources
from resolver.plan import Plan

_DESKTOP = OptionalLibrary(f"//{PACKAGE}:headers", forced_headers=(f"{PACKAGE}/desktop.h",))
# Files that are compiled after a header of `native/static`, and the name of that header.
_OVERRIDES = {
    "tensorflow/core/kernels/batching_util/batch_resource_base.cc": "no_histogram_buckets",
    "tensorflow/core/kernels/cwise_op_erf.cc": "wide_erf",
    "tensorflow/tsl/lib/io/format.cc": "snappy_decoder",
    **{
        f"tensorflow/core/kernels/cwise_op_{name}.cc": "wrapping_division"
        for name in ("div", "floor_div", "floor_mod", "mod")
    },
}
# The file of the summary writers includes SQLite's header, for one kernel that is never built.
_SQLITE_HEADER = OptionalLibrary(f"//{PACKAGE}:sqlite_header")


@dataclass(frozen=True)
class OptionalLibraries:
    plan: Plan
    core: layout.Core
    sources: Sources
    """The tree in its mobile configuration."""
    compiler: Compiler
    fetcher: Fetcher

    def needed_by(self, compiled: Collection[str]) -> list[OptionalLibrary]:
        included = {*compiled, *self.sources.included_names(compiled, layout.has_used_includes)}
        libraries = [
            *self._third_party(included),
            *self._messages(included),
            *vector_kernels.optional_libraries(included, self.compiler),
            *self._fused,
        ]
        if layout.DESKTOP_KERNELS & included:
            libraries.append(_DESKTOP)
        libraries += [
            OptionalLibrary(f"//{PACKAGE}:{name}", forced_headers=(f"{PACKAGE}/{name}.h",))
            for source, name in _OVERRIDES.items()
            if source in compiled
        ]
        if "sqlite3.h" in included:
            libraries.append(_SQLITE_HEADER)
        if reflection.USER in included:
            libraries.append(reflection.library(self.plan, self.sources, self.compiler))
        if "unicode/ucnv.h" in included and icu_converters.is_needed(self.plan):
            libraries.append(icu_converters.library(self.sources.tree, self.compiler))
        return libraries

    @cached_property
    def _fused(self) -> list[OptionalLibrary]:
        return fused_kernels.optional_libraries(self.plan, self.compiler, self.fetcher)

    def _third_party(self, included: Collection[str]) -> Iterator[OptionalLibrary]:
        packages = [
            package
            for package in third_party.PACKAGES
            if package.header and any(re.fullmatch(package.header, name) for name in included)
        ]
        needed = {name for package in packages for name in package.needs}
        packages += [p for p in third_party.PACKAGES if p.name in needed and p not in packages]
        self.fetcher.require(package.artifact for package in packages)
        for package in packages:
            if package is third_party.ICU and icu_converters.is_needed(self.plan):
                package = third_party.ICU_WITH_CONVERTERS
            folder = f"{PACKAGE}/third_party/{package.name}"
            yield OptionalLibrary(
                f"//{folder}",
                partial(library_files, package, self.compiler),
                third_party.licences_of([package]),
                (f"{folder}/{package.adapter}",) if package.adapter else (),
            )

    def _messages(self, included: Collection[str]) -> Iterator[OptionalLibrary]:
        stems = {name.removesuffix(".pb.h") for name in included if name.endswith(".pb.h")}
        protobuf = self.fetcher.get(third_party.PROTOBUF.artifact)
        protos = set(layout.with_imports(stems, self.sources, protobuf)) & set(self.core.protos)
        for path in sorted(protos - set(self.core.own_protos)):
            yield OptionalLibrary(f"//{PACKAGE}:messages/{path}")


def library_files(package: Package, compiler: Compiler) -> dict[str, str | Path]:
    """A Bazel package that compiles a third-party library, with paths relative to the core's."""
    folder, sources = package.artifact.folder, third_party.sources_of(package)
    cxx = [source for source in sources if not source.endswith(".c")]
    together = batches(package.name, cxx, LIBRARY_BATCH) if package.batched else []
    files: dict[str, str | Path] = {batch.file: batch.text(folder) for batch in together}
    files["BUILD"] = render(
        "static/library.BUILD.j2",
        package=package,
        runtime_package=PACKAGE,
        srcs=[*files, *(source for source in sources if not (together and source in cxx))],
        copts=(*tuning.copts(compiler), *(tuning.small(compiler) if not package.is_hot else ())),
    )
    if package.adapter:
        files[package.adapter] = native_files("optional")[package.adapter]
    return {f"third_party/{package.name}": folder} | {
        f"third_party/{package.name}/{name}": content for name, content in files.items()
    }
