"""libtensorflowlite_flex.so: a delegate with which TFLite runs a model's TensorFlow ops."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from resolver.bazel.labels import Label
from resolver.builder import manifest, ownership
from resolver.builder.compile import core_package, kernels_package
from resolver.builder.compile.product_package import ProductPackage
from resolver.builder.delivery import Content, require_writable
from resolver.builder.options import Form, Options
from resolver.builder.products.flex import interpreters, verification
from resolver.builder.products.flex.suitability import require_suitable
from resolver.builder.request import Core, Job, Product, Verifier
from resolver.builder.results import BuildResult, LinkedLibrary, Package, Verification
from resolver.builder.tf_2_14 import tuning
from resolver.errors import InputError
from resolver.host.resources import native_files
from resolver.host.templates import render
from resolver.plan import Plan
from resolver.reference.recording import Reference

LIBRARY = "libtensorflowlite_flex.so"

_PACKAGE = "resolver_flex"
_C_INTERFACE = ("tensorflow/lite/core/c/common.h", "tensorflow/lite/core/c/c_api_types.h")


class _FlexVerifier(Verifier):
    def record(self, job: Job) -> list[Reference]:
        job.tools.fetcher.require(interpreters.downloads(job.request.platform.machine))
        return verification.record(job.plan, job.tools, job.request.checks)

    def verify(
        self, job: Job, linked: LinkedLibrary, references: Sequence[Reference]
    ) -> Verification:
        return verification.verify(linked, references, job.tools, job.request.checks)


class Flex(Product):
    targets = (Label(f"//{_PACKAGE}:{LIBRARY}"),)
    verifier = _FlexVerifier()

    def __init__(self, out: Path, options: Options) -> None:
        if options.eager or options.optimize:
            raise InputError(
                f"{'--eager' if options.eager else 'optimizing'} does not apply to --as flex",
                "Leave it out: a delegate has no C API, and runs the model as it was converted.",
            )
        self.users_folder, self._out, self._options = Path.cwd(), out, options

    def destination(self, core: Core) -> Path:
        return self._out / "lib" / LIBRARY

    def check_models(self, plan: Plan) -> None:
        require_suitable(plan)
        if self._options.verify:
            interpreters.require_available(self._options.machine, self._options.runner)

    def check_destination(self, core: Core) -> None:
        require_writable(self._out / ownership.MANIFEST)
        require_writable(self.destination(core))
        names = (ownership.MANIFEST, f"lib/{LIBRARY}")
        ownership.require_replaceable(self._out, dict.fromkeys(names))

    def package(self, job: Job) -> ProductPackage:
        return _FlexPackage(job)

    def deliver(self, job: Job, result: BuildResult) -> BuildResult:
        files: dict[str, Content] = {
            f"lib/{LIBRARY}": result.linked.library,
            **{f"licenses/{name}": text for name, text in result.linked.licences.items()},
        }
        described = replace(result, packages=(Package(Form.FLEX.value, Path("lib", LIBRARY)),))
        flags = {"eager": False, "optimize": False, "quantize": None}
        files[ownership.MANIFEST] = manifest.manifest(job, described, flags, files)
        ownership.replace_build(self._out, files, job.request.plan.needs.models)
        return replace(result, library=self.destination(job.request.core))


class _FlexPackage(ProductPackage):
    labels = ()

    def __init__(self, job: Job) -> None:
        self._job = job

    def files(self, deps_of: Callable[[str], Iterable[str]]) -> Mapping[str, str | Path]:
        tree, own = self._job.request.core.tree, native_files("flex")
        exports = {f"{core_package.PACKAGE}/exports.lds": own.pop("exports.lds")}
        build = render(
            "flex/BUILD.j2",
            library=LIBRARY,
            sources=list(own),
            copts=(*tuning.copts(self._job.compiler), *tuning.SMALL),
            everything=kernels_package.EVERYTHING,
        )
        headers = {f"include/{name}": tree / name for name in _C_INTERFACE}
        files: dict[str, str | Path] = {**own, **headers, "BUILD": build}
        return exports | {f"{_PACKAGE}/{name}": content for name, content in files.items()}
