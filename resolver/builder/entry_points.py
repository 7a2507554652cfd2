"""What callers ask of the builder. `build` and `rebuild` turn their options into a request."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from resolver.builder import pipeline
from resolver.builder.cores.choice import choose_cores
from resolver.builder.cores.generated_workspace import CoreLimitError
from resolver.builder.cores.static import StaticCore
from resolver.builder.options import Form, Listener, Options, PlatformSettings
from resolver.builder.products.c_api import CApi
from resolver.builder.products.client import Client
from resolver.builder.products.client.project import locate
from resolver.builder.products.flex import Flex
from resolver.builder.request import Core, Product, Request
from resolver.builder.results import BuildResult, DryRun
from resolver.builder.tf_2_14 import layout, third_party
from resolver.builder.tools import Tools
from resolver.buildfile import make_patch
from resolver.buildfile.source import BuildFile
from resolver.errors import InputError
from resolver.fold import quantization
from resolver.host.downloads import Artifact, Fetcher
from resolver.host.files import StrPath, require_not_input
from resolver.index.tree.sources import version_of
from resolver.plan import Plan
from resolver.plan.selection import find_checkout

_DEFAULTS = Options()
_SILENT = Listener()


def build(plan: Plan, options: Options, listener: Listener = _SILENT) -> BuildResult:
    """Put a libtensorflow that runs the plan's models, with its headers, in `options.out`."""
    product = _product(options)
    if plan.needs.device != "CPU":
        raise InputError("this library has no GPU kernels", "Make the plan for the CPU.")
    if tree := _users_tree(options.source or plan.index.tree):
        layout.require_layout(tree)
    # With a named platform, the library runs on older systems than this one.
    portable = replace(options, platform=options.machine.name)
    return pipeline.run(_request(plan, product, StaticCore(tree), portable), listener)


def check_build(options: Options) -> None:
    """Refuse the options of `build` that no model could mend, before any model is read."""
    _product(options).check_destination(StaticCore(None))


def rebuild(
    plan: Plan, build: StrPath, options: Options = _DEFAULTS, listener: Listener = _SILENT
) -> BuildResult:
    """Patch the BUILD file `build` for the plan's models, then build and verify its library."""
    client, (core, *fallbacks) = _client_and_cores(plan, build, options, listener)
    try:
        return pipeline.run(_request(plan, client, core, options), listener)
    except CoreLimitError as error:
        if not fallbacks:
            raise
        core = fallbacks[0]
        listener.on_note(f"Using the {core.name} runtime, since with the static one {error}.")
    return pipeline.run(_request(plan, client, core, options), listener)


def rehearse(
    plan: Plan,
    build: StrPath,
    options: Options = _DEFAULTS,
    listener: Listener = _SILENT,
    analyze: bool = False,
) -> DryRun:
    """What `rebuild` would do. With `analyze`, Bazel is run too, for flags such as `--nobuild`."""
    client, (core, *_) = _client_and_cores(plan, build, options, listener, not analyze)
    result = pipeline.dry_run(_request(plan, client, core, options), listener, analyze)
    files = dict.fromkeys([*result.files, *(change.path for change in client.patch.files)])
    return replace(result, patch=client.patch, files=tuple(files))


def set_up(options: Options, platforms: Iterable[str], listener: Listener) -> list[Artifact]:
    """Fetch all that builds for these platforms can need, and that this machine lacks."""
    wanted = [package.artifact for package in third_party.PACKAGES]
    for name in platforms:
        tools = Tools(options, PlatformSettings(platform=name), listener)
        wanted += tools.downloads_for(options, StaticCore(None).downloads(tools))
    fetched = list({each.place: each for each in wanted if not each.is_local}.values())
    Fetcher(options.offline, listener.on_download).require(fetched)
    return fetched


def rule_to_patch(build: StrPath, options: Options) -> str | None:
    """`--rule`, or else `--target`, which decides between two libraries that link TensorFlow."""
    name = options.target.rpartition(":")[2]
    return options.rule or (name if name in BuildFile.read(build).rules else None)


def _product(options: Options) -> Product:
    if options.out is None:
        raise InputError("the library has nowhere to go", "Name a folder with --out.")
    out = Path(os.path.abspath(options.out))
    try:
        forms = set(map(Form, options.forms))
    except ValueError as error:
        known = ", ".join(form.value for form in Form)
        raise InputError(f"--as: {error}", f"Choose among {known}.") from error
    if quantize := quantization.checked(options.quantize):
        if Form.FLEX in forms:
            raise InputError(
                "--quantize does not apply to --as flex",
                "Leave it out, and quantize as you convert the model: set the TFLite converter's "
                "`optimizations` to [tf.lite.Optimize.DEFAULT].",
            )
        options = replace(options, quantize=quantize, optimize=True)
    if Form.FLEX not in forms:
        return CApi(out, forms or {Form.SHARED}, options)
    if len(forms) > 1:
        raise InputError(
            "--as flex cannot be combined with another form",
            "A Flex delegate is for TFLite models. Build it by itself, into its own --out.",
        )
    return Flex(out, options)


def _request(plan: Plan, product: Product, core: Core, options: Options) -> Request:
    return Request(plan, product, core, options, options, options, options, options.select)


def _client_and_cores(
    plan: Plan, build: StrPath, options: Options, listener: Listener, is_dry_run: bool = False
) -> tuple[Client, list[Core]]:
    patch = make_patch(plan, build, rule=rule_to_patch(build, options), prune=options.prune)
    file = BuildFile.read(build)
    tree = _users_tree(options.source or plan.index.tree or find_checkout(file.path.parent))
    patched = BuildFile(file.path, patch.files[-1].after) if patch.files else file
    project = locate(file.path, patched.code.decode(errors="surrogateescape"), tree)
    if options.report:
        require_not_input(options.report, [project.build])
    client = Client(project, patch, project.library_label(options.target), options.out)
    tools = Tools(options, options, listener, is_dry_run, options)
    return client, choose_cores(options.runtime, plan, client, tree, tools, listener)


def _users_tree(found: StrPath | None) -> Path | None:
    tree = Path(os.path.abspath(found)) if found else None
    if tree and not version_of(tree):
        raise InputError(f"{tree}: not a TensorFlow source tree", "Name the top of a checkout.")
    return tree
