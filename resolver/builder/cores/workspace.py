"""The `workspace` core: the user's own TensorFlow workspace, with their Bazel and configuration."""

import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from resolver.bazel import labels, syntax
from resolver.bazel.executable import Bazel, find_bazel
from resolver.bazel.invocation import STATUS_FLAG, Invoker
from resolver.bazel.rcfile import build_options
from resolver.builder.compile.units import Select, registering_units
from resolver.builder.products.client import Client
from resolver.builder.products.client.project import Project, string_value
from resolver.builder.products.client.status import status_script
from resolver.builder.request import Core, Job, Workspace
from resolver.builder.results import LinkedLibrary
from resolver.builder.toolchain.compilers import Compiler, system_compiler
from resolver.builder.tools import Tools
from resolver.buildfile import FileChange
from resolver.errors import BuildError, InputError
from resolver.host.cache import cache_dir, digest
from resolver.host.downloads import Artifact
from resolver.host.files import read_bytes
from resolver.host.folders import synchronize
from resolver.host.resources import native_files
from resolver.host.templates import render
from resolver.index.tree.bazel_range import bazel_range
from resolver.index.tree.sources import Sources, series, version_of
from resolver.plan import Plan

_HEADER = "ops_to_register.h"
_INCLUDERS = (
    "tensorflow/core/framework/registration/registration.h",
    "tensorflow/core/framework/selective_registration.h",
)
_PROBE = "resolver_probe"
_PROBE_DEPS = tuple(
    f"//tensorflow/core:{name}"
    for name in ("core_cpu", "direct_session", "framework", "lib", "protos_all_cc")
)
_LARGEST_FILE = 16 << 20
_NO_SUCH_TARGET = re.compile(r"no such target '[^/']*//tensorflow[/:]")
_FORK_HINT = (
    "The BUILD file may be written for a fork of TensorFlow. Build in that fork, or run "
    "`resolver patch`, which names the labels that this checkout lacks."
)


class WrongBazelError(BuildError):
    """The user's Bazel is not one that their TensorFlow can be built with."""


class WorkspaceCore(Core):
    name = "workspace"

    def __init__(self, plan: Plan, client: Client, tree: Path | None) -> None:
        build = client.project.build
        if tree is None:
            raise InputError(
                f"{build}: the workspace runtime needs TensorFlow's source, and none is near",
                "Give --tf the checkout, or leave --runtime out, and resolver fetches a core.",
            )
        version, indexed = version_of(tree), plan.index.release.version
        if plan.index.tree != tree.resolve() and series(version) != series(indexed):
            raise InputError(
                f"{tree}: this is TensorFlow {version}, but the index describes {indexed}",
                f"Give `--tf {tree}` instead, so that the index is made from it.",
            )
        if not client.project.has_workspace:
            raise InputError(
                f"{build}: not inside a Bazel workspace",
                f"Link {build.parent.name} into TensorFlow's checkout, as DeepSpeech documents, "
                "or leave --runtime out.",
            )
        self.tree, self._client, self._project = tree, client, client.project

    def require_own_tools(self, tools: Tools) -> None:
        workspace_bazel(self._project, self.tree, tools)
        # A configured checkout, or a flag, may name a toolchain of its own.
        is_configured = (self._project.root / ".tf_configure.bazelrc").exists()
        if not tools.settings.bazel_flags and not is_configured:
            system_compiler()

    def downloads(self, tools: Tools) -> Iterable[Artifact]:
        return ()

    def compiler(self, tools: Tools) -> Compiler:
        """Bazel chooses the library's compiler. This one is only for verification."""
        return tools.host_compiler

    def workspace(self, job: Job) -> Workspace:
        tools = job.tools
        bazel = tools.bazel_or_name(lambda: workspace_bazel(self._project, self.tree, tools))
        return _UsersWorkspace(job, self._client, bazel)


def workspace_bazel(project: Project, tree: Path, tools: Tools) -> Bazel:
    """The user's Bazel, if it is one that their TensorFlow can be built with."""
    demand = bazel_range(tree)
    hint = (
        f"Install {demand or 'Bazel'}, and put it on PATH or name it with --bazel. "
        "`--runtime static` needs none of yours."
    )
    try:
        bazel = find_bazel(tools.settings.bazel, project.root)
    except BuildError as error:
        raise BuildError(str(error), hint) from error
    if demand and not demand.admits(bazel.version):
        found = ".".join(map(str, bazel.version))
        raise WrongBazelError(f"{tree} demands {demand}, and {bazel.executable} is {found}", hint)
    return bazel


class _UsersWorkspace(Workspace):
    """Each registering file gets its own selection as flags, and the header never changes.

    A new model therefore recompiles only the files whose selection it changes.
    """

    def __init__(self, job: Job, client: Client, bazel: Bazel) -> None:
        request, project, listener = job.request, client.project, job.listener
        self._plan, self._project, self._checks = job.plan, project, request.checks
        self._sources = Sources(request.core.tree)
        self._selective = request.select in (Select.TYPES, Select.KERNELS)
        self._target, self._registering = client.targets[0], client.patch.registering
        self.edits = [*self._header_edits(), *client.patch.files]
        logs = cache_dir() / "workspaces" / f"own-{digest(str(project.root.resolve()))}" / "logs"
        flags = tuple(request.tools.bazel_flags)
        callbacks = (listener.on_detail, listener.on_steps)
        self.invoker = Invoker(bazel, project.root, logs, (), flags, *callbacks)

    def command(self) -> list[str]:
        return self.invoker.build_command([self._target], self._flags())

    def _header_edits(self) -> list[FileChange]:
        """The header, and the BUILD file that must declare it, where they are not right yet."""
        if not self._selective:
            return []
        tree = self._sources.tree
        includer = next((x for x in _INCLUDERS if f'"{_HEADER}"' in self._sources.text(x)), None)
        if includer is None:
            raise InputError(
                f"{tree}: none of its headers includes {_HEADER}",
                "Build it without selective registration, with --select targets.",
            )
        header = (tree / includer).with_name(_HEADER)
        text = native_files("workspace")[_HEADER].encode()
        present = read_bytes(header, _LARGEST_FILE) if header.exists() else b""
        if present and not present.startswith(b"// Generated by resolver. The same for every"):
            raise InputError(
                f"{header}: this is not the header that `resolver rebuild` writes",
                "Move it away, and it will not be lost.",
            )
        edits = [FileChange(header, present, text)]
        builds = (folder / name for folder in header.parents for name in labels.BUILD_NAMES)
        if (build := next(filter(Path.is_file, builds), None)) and tree in build.parents:
            before = read_bytes(build, _LARGEST_FILE)
            after = _declared(before, (tree / includer).relative_to(build.parent))
            edits.append(FileChange(build, before, after))
        return [edit for edit in edits if edit.before != edit.after]

    def run_bazel(self) -> None:
        if not self.invoker.build([self._target], self._flags()):
            lacks_target = _NO_SUCH_TARGET.search(self.invoker.output)
            raise self.invoker.failure(hint=_FORK_HINT if lacks_target else "")

    def build(self) -> LinkedLibrary:
        self.run_bazel()
        library = self.invoker.built(self._target)
        link_map = None
        if self._checks.link_map or self._checks.report:
            link_map = self.invoker.link_map(self._target, self._flags())
        probes = tuple(filter(None, [self._probe()]))
        return LinkedLibrary(
            library, probes, provisions=self._plan.provisions, link_map=link_map, may_be_old=True
        )

    def _probe(self) -> Path | None:
        """A second library of the same objects, through which any client's models can be run."""
        folder = self._project.root / _PROBE
        if folder.exists() and not (folder / "probe.cc").exists():
            return None
        own = self._project.root.resolve() == self._sources.tree.resolve()
        build = render(
            "kernels/probe.BUILD.j2",
            repository="" if own else "@" + labels.TENSORFLOW_REPOSITORY,
            # The plan's own labels would be other objects, if the client links a slim copy of a
            # target, or a fork's.
            deps=dict.fromkeys([*_PROBE_DEPS, *self._registering]),
        )
        label, probe = f"//{_PROBE}:probe.so", native_files("kernels")["probe.cc"]
        try:
            with suppress(OSError):
                synchronize(folder, {"BUILD": build, "probe.cc": probe})
                if self.invoker.build([label], self._flags()):
                    return self.invoker.built(label)
            return None
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _flags(self) -> list[str]:
        root = self._project.root
        configs = ["monolithic", *(["cuda"] if self._plan.needs.device == "GPU" else [])]
        flags = ["--compilation_mode=opt"]
        flags += [f"--config={name}" for name in configs if name in build_options(root)]
        if script := status_script(self._project):
            flags.append(f"{STATUS_FLAG}bash {shlex.quote(str(script))}")
        return [*flags, *self._selection()] if self._selective else flags

    def _selection(self) -> Iterator[str]:
        index = self._plan.index
        package = "//" + self._project.package
        named = filter(None, map(string_value, syntax.walk(self._project.text)))
        deps = [*self._plan.labels, *(labels.absolute(text, package) for text in named)]
        folders = defaultdict(set)
        for target in index.closure(deps, any_configuration=True):
            for source in filter(index.registers, (*target.srcs, *target.other_srcs)):
                folder, _, name = source.rpartition("/")
                folders[folder].add(re.escape(name))
        for folder, names in sorted(folders.items()):
            files = f"{re.escape(folder)}/({'|'.join(sorted(names))})$"
            yield f"--per_file_copt={files}@-DSELECTIVE_REGISTRATION"
        asks_inline = "_no_register" in self._sources.text("tensorflow/core/framework/op_kernel.h")
        for unit in registering_units(index, self._plan.provisions, Select.KERNELS):
            ops = as_token(unit.ops or ())
            defines = f"-DRESOLVER_OPS={ops},-DRESOLVER_KERNELS={as_token(unit.kernels)}"
            if asks_inline and unit.kernels:
                # Until 2.3, an inline function of this namespace asks about a kernel's op. The
                # linker keeps one copy of it, so each list of ops needs a namespace of its own.
                defines += f",-Dregister_kernel=register_kernel_{digest(ops)}"
            yield f"--per_file_copt={re.escape(unit.source)}$@{defines}"


def as_token(names: Iterable[str]) -> str:
    """Names in the form that the header searches, which needs no quotes on its way to nvcc."""
    words = {re.sub(rb"\W", b"_", b"".join(name.encode().split())).decode() for name in names}
    return "0." + "".join(f"{word}." for word in sorted(words))


def _declared(build: bytes, includer: Path) -> bytes:
    """A BUILD file that lists the header wherever it lists the file that includes it."""
    name = f'"{includer.with_name(_HEADER)}"'.encode()
    if name in build:
        return build
    entry = re.escape(f'"{includer}"'.encode())
    build = re.sub(rb"(?m)^([ \t]*)" + entry + rb",(\r?\n)", rb"\1" + name + rb",\2\g<0>", build)
    return re.sub(rb"(?<=\[)" + entry, name + rb", \g<0>", build)
