"""The Bazel workspace that resolver generates: a product, the selected kernels and a core."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from resolver import dtypes
from resolver.bazel.invocation import STATUS_FLAG, Invoker, first_error
from resolver.builder.compile import kernels_package, packing, scaffold, unit_cache
from resolver.builder.compile.core_package import PACKAGE, SESSION, CorePackage
from resolver.builder.compile.product_package import ProductPackage
from resolver.builder.compile.symbol_sources import SymbolSources
from resolver.builder.compile.symbols import Symbol, undefined_symbols, unresolved_symbols
from resolver.builder.compile.units import Unit, registering_units
from resolver.builder.ops import additions
from resolver.builder.ops.sources import NO_SOURCES, OpSources
from resolver.builder.request import Job, Workspace
from resolver.builder.results import LinkedLibrary
from resolver.errors import BuildError
from resolver.host.cache import cache_dir, digest, source_digest, without_spaces
from resolver.host.downloads.artifacts import BAZEL_VERSION
from resolver.host.folders import synchronize
from resolver.host.resources import resource
from resolver.index.tree.sources import Sources
from resolver.model import Need
from resolver.plan import Origin, Provision
from resolver.plan.loading import has_unplaced_nodes

_IDLE_SECONDS = 900
_FLAGS = (
    "--compilation_mode=opt",
    "--define=resolver=generated",
    # A sandbox would be filled with thousands of headers for each file.
    "--spawn_strategy=remote,local",
    "--nobuild_runfile_links",
    "--incompatible_strict_action_env",
    "--experimental_convenience_symlinks=ignore",
    "--experimental_ui_max_stdouterr_bytes=100000000",
)
_TRIAL_LINK = ("--output_groups=trial",)
_FAILED_UNIT = re.compile(r"^ERROR: .*/resolver_kernels/BUILD.* Compiling (\S+) failed", re.M)
_FAILED_IN_TENSORFLOW = re.compile(r"^ERROR: .*/resolver_(kernels|runtime)/.*BUILD.* failed", re.M)
_USES_WHAT_THE_CORE_LACKS = re.compile(r"protobuf|tensorflow/\S+.* (No such file|file not found)")
_OVERRIDE_FAILED = re.compile(r"check_(?:overrides|selection)\.h:\d+:\d+: error: (.*)")
_COMPILER_ERROR = re.compile(r":\d+:\d+: (fatal )?error: ")
_UNKNOWN_LABEL = re.compile(
    r"no such (?:target|package) '([^']+)'|No repository visible as '(@[\w.-]+)'"
)


class CoreLimitError(BuildError):
    """The library needs something that this core lacks, and that another core may have."""


class GeneratedWorkspace(Workspace):
    def __init__(self, job: Job, core_package: Callable[[Job], CorePackage]) -> None:
        self._job, self._core_package = job, core_package
        self._request, self._plan = job.request, job.plan
        self._targets = job.request.product.targets
        self._bazel_flags = job.request.tools.bazel_flags
        self._provisions = [
            provision
            for provision in job.plan.provisions
            if job.request.core.has_grappler or provision.origin is not Origin.GRAPPLER
        ]
        self._closure = cache(lambda label: {t.label for t in job.plan.index.closure([label])})
        self.invoker = _invoker(job)

    def command(self) -> list[str]:
        return self.invoker.build_command(self._targets)

    def build(self) -> LinkedLibrary:
        units = self.run_bazel()
        library, *others = map(self.invoker.built, self._targets)
        checks, core, flags = self._request.checks, self._core, self._flags
        if core.applies_relocations and packing.can_pack(library):
            flags = (*flags, packing.OUTPUT_GROUP)
            if not self.invoker.build(self._targets[:1], flags):
                raise self.invoker.failure()
            library = self.invoker.built(self._targets[0])
        wants_map = checks.link_map or checks.report
        inputs = [x for unit in units for x in kernels_package.tree_inputs(unit, self._sources)]
        optional = core.optional_libraries(inputs)
        licences = {**core.licences, **self._job.compiler.licences}
        return LinkedLibrary(
            library=library,
            others=tuple(others),
            companions=core.companions,
            is_relocatable=True,
            provisions=self._provisions,
            licences=licences | {k: v for each in optional for k, v in each.licences.items()},
            link_map=self.invoker.link_map(self._targets[0], flags) if wants_map else None,
            tree=self._sources.tree,
            units=tuple(units),
            batches={**core.batches, **{u.object_name: u.sources for u in units if u.merged}},
        )

    def run_bazel(self) -> list[Unit]:
        """Build in rounds, until the library links. Returns the files that it is made from.

        Kernels also need files that register nothing, and no list of those exists. So the first
        rounds are trial links, which allow undefined symbols, and each adds the files that define
        the symbols which the last one lacked.
        """
        is_analysis = "--nobuild" in self._bazel_flags
        cached = unit_cache.load(self._unit_cache_file, self._sources)
        units = {unit.source: unit for unit in cached or self._first_units}
        is_trial = not cached and not is_analysis
        while True:
            self._write(units)
            flags = (*self._flags, *(_TRIAL_LINK if is_trial else ()))
            if not self.invoker.build(self._targets, flags):
                self._handle_failure(units)
            elif is_trial:
                system = self._job.compiler.unversioned_libraries
                companions = [*self._core.companions.values(), *system]
                trials = map(self.invoker.built, self._targets)
                symbols = [s for trial in trials for s in unresolved_symbols(trial, companions)]
                is_trial = self._add_sources_of(list(dict.fromkeys(symbols)), units)
            else:
                break
        if not is_analysis:
            unit_cache.save(self._unit_cache_file, units.values())
        return list(units.values())

    # The packages are made late, because a dry run must not download what they need.
    @cached_property
    def _core(self) -> CorePackage:
        return self._core_package(self._job)

    @cached_property
    def _product(self) -> ProductPackage:
        return self._request.product.package(self._job)

    @cached_property
    def _sources(self) -> Sources:
        added = additions.added_files(self._job.tools.custom_ops)
        return Sources(self._request.core.tree, self._core.include_dirs, added=added)

    @property
    def _op_sources(self) -> OpSources:
        return custom.sources if (custom := self._job.tools.custom_ops) else NO_SOURCES

    @cached_property
    def _flags(self) -> Sequence[str]:
        return (*self._core.flags, *self._product.bazel_flags(self.invoker.logs))

    @cached_property
    def _first_units(self) -> list[Unit]:
        """The files that are known to be needed before any link."""
        core, index = self._core, self._plan.index
        definitions = [
            Provision(Need(op_def.name), op_def, None, "CPU", "", "")
            for op_def in filter(None, map(index.op, sorted(core.ops)))
        ]
        units = {source: Unit(source, SESSION) for source in core.sources}
        for family in core.families:
            if wanted := [source for source in family if units.pop(source, None)]:
                others = tuple(source for source in family if source != wanted[0])
                units[wanted[0]] = Unit(wanted[0], SESSION, merged=others)
        registering = registering_units(index, self._provisions + definitions, self._request.select)
        custom = additions.custom_units(self._op_sources, self._provisions, self._request.select)
        units |= {unit.source: unit for unit in (*self._product.units, *registering, *custom)}
        return [unit for unit in units.values() if unit.source not in core.provided]

    @cached_property
    def _unit_cache_file(self) -> Path:
        """Its name covers all that decides which files the trial links find."""
        needs = sorted({(p.need.op, dtypes.describe(p.need.types)) for p in self._provisions})
        code = source_digest(Path(__file__).parents[1], resource("native"), resource("templates"))
        settings = (self._request.select.value, list(self._bazel_flags), self._core.families)
        key = digest(code, unit_cache.as_text(self._first_units), needs, settings, self._op_sources)
        return self.invoker.logs.with_name("units") / key

    @cached_property
    def _symbol_sources(self) -> SymbolSources:
        core, owners = self._core, {unit.target for unit in self._first_units}
        closure = self._plan.index.closure([*owners, *self._product.labels, SESSION])
        candidates = {source: SESSION for family in core.families for source in family} | {
            source: target.label
            for target in closure
            for source in target.srcs
            if source not in core.provided
        }
        for source in additions.tensorflow_helpers(self._op_sources, self._sources):
            if source not in core.provided:
                candidates.setdefault(source, "")
        select = self._request.select
        return SymbolSources(self._sources, candidates, self._provisions, select, core.families)

    def _add_sources_of(self, symbols: Sequence[Symbol], units: dict[str, Unit]) -> bool:
        """Returns whether `units` changed."""
        before = dict(units)
        if symbols:
            self._symbol_sources.add_units(units, symbols)
        return units != before

    def _handle_failure(self, units: dict[str, Unit]) -> None:
        """Change `units` or the product so that another round may succeed, or else give up."""
        invoker, output = self.invoker, self.invoker.output
        # Compiling the file again untrimmed, or with another core, would hide this fault.
        if found := _OVERRIDE_FAILED.search(output):
            hint = "If TensorFlow's source is unchanged, this is a bug in resolver."
            raise invoker.failure(f"an override of TensorFlow's code failed: {found[1]}", hint)
        failed = [
            units[s] for s in _FAILED_UNIT.findall(output) if s in units and not units[s].plain
        ]
        # A compiler that was killed says nothing about the code.
        is_rejected = bool(_COMPILER_ERROR.search(output)) and not invoker.was_killed
        if failed and is_rejected:
            for unit in failed:
                self._job.listener.on_detail(f"Compiling {unit.source} again, untrimmed")
                units |= {other.source: other for other in _untrimmed(unit)}
        elif symbols := undefined_symbols(output):
            if not self._add_sources_of(symbols, units):
                own = "If it is a custom op's, give --op-source the file that defines it. "
                raise invoker.failure(
                    f"nothing defines {symbols[0].text}",
                    (own if self._op_sources.compiled else "")
                    + f"If it is in a library that the {self._request.core.name} runtime lacks, "
                    "link that with `-- --linkopt=-lNAME`, or use `rebuild --runtime workspace`.",
                    CoreLimitError,
                )
        else:
            labels = ["".join(found) for found in _UNKNOWN_LABEL.findall(output)]
            if not sum(map(self._product.add_missing_label, labels)):
                is_limit = is_rejected and (
                    _FAILED_IN_TENSORFLOW.search(output)
                    or _USES_WHAT_THE_CORE_LACKS.search(first_error(output))
                )
                kind = CoreLimitError if is_limit else BuildError
                raise invoker.failure(*self._product.diagnose(output), kind)

    def _write(self, units: dict[str, Unit]) -> None:
        registering = [unit for unit in units.values() if not unit.helper]

        def deps_of(label: str) -> list[str]:
            own = [unit for unit in registering if unit.target in self._closure(label)]
            return [*sorted(map(kernels_package.label_of, own)), kernels_package.BASE]

        # The labels of a fork, or of another release, do not lead to all of this core's files.
        labels = self._product.labels if self._product.labels_match_core else ()
        reachable = set().union(*map(self._closure, labels))
        files = {
            ".bazeliskrc": f"USE_BAZEL_VERSION={BAZEL_VERSION}\n",
            **{f"{PACKAGE}/{name}": content for name, content in self._core.files.items()},
            **kernels_package.kernels_package(
                units.values(),
                self._core,
                self._sources,
                always_linked=[unit for unit in registering if unit.target not in reachable],
                product_headers=self._product.included,
                has_grappler=self._request.core.has_grappler,
                prunes=has_unplaced_nodes(self._plan.needs),
            ),
            **self._product.files(deps_of),
        }
        compilers = (self._job.compiler, self._job.tools.host_compiler)
        files = scaffold.completed(files, *compilers, self._product.standard, self._bazel_flags)
        synchronize(self.invoker.folder, files)


def _invoker(job: Job) -> Invoker:
    """One workspace serves every model and product of a core, so that they share its objects."""
    request, platform, bazel = job.request, job.request.platform, job.tools.bazel
    # Each compiler has its own workspace, so that changing between them keeps Bazel's analysis.
    compiler = (platform.cc, platform.is_portable and not platform.shared_libstdcxx)
    identity = digest(str(request.core.tree), platform.machine.name, *compiler)
    home = cache_dir() / "workspaces" / f"{request.core.name}-{identity}"
    bazel_home = without_spaces(home)
    # Without Bzlmod the workspace does not load, and with it nothing is downloaded either.
    users_flags = [flag for flag in request.tools.bazel_flags if flag != "--noenable_bzlmod"]
    return Invoker(
        bazel,
        bazel_home / "workspace",
        home / "logs",
        startup=(
            f"--output_user_root={cache_dir() / 'bazel-root'}",
            f"--output_base={bazel_home / 'output'}",
            f"--max_idle_secs={_IDLE_SECONDS}",
        ),
        flags=(
            *scaffold.flags(bazel_home / "workspace", bazel.version, platform.machine),
            *_FLAGS,
            f"--disk_cache={cache_dir() / 'bazel-cache'}",
            *(_in_folder(flag, request.product.users_folder) for flag in users_flags),
        ),
        on_line=job.listener.on_detail,
        on_steps=job.listener.on_steps,
        own_server=True,
    )


def _in_folder(flag: str, folder: Path) -> str:
    """A status command asks about the user's checkout, so it has to start there."""
    if not flag.startswith(STATUS_FLAG) or flag == STATUS_FLAG:
        return flag
    return f"{STATUS_FLAG}cd {shlex.quote(os.fspath(folder))} && {flag.removeprefix(STATUS_FLAG)}"


def _untrimmed(unit: Unit) -> Iterator[Unit]:
    for source in unit.sources:
        yield replace(unit, source=source, types=None, casts=None, merged=(), plain=True)
