"""libtensorflow.so.2 with TensorFlow's C API, and the folder that it is shipped in."""

import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from resolver.bazel.labels import Label
from resolver.builder import manifest, models, ownership
from resolver.builder.compile import core_package, kernels_package
from resolver.builder.compile.product_package import ProductPackage
from resolver.builder.delivery import Content, Link, require_writable
from resolver.builder.gaps import require_no_gaps
from resolver.builder.options import Checks, Listener, PlatformSettings
from resolver.builder.request import Core, Job, Product
from resolver.builder.results import BuildResult
from resolver.builder.signatures import read_signatures
from resolver.builder.tf_2_14 import c_api, tuning
from resolver.builder.tools import Tools
from resolver.builder.verify.interfaces import CInterface
from resolver.host.files import require_not_input
from resolver.host.resources import native_files
from resolver.host.templates import render
from resolver.index.tree.sources import Sources
from resolver.model.location import files_of
from resolver.plan import Plan

_PACKAGE = "resolver_library"
_LIBRARIES = (c_api.LIBRARY, c_api.FRAMEWORK)
_PKG_CONFIG = "lib/pkgconfig/tensorflow.pc"


class CApi(Product):
    targets = tuple(Label(f"//{_PACKAGE}:{name}") for name in _LIBRARIES)
    interface = CInterface

    def __init__(self, out: Path, eager: bool, optimize: bool, platform: PlatformSettings) -> None:
        self.users_folder, self.has_eager_api = Path.cwd(), eager
        self._out, self._optimize = out, optimize
        values = {"--platform": platform.platform, "--march": platform.march}
        switches = {
            "--eager": eager,
            "--shared-libstdc++": platform.shared_libstdcxx,
            "--optimize": optimize,
        }
        words = [f"{flag} {shlex.quote(value)}" for flag, value in values.items() if value]
        words += [flag for flag, is_on in switches.items() if is_on]
        # The library suggests this command when it is given a model that it was not built for.
        self._command = " ".join(["resolver build MODEL...", *words, "--out DIR"])

    def destination(self, core: Core) -> Path:
        return self._out / "lib" / c_api.LIBRARY

    def check_destination(self, core: Core) -> None:
        require_writable(self._out / ownership.MANIFEST)
        require_writable(self.destination(core))
        links = [name.removesuffix(".2") for name in _LIBRARIES]
        names = [ownership.MANIFEST, _PKG_CONFIG, *(f"lib/{n}" for n in (*_LIBRARIES, *links))]
        ownership.require_replaceable(self._out, dict.fromkeys(names))

    def prepare_models(
        self, plan: Plan, tools: Tools, checks: Checks, listener: Listener
    ) -> models.PreparedModels:
        if self._optimize:
            prepared = models.optimize(plan, tools.python, checks, listener)
            require_no_gaps(prepared.plan.gaps)
        else:
            prepared = models.convert(plan, tools.python)
        for name in prepared.files():
            require_not_input(self._out / name, files_of(model.path for model in plan.needs.models))
        ownership.require_replaceable(self._out, prepared.files())
        signatures = read_signatures(prepared.plan.needs.models, tools.python)
        return replace(prepared, signatures=signatures)

    def package(self, job: Job) -> ProductPackage:
        return _CApiPackage(job, self.has_eager_api, self._command)

    def deliver(self, job: Job, result: BuildResult) -> BuildResult:
        out, linked, tree = self._out, result.linked, job.request.core.tree
        files: dict[str, Content] = {
            _PKG_CONFIG: render("c_api/tensorflow.pc.j2", version=job.plan.index.release.version),
            **{f"include/{name}": tree / name for name in c_api.public_headers(Sources(tree))},
            **{f"licenses/{name}": licence for name, licence in linked.licences.items()},
            **job.models.files(),
        }
        for name, path in zip(_LIBRARIES, (linked.library, *linked.others), strict=True):
            files |= {f"lib/{name}": path, f"lib/{name.removesuffix('.2')}": Link(name)}
        flags = {"eager": self.has_eager_api, "optimize": self._optimize}
        files[ownership.MANIFEST] = manifest.manifest(job, result, flags, files)
        ownership.replace_build(out, files, job.request.plan.needs.models)
        return replace(
            _with_delivered_models(result, job.models, out),
            library=self.destination(job.request.core),
        )


class _CApiPackage(ProductPackage):
    def __init__(self, job: Job, eager: bool, command: str) -> None:
        self._job, self._eager, self._command = job, eager, command
        self.units = c_api.units(eager)
        self.labels = c_api.labels(eager)

    def files(self, deps_of: Callable[[str], Iterable[str]]) -> Mapping[str, str | Path]:
        core = self._job.request.core
        sources, compiler = Sources(core.tree), self._job.compiler
        own = native_files("c_api")
        # The core's own list hides TensorFlow's functions, which is right only for a client.
        exports = {f"{core_package.PACKAGE}/exports.lds": own.pop("exports.lds")}
        if not self._eager:
            del own["eager.cc"]
        own["build_command.h"] = render("c_api/build_command.h.j2", command=self._command)
        own["left_out.cc"] = render(
            "c_api/left_out.cc.j2",
            headers=c_api.ENTRY_HEADERS,
            functions=c_api.functions(sources),
            eager=self._eager,
        )
        build = render(
            "c_api/BUILD.j2",
            library=c_api.LIBRARY,
            framework=c_api.FRAMEWORK,
            sources=list(own),
            copts=(*tuning.copts(compiler), *tuning.small(compiler)),
            everything=kernels_package.EVERYTHING,
        )
        headers = {f"include/{name}": core.tree / name for name in c_api.all_headers(sources)}
        files: dict[str, str | Path] = {**own, **headers, "BUILD": build}
        return exports | {f"{_PACKAGE}/{name}": content for name, content in files.items()}


def _with_delivered_models(
    result: BuildResult, prepared: models.PreparedModels, out: Path
) -> BuildResult:
    """The result, naming each copy of a model by its path in `--out`."""
    delivered = {str(copy.path): out / copy.place for copy in prepared.optimized}
    delivered |= {copy.original.path: out / copy.place for copy in prepared.converted}
    renamed = (replace(v, model=str(delivered.get(v.model, v.model))) for v in result.verified)
    verification = result.verification and replace(result.verification, models=tuple(renamed))
    return replace(result, verification=verification, models=tuple(delivered.values()))
