"""TensorFlow's C API as a shared library, an archive or a wheel, and the folder that gets them."""

import shlex
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from resolver.bazel.labels import Label
from resolver.builder import manifest, models, ownership
from resolver.builder.compile import core_package, kernels_package
from resolver.builder.compile.product_package import ProductPackage
from resolver.builder.delivery import Content, Link, require_writable
from resolver.builder.forms import archive, build_systems, wheel
from resolver.builder.forms.verification import FormVerifier
from resolver.builder.gaps import require_no_gaps
from resolver.builder.options import Checks, Form, Listener, Options
from resolver.builder.request import Core, Job, Product
from resolver.builder.results import BuildResult, Package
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
from resolver.reference.recording import Reference

_PACKAGE = "resolver_library"
_LIBRARIES = (c_api.LIBRARY, c_api.FRAMEWORK)


class CApi(Product):
    targets = tuple(Label(f"//{_PACKAGE}:{name}") for name in _LIBRARIES)
    interface = CInterface

    def __init__(self, out: Path, forms: Collection[Form], options: Options) -> None:
        self.users_folder, self.has_eager_api = Path.cwd(), options.eager
        self._out, self._options = out, options
        self._forms = [form for form in Form if form in forms]
        self._is_for_c = self._forms != [Form.WHEEL]
        self._wheel = (
            wheel.distribution(options.name, options.package_version)
            if Form.WHEEL in forms
            else None
        )

    def destination(self, core: Core) -> Path:
        return self._out / "lib" / c_api.LIBRARY

    def check_destination(self, core: Core) -> None:
        names = [ownership.MANIFEST, *self._main_files()]
        names += build_systems.files(self._forms, "", ()) if self._is_for_c else ()
        for name in names:
            require_writable(self._out / name)
        ownership.require_replaceable(self._out, dict.fromkeys(names))

    def prepare_models(
        self, plan: Plan, tools: Tools, checks: Checks, listener: Listener
    ) -> models.PreparedModels:
        settings, quantize = self._options.models, self._options.quantize
        if self._options.optimize:
            prepared = models.optimize(plan, settings, tools.python, checks, listener, quantize)
            require_no_gaps(prepared.plan.gaps)
        else:
            prepared = models.convert(plan, tools.python, settings)
        for name in prepared.files():
            require_not_input(self._out / name, files_of(model.path for model in plan.needs.models))
        ownership.require_replaceable(self._out, prepared.files())
        signatures = read_signatures(prepared.plan.needs.models, tools.python)
        prepared = replace(prepared, signatures=signatures)
        if self._wheel:
            wheel.require_callable(prepared)
        return prepared

    def package(self, job: Job) -> ProductPackage:
        variants = {}
        if Form.STATIC in self._forms:
            functions = c_api.functions(Sources(job.request.core.tree))
            variants[archive.OBJECT] = archive.link_options((f.name for f in functions), _PACKAGE)
        if self._wheel:
            variants[wheel.LIBRARY] = wheel.link_options(self._wheel.package)
        return _CApiPackage(job, self.has_eager_api, _command(self._options), variants)

    def assemble(
        self, job: Job, result: BuildResult, references: Sequence[Reference], scratch: Path
    ) -> BuildResult:
        linked = result.linked
        verifier = FormVerifier(job, linked, references) if references else None
        packages = [Package(Form.SHARED.value, linked.library)] * (Form.SHARED in self._forms)
        if Form.STATIC in self._forms:
            job.listener.on_progress("Making the archive")
            path = archive.make(linked.library, job.compiler, scratch / "archive")
            done = verifier.verify_archive(path) if verifier else ""
            packages.append(Package(Form.STATIC.value, path, done))
        if self._wheel:
            job.listener.on_progress("Making the wheel")
            library, compiler = linked.library.with_name(wheel.LIBRARY), job.compiler
            tag = wheel.platform_tag(compiler.platform, compiler.march, library)
            path = wheel.make(self._wheel, tag, library, job.models, linked.licences, scratch)
            done = verifier.verify_wheel(path, self._wheel.package) if verifier else ""
            packages.append(Package(Form.WHEEL.value, path, done))
        return replace(result, packages=tuple(packages))

    def deliver(self, job: Job, result: BuildResult) -> BuildResult:
        out, linked, tree = self._out, result.linked, job.request.core.tree
        files: dict[str, Content] = {
            **{f"licenses/{name}": licence for name, licence in linked.licences.items()},
            **job.models.files(),
        }
        if self._is_for_c:
            has_archive = Form.STATIC in self._forms
            system = archive.system_libraries(linked.library) if has_archive else []
            files |= build_systems.files(self._forms, job.plan.index.release.version, system)
            files |= {f"include/{n}": tree / n for n in c_api.public_headers(Sources(tree))}
        if Form.SHARED in self._forms:
            for name, path in zip(_LIBRARIES, (linked.library, *linked.others), strict=True):
                files |= {f"lib/{name}": path, f"lib/{name.removesuffix('.2')}": Link(name)}
        placed = []
        for each in result.packages:
            place = Path("" if each.form == Form.WHEEL else "lib", each.path.name)
            files[place.as_posix()] = each.path
            placed.append(replace(each, path=place))
        flags = {name: getattr(self._options, name) for name in ("eager", "optimize", "quantize")}
        described = replace(result, packages=tuple(placed))
        files[ownership.MANIFEST] = manifest.manifest(job, described, flags, files)
        first = out / placed[0].path
        size_before = first.stat().st_size if first.is_file() else None
        ownership.replace_build(out, files, job.request.plan.needs.models)
        return replace(
            _with_delivered_models(result, job.models, out),
            library=first,
            size_before=size_before,
            packages=tuple(replace(each, path=out / each.path) for each in placed),
        )

    def _main_files(self) -> list[str]:
        """The libraries and the wheel, by their paths in `--out`, as far as those are known yet."""
        names = []
        if Form.SHARED in self._forms:
            links = [name.removesuffix(".2") for name in _LIBRARIES]
            names += [f"lib/{name}" for name in (*_LIBRARIES, *links)]
        if Form.STATIC in self._forms:
            names.append(f"lib/{archive.NAME}")
        if self._wheel:
            tag = wheel.platform_tag(self._options.machine, self._options.march)
            names.append(self._wheel.file_name(tag))
        return names


def _command(options: Options) -> str:
    """The command that the library suggests when it is given a model that it was not built for."""
    values = {
        "--platform": options.platform,
        "--march": options.march,
        "--quantize": options.quantize,
    }
    switches = {
        "--eager": options.eager,
        "--shared-libstdc++": options.shared_libstdcxx,
        "--optimize": options.optimize,
    }
    words = [f"{flag} {shlex.quote(value)}" for flag, value in values.items() if value]
    words += [flag for flag, is_on in switches.items() if is_on]
    words += ["--op-source FILE..."] if options.op_sources else []
    return " ".join(["resolver build MODEL...", *words, "--out DIR"])


class _CApiPackage(ProductPackage):
    def __init__(
        self, job: Job, eager: bool, command: str, variants: Mapping[str, list[str]]
    ) -> None:
        self._job, self._eager, self._command, self._variants = job, eager, command, variants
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
        # Only TensorFlow's own code is known to do without those parts of the C++ library.
        if self._job.tools.custom_ops or not compiler.is_pinned:
            own = {name: text for name, text in own.items() if not name.startswith("libcxx/")}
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
            linker_script=archive.LINKER_SCRIPT,
            variants=self._variants,
        )
        own[archive.LINKER_SCRIPT] = render(f"c_api/{archive.LINKER_SCRIPT}")
        headers = {f"include/{name}": core.tree / name for name in c_api.all_headers(sources)}
        files: dict[str, str | Path] = {**own, **headers, "BUILD": build}
        return exports | {f"{_PACKAGE}/{name}": content for name, content in files.items()}


def _with_delivered_models(
    result: BuildResult, prepared: models.PreparedModels, out: Path
) -> BuildResult:
    """The result, naming each copy of a model by its path in `--out`."""
    delivered = {str(copy.path): out / copy.place for copy in prepared.copies}
    delivered |= {copy.original.path: out / copy.place for copy in prepared.converted}
    renamed = (replace(v, model=str(delivered.get(v.model, v.model))) for v in result.verified)
    verification = result.verification and replace(result.verification, models=tuple(renamed))
    return replace(
        result,
        verification=verification,
        models=tuple(dict.fromkeys(delivered.values())),
        signatures={prepared.names[path]: each for path, each in prepared.signatures.items()},
    )
