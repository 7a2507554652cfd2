"""Building in a workspace that resolver generates: a `Product`, linked to a `Runtime`."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from resolver import dtypes
from resolver.bazel import scaffold
from resolver.bazel.invocation import Invoker
from resolver.bazel.labels import Label
from resolver.cache import cache_dir, digest, without_spaces
from resolver.errors import BuildError
from resolver.model import Need
from resolver.plan import Origin, Provision
from resolver.plan.loading import has_unplaced_nodes
from resolver.provision.supplies import BAZEL_VERSION
from resolver.rebuild.compile import kernels_package, remembered
from resolver.rebuild.compile.definers import Definers
from resolver.rebuild.compile.symbols import Symbol, undefined_symbols, unresolved_symbols
from resolver.rebuild.compile.units import Unit, registering_units
from resolver.rebuild.products.client.status import FLAG as _STATUS_FLAG
from resolver.rebuild.products.product import Product
from resolver.rebuild.runtimes.builder import Built, Job
from resolver.rebuild.runtimes.linked_core import PACKAGE, Extra, Runtime
from resolver.rebuild.runtimes.wheel import SESSION
from resolver.system.folders import synchronize
from resolver.tensorflow_tree.sources import Sources
from resolver.toolchain.compilers import Compiler
from resolver.toolchain.platforms import Platform
from resolver.version import __version__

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
_TRIAL = ("--output_groups=trial",)
_FAILED_UNIT = re.compile(r"^ERROR: .*/resolver_kernels/BUILD.* Compiling (\S+) failed", re.M)
_REJECTED_CODE = re.compile(r":\d+:\d+: error: ")
_UNKNOWN = re.compile(r"no such (?:target|package) '([^']+)'|No repository visible as '(@[\w.-]+)'")


def invoker_for(job: Job, runtime: str, platform: Platform, users_folder: Path) -> Invoker:
    """One workspace serves every model and product of a runtime, so that they share its objects."""
    options = job.options
    # Each compiler has a workspace, so that changing between them keeps Bazel's analysis.
    identity = digest(
        str(job.tree),
        platform.name,
        options.cc,
        options.names_a_platform and not options.shared_libstdcxx,
    )
    home = cache_dir() / "workspaces" / f"{runtime}-{identity}"
    bazels = without_spaces(home)
    return Invoker(
        job.bazel,
        bazels / "workspace",
        home / "logs",
        startup=(
            f"--output_user_root={cache_dir() / 'bazel-root'}",
            f"--output_base={bazels / 'output'}",
            f"--max_idle_secs={_IDLE_SECONDS}",
        ),
        flags=(
            *scaffold.flags(bazels / "workspace", job.bazel.version, platform),
            *_FLAGS,
            f"--disk_cache={cache_dir() / 'bazel-cache'}",
            # Without Bzlmod the workspace does not load, and with it nothing is downloaded either.
            *(
                _in_folder(flag, users_folder)
                for flag in job.options.bazel_flags
                if flag != "--noenable_bzlmod"
            ),
        ),
        on_progress=job.on_progress,
        own_server=True,
    )


class GeneratedWorkspace:
    def __init__(
        self,
        job: Job,
        runtime: Runtime,
        product: Product,
        compilers: tuple[Compiler, Compiler],
        invoker: Invoker,
    ) -> None:
        """`compilers` are the library's, and that of the tools that the build runs."""
        plan = job.plan
        self.provisions = [
            provision
            for provision in plan.provisions
            if runtime.grappler or provision.origin is not Origin.GRAPPLER
        ]
        self.invoker = invoker
        self._plan, self._options = plan, job.options
        self._runtime, self._product, self._compilers = runtime, product, compilers
        self._sources = Sources(job.tree, runtime.include_dirs)
        self._closure = cache(lambda label: {t.label for t in plan.index.closure([label])})
        self._targets = [product.target, *product.other_targets]

    def command(self) -> list[str]:
        return self.invoker.build_command(self._targets, self._runtime.flags)

    def build(self) -> Built:
        units = self.run()
        paths = {target: self.invoker.built(target) for target in self._targets}
        mapped = self._options.link_map or self._options.report
        link_map = self.invoker.link_map(self._product.target, self._flags) if mapped else None
        extras = self._runtime.extras([s for unit in units for s in (unit.source, *unit.merged)])
        licences = [self._runtime.licences, self._compilers[0].licences]
        licences += [extra.licences for extra in extras]
        return Built(
            library=paths.pop(self._product.target),
            probe=paths.pop(Label(kernels_package.PROBE), None),
            companions=self._runtime.companions,
            units=tuple(units),
            link_map=link_map,
            batches={
                **self._runtime.batches,
                **{u.object_name: (u.source, *u.merged) for u in units if u.merged},
            },
            others=tuple(paths.values()),
            licences={name: path for each in licences for name, path in each.items()},
        )

    def run(self) -> list[Unit]:
        """Build, and answer each failure that more files or fewer tricks can cure.

        Until the files are known that the kernels need, only trial links are made. They succeed
        with symbols undefined, and their symbol tables tell what to add.
        """
        first = self._first_units()
        memo = self.invoker.logs.with_name("units") / digest(
            __version__, remembered.fingerprint(first), self._request()
        )
        recalled = remembered.recall(memo, self._sources)
        units = {unit.source: unit for unit in recalled or first}
        is_trial = not recalled and "--nobuild" not in self._options.bazel_flags
        while True:
            self._write(units)
            flags = (*self._flags, *(_TRIAL if is_trial else ()))
            if not self.invoker.build(self._targets, flags):
                self._cure(units)
            elif is_trial:
                companions = self._runtime.companions.values()
                trials = map(self.invoker.built, self._targets)
                symbols = [s for trial in trials for s in unresolved_symbols(trial, companions)]
                is_trial = self._supply(units, list(dict.fromkeys(symbols)))
            else:
                break
        if "--nobuild" not in self._options.bazel_flags:
            remembered.remember(memo, units.values())
        return list(units.values())

    @cached_property
    def _flags(self) -> Sequence[str]:
        return (*self._runtime.flags, *self._product.bazel_flags(self.invoker.logs))

    @cached_property
    def _for_product(self) -> Sequence[Extra]:
        return self._runtime.extras(self._product.included())

    def _cure(self, units: dict[str, Unit]) -> None:
        """Change `units` or the product so that another try may succeed, or else give up."""
        output = self.invoker.output
        failed = [units[s] for s in _FAILED_UNIT.findall(output) if not units[s].plain]
        # A compiler that was killed says nothing about the code, and must not be remembered.
        if failed and _REJECTED_CODE.search(output) and not self.invoker.was_killed:
            for unit in failed:
                self.invoker.on_progress(f"Compiling {unit.source} again, untrimmed")
                units |= {other.source: other for other in _untrimmed(unit)}
        elif symbols := undefined_symbols(output):
            if not self._supply(units, symbols):
                raise self._undefined(symbols[0])
        elif not sum(self._product.add("".join(found)) for found in _UNKNOWN.findall(output)):
            raise self.invoker.failure(*self._product.diagnose(output))

    def _supply(self, units: dict[str, Unit], symbols: Sequence[Symbol]) -> bool:
        before = dict(units)
        if symbols:
            self._definers.supply(units, symbols)
        return units != before

    def _undefined(self, symbol: Symbol) -> BuildError:
        return self.invoker.failure(
            f"nothing defines {symbol.text}",
            f"If it belongs to a library that the {self._runtime.name} runtime lacks, link that "
            "with `-- --linkopt=-lNAME`, or use `resolver rebuild --runtime workspace`.",
        )

    def _first_units(self) -> list[Unit]:
        runtime, index = self._runtime, self._plan.index
        definitions = [
            Provision(Need(op_def.name), op_def, None, "CPU", "", "")
            for op_def in filter(None, map(index.op, sorted(runtime.ops)))
        ]
        units = {source: Unit(source, SESSION) for source in runtime.sources}
        for family in runtime.families:
            if wanted := [source for source in family if units.pop(source, None)]:
                others = tuple(source for source in family if source != wanted[0])
                units[wanted[0]] = Unit(wanted[0], SESSION, merged=others)
        units |= {unit.source: unit for unit in self._product.units()}
        for unit in registering_units(index, self.provisions + definitions, self._options.select):
            units[unit.source] = unit
        return [unit for unit in units.values() if unit.source not in runtime.provided]

    def _request(self) -> tuple[object, ...]:
        """What, besides the first units, decides which other files are found."""
        needs = sorted({(p.need.op, dtypes.describe(p.need.types)) for p in self.provisions})
        flags = list(self._options.bazel_flags)
        return needs, self._options.select.value, flags, self._runtime.families

    @cached_property
    def _definers(self) -> Definers:
        runtime = self._runtime
        owners = {unit.target for unit in self._first_units()}
        closure = self._plan.index.closure([*owners, *self._product.labels, SESSION])
        candidates = {source: SESSION for family in runtime.families for source in family} | {
            source: target.label
            for target in closure
            for source in target.srcs
            if source not in runtime.provided
        }
        select = self._options.select
        return Definers(self._sources, candidates, self.provisions, select, runtime.families)

    def _write(self, units: dict[str, Unit]) -> None:
        registering = [unit for unit in units.values() if not unit.helper]

        def deps_of(label: str) -> list[str]:
            own = [unit for unit in registering if unit.target in self._closure(label)]
            return [*sorted(map(kernels_package.label_of, own)), kernels_package.BASE]

        # The labels of a fork, or of another release, do not lead to all of this core's files.
        labels = self._product.labels if self._product.has_the_cores_labels else ()
        claimed = set().union(*map(self._closure, labels))
        unclaimed = [unit for unit in registering if unit.target not in claimed]
        files = {
            ".bazeliskrc": f"USE_BAZEL_VERSION={BAZEL_VERSION}\n",
            **{f"{PACKAGE}/{name}": content for name, content in self._runtime.files.items()},
            **kernels_package.kernels_package(
                units.values(),
                self._runtime,
                self._sources,
                unclaimed,
                self._for_product,
                has_unplaced_nodes(self._plan.needs),
            ),
            **self._product.files(deps_of),
        }
        flags = self._options.bazel_flags
        everything = scaffold.completed(files, *self._compilers, self._product.standard, flags)
        synchronize(self.invoker.folder, everything)


def _in_folder(flag: str, folder: Path) -> str:
    """A status command asks about the user's checkout, so it has to start there."""
    if not flag.startswith(_STATUS_FLAG) or flag == _STATUS_FLAG:
        return flag
    return f"{_STATUS_FLAG}cd {shlex.quote(os.fspath(folder))} && {flag[len(_STATUS_FLAG) :]}"


def _untrimmed(unit: Unit) -> Iterator[Unit]:
    for source in (unit.source, *unit.merged):
        yield replace(unit, source=source, types=None, casts=None, merged=(), plain=True)
