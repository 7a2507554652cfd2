"""Building in a workspace that resolver generates, on top of a `Runtime`."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from resolver import dtypes
from resolver.bazel import offline
from resolver.bazel.invocation import Invoker
from resolver.cache import cache_dir, digest, without_spaces
from resolver.model import Need
from resolver.plan import Origin, Provision
from resolver.rebuild.compile import kernels_package as layout
from resolver.rebuild.compile.definers import Helpers
from resolver.rebuild.compile.symbols import undefined_symbols
from resolver.rebuild.compile.units import Unit, registering_units
from resolver.rebuild.products.client.substitutes import StandIns
from resolver.rebuild.records import Built, Job
from resolver.rebuild.runtimes.linked_core import PACKAGE, Runtime
from resolver.rebuild.runtimes.wheel import SESSION
from resolver.system.files import write_atomically
from resolver.system.folders import synchronize
from resolver.tensorflow_tree.sources import Sources
from resolver.version import __version__

BAZEL_VERSION = "6.5.0"
"""What Bazelisk is told to run."""

_IDLE_SECONDS = 900
_FLAGS = (
    *offline.FLAGS,
    "--compilation_mode=opt",
    "--force_pic",
    "--define=resolver=generated",
    # A sandbox would be filled with thousands of headers for each file.
    "--spawn_strategy=remote,local",
    "--nobuild_runfile_links",
    "--incompatible_strict_action_env",
    "--experimental_convenience_symlinks=ignore",
)
_FAILED_UNIT = re.compile(r"^ERROR: .*/resolver_kernels/BUILD.* Compiling (\S+) failed", re.M)
_UNKNOWN = re.compile(r"no such (?:target|package) '([^']+)'")
_ALL_ERRORS = "--error-limit=0"
_STATUS_FLAG = "--workspace_status_command="


class GeneratedWorkspace:
    """One workspace serves every model and client of a runtime, so that they share its objects."""

    def __init__(self, job: Job, runtime: Runtime) -> None:
        plan, project, tree, options = job.plan, job.project, job.tree, job.options
        self.provisions = [
            provision
            for provision in plan.provisions
            if runtime.grappler or provision.origin is not Origin.GRAPPLER
        ]
        self._plan, self._runtime, self._options = plan, runtime, options
        self._target = project.library_label(options.target)
        self._sources = Sources(tree, runtime.include_dirs)
        self._standins = StandIns(project, plan.index, tree)
        self._closure = cache(lambda label: {t.label for t in plan.index.closure([label])})
        identity = digest(str(tree), *map(str, runtime.include_dirs))
        self._home = cache_dir() / "workspaces" / f"{runtime.name}-{identity}"
        bazels = without_spaces(self._home)
        self.invoker = Invoker(
            job.bazel,
            bazels / "workspace",
            self._home / "logs",
            startup=(
                f"--output_user_root={cache_dir() / 'bazel-root'}",
                f"--output_base={bazels / 'output'}",
                f"--max_idle_secs={_IDLE_SECONDS}",
            ),
            flags=(
                *_FLAGS,
                f"--disk_cache={cache_dir() / 'bazel-cache'}",
                *runtime.flags,
                *(_in_folder(flag, project.root) for flag in options.bazel_flags),
            ),
            on_progress=job.on_progress,
            own_server=True,
        )

    def command(self) -> list[str]:
        return self.invoker.build_command([self._target, layout.PROBE])

    def build(self, rank: int | None) -> Built:
        units = self.run(rank)
        library, probe = map(self.invoker.built, (self._target, layout.PROBE))
        mapped = self._options.link_map or self._options.report
        link_map = self.invoker.link_map(self._target) if mapped else None
        return Built(library, probe, self._runtime.companions, tuple(units), link_map)

    def run(self, rank: int | None = None) -> list[Unit]:
        """Build, and answer each failure that more files or fewer tricks can cure."""
        first = self._first_units()
        memo = self._home / "units" / digest(__version__, *map(_fields, first), self._request())
        recalled, linkopts = _recall(memo)
        usable = all(self._sources.text(unit.source) for unit in recalled)
        units = {unit.source: unit for unit in recalled if usable} or {u.source: u for u in first}
        helpers = cache(self._helpers)
        while True:
            self._write(units, rank, linkopts)
            if self.invoker.build([self._target, layout.PROBE]):
                break
            output = self.invoker.output
            failed = [units[s] for s in _FAILED_UNIT.findall(output) if not units[s].plain]
            symbols = undefined_symbols(output)
            # lld stops at twenty symbols, and other linkers refuse the flag that prevents it.
            linkopts = [f"-Wl,{_ALL_ERRORS}"] if _ALL_ERRORS[1:] in output else linkopts
            if failed and "Killed signal" not in output:
                for unit in failed:
                    self.invoker.on_progress(f"Compiling {unit.source} again, untrimmed")
                    units |= {other.source: other for other in _untrimmed(unit)}
            elif symbols:
                before = dict(units)
                hopeless = helpers().supply(units, symbols)
                if units == before:
                    raise self.invoker.failure(
                        f"nothing defines {hopeless[0].text}",
                        f"If it belongs to a library that the {self._runtime.name} runtime lacks, "
                        "link that with `-- --linkopt=-lNAME`, or use --runtime workspace.",
                    )
            elif not sum(map(self._standins.add, _UNKNOWN.findall(output))):
                raise self.invoker.failure()
        write_atomically(memo, json.dumps([[*map(_fields, units.values())], linkopts]).encode())
        return list(units.values())

    def _first_units(self) -> list[Unit]:
        runtime, index = self._runtime, self._plan.index
        definitions = [
            Provision(Need(op_def.name), op_def, None, "CPU", "", "")
            for op_def in filter(None, map(index.op, sorted(runtime.ops)))
        ]
        units = {source: Unit(source, SESSION) for source in runtime.sources}
        for unit in registering_units(index, self.provisions + definitions, self._options.select):
            units[unit.source] = unit
        return [unit for unit in units.values() if unit.source not in runtime.provided]

    def _request(self) -> tuple[object, ...]:
        """What, besides the first units, decides which helpers are found."""
        needs = sorted({(p.need.op, dtypes.describe(p.need.types)) for p in self.provisions})
        return needs, self._options.select.value, list(self._options.bazel_flags)

    def _helpers(self) -> Helpers:
        owners = {unit.target for unit in self._first_units()}
        closure = self._plan.index.closure([*owners, *self._standins.labels, SESSION])
        candidates = {
            source: target.label
            for target in closure
            for source in target.srcs
            if source not in self._runtime.provided
        }
        return Helpers(self._sources, candidates, self.provisions, self._options.select)

    def _write(self, units: dict[str, Unit], rank: int | None, linkopts: list[str]) -> None:
        def deps_of(label: str) -> list[str]:
            linked = self._closure(label)
            own = [unit for unit in units.values() if not unit.helper and unit.target in linked]
            return [*sorted(map(layout.label_of, own)), layout.BASE]

        files = {
            ".bazeliskrc": f"USE_BAZEL_VERSION={BAZEL_VERSION}\n",
            **self._standins.files(deps_of),
            **layout.kernels_package(units.values(), self._runtime, self._sources, rank, linkopts),
            **{f"{PACKAGE}/{name}": content for name, content in self._runtime.files.items()},
        }
        synchronize(self.invoker.folder, files)


def _in_folder(flag: str, folder: Path) -> str:
    """A status command asks about the user's checkout, so it has to start there."""
    if not flag.startswith(_STATUS_FLAG) or flag == _STATUS_FLAG:
        return flag
    return f"{_STATUS_FLAG}cd {shlex.quote(os.fspath(folder))} && {flag[len(_STATUS_FLAG) :]}"


def _untrimmed(unit: Unit) -> Iterator[Unit]:
    for source in (unit.source, *unit.merged):
        yield replace(unit, source=source, types=None, casts=None, merged=(), plain=True)


def _fields(unit: Unit) -> dict[str, object]:
    return {k: sorted(v) if isinstance(v, frozenset) else v for k, v in vars(unit).items()}


def _recall(memo: Path) -> tuple[list[Unit], list[str]]:
    """The units with which the same request last linked, which saves finding them again."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        units = []
        rows, linkopts = json.loads(memo.read_bytes())
        for row in rows:
            row["casts"] = row["casts"] and map(tuple, row["casts"])
            for name in ("ops", "kernels", "types", "casts"):
                row[name] = None if row[name] is None else frozenset(row[name])
            units.append(Unit(**row | {"merged": tuple(row["merged"])}))
        return units, linkopts
    return [], []
