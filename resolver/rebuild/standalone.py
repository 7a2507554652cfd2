"""Building libtensorflow itself: models go in, and a folder to ship comes out."""

import os
import shlex
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from resolver.bazel.invocation import Progress
from resolver.buildfile import Patch
from resolver.errors import InputError
from resolver.model import ModelInfo
from resolver.model.location import SAVED_MODEL_NAMES, files_of
from resolver.plan import Plan
from resolver.rebuild import core_plan
from resolver.rebuild.converting import convert
from resolver.rebuild.delivery import Link, deliver, require_writable, withdraw
from resolver.rebuild.optimizing import optimize
from resolver.rebuild.options import Listener, Options
from resolver.rebuild.products.c_api import declarations, manifest, ownership
from resolver.rebuild.products.c_api.library import FRAMEWORK, LIBRARY, CLibrary
from resolver.rebuild.proving import Proof, within_budget
from resolver.rebuild.results import Rebuilt
from resolver.rebuild.runtimes.builder import Built, Job
from resolver.rebuild.runtimes.generated import GeneratedWorkspace, invoker_for
from resolver.rebuild.runtimes.static import core, static_runtime
from resolver.rebuild.tools import Tools, ToolSearch, own_python, target_platform
from resolver.system.files import require_not_input
from resolver.tensorflow_tree.sources import Sources
from resolver.text.rendering import render

_SILENT = Listener()


def build(plan: Plan, options: Options, on_progress: Progress | Listener = _SILENT) -> Rebuilt:
    """Put a libtensorflow that runs the plan's models, with its headers, in `options.out`.

    If anything fails, that folder is left as it was.
    """
    if options.out is None:
        raise InputError("the library has nowhere to go", "Name a folder with --out.")
    if plan.needs.device != "CPU":
        raise InputError("this library has no GPU kernels", "Make the plan for the CPU.")
    listener, folder = Listener.of(on_progress), Path(os.path.abspath(options.out))
    for path in filter(None, [folder / manifest.NAME, folder / "lib" / LIBRARY, options.report]):
        require_writable(Path(path))
    ownership.require_replaceable(folder)
    advice = _command(options)
    options = replace(options, platform=target_platform(options).name)
    tree = _own_tree(plan, options)
    plan = core_plan.for_core(plan, tree, listener)
    core_plan.require_no_gaps(plan.gaps)
    originals = plan.needs.models

    search = ToolSearch("static", tree, own_python(options, listener), options)
    tools = search.tools(listener.supplier(options))
    plan, optimized = (
        optimize(plan, tools.python, options, listener) if options.optimize else (plan, [])
    )
    core_plan.require_no_gaps(plan.gaps)
    converted = [] if options.optimize else convert(originals, tools.python)
    models = dict(file for each in (*optimized, *converted) for file in each.files())
    for path in filter(None, [options.report, *(folder / name for name in models)]):
        require_not_input(path, files_of(model.path for model in originals))
    ownership.require_replaceable(folder, models)
    runtime = static_runtime(tools.tree, plan, tools.linked.include, tools.compiler, tools.supplier)
    product = CLibrary(tools.tree, tools.compiler, options.eager, advice)
    job = Job(plan, tools.tree, tools.bazel, options, listener.on_progress)
    invoker = invoker_for(job, runtime.name, tools.compiler.platform, Path.cwd())
    compilers = (tools.compiler, tools.host_compiler)
    builder = GeneratedWorkspace(job, runtime, product, compilers, invoker)

    proof = Proof(runtime.name, plan, builder, tools.python, tools, options, listener)
    # The library is given the copy that is delivered, and TensorFlow the original.
    copies = {each.original.path: each.path for each in converted}
    references = [
        replace(each, graph=copies.get(each.model.path, each.graph))
        for each in (proof.references() if options.verify else [])
    ]
    earlier = folder / "lib" / LIBRARY
    with invoker.session(), tempfile.TemporaryDirectory(dir=invoker.logs) as scratch:
        size_before = earlier.stat().st_size if earlier.is_file() else None
        built = replace(proof.build(), is_c_api=True)
        result = proof.result(built, references, Path(scratch), Patch((), ""))
        result = within_budget(replace(result, size_before=size_before), options)
        files = {**dict(_files(built, tools, result.core)), **models}
        files[manifest.NAME] = manifest.manifest(
            result, builder.provisions, tools.compiler, options, files, optimized, converted
        )
        ownership.require_replaceable(folder, files)
        stale = ownership.unchanged_files(folder) - set(files)
        deliver(folder, files)
        withdraw(folder, _without_inputs(stale, folder, originals))
    shipped = {str(each.path): folder / each.place for each in optimized}
    shipped |= {each.original.path: folder / each.place for each in converted}
    return replace(
        result,
        library=earlier,
        verified=tuple(
            replace(v, model=str(shipped.get(v.model, v.model))) for v in result.verified
        ),
        optimized=tuple(folder / each.place for each in optimized),
        converted=tuple(folder / each.place for each in converted),
    )


def _without_inputs(names: Iterable[str], folder: Path, models: Iterable[ModelInfo]) -> list[str]:
    """A model that an earlier build delivered may be this one's input, and must then stay."""
    paths = [Path(model.path).resolve() for model in models]
    homes = [path.parent if path.name in SAVED_MODEL_NAMES else path for path in paths]
    return [name for name in names if not any(map((folder / name).resolve().is_relative_to, homes))]


def _own_tree(plan: Plan, options: Options) -> Path | None:
    found = options.source or plan.index.tree
    if found:
        core.require_layout(Path(found))
    return Path(os.path.abspath(found)) if found else None


def _command(options: Options) -> str:
    """The command for a library like this one, with the user's models yet to be named."""
    flags = ["--platform", options.platform] if options.platform else []
    flags += ["--march", options.march] if options.march else []
    flags += ["--eager"] * options.eager + ["--shared-libstdc++"] * options.shared_libstdcxx
    flags += ["--optimize"] * options.optimize
    return " ".join(["resolver build MODEL...", *map(shlex.quote, flags), "--out DIR"])


def _files(built: Built, tools: Tools, version: str) -> Iterator[tuple[str, Path | Link | str]]:
    for name, path in ((LIBRARY, built.library), (FRAMEWORK, built.others[0])):
        yield f"lib/{name}", path
        yield f"lib/{name.removesuffix('.2')}", Link(name)
    yield "lib/pkgconfig/tensorflow.pc", render("c_api/tensorflow.pc.j2", version=version)
    for name in declarations.public_headers(Sources(tools.tree)):
        yield f"include/{name}", tools.tree / name
    for name, licence in built.licences.items():
        yield f"licenses/{name}", licence
