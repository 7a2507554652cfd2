"""`resolver build`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from resolver.builder import entry_points
from resolver.builder.keras import exporting
from resolver.builder.options import Form, Listener, ModelSettings, Options
from resolver.builder.several_platforms import for_each_platform
from resolver.builder.toolchain.platforms import PLATFORMS
from resolver.cli import build_summary, building, findings, project_file
from resolver.cli.options import NO_FLAGS, Usage, option, repeatable, switch, with_usage
from resolver.cli.progress import listening
from resolver.cli.project_file import Model, Project
from resolver.errors import ResolverError
from resolver.fold.quantization import Quantization
from resolver.host.downloads.artifacts import TENSORFLOW_VERSION
from resolver.model import read_needs
from resolver.model.workload import DEFAULT_SIGNATURE
from resolver.plan import Plan, make_plan
from resolver.plan.selection import select_index
from resolver.reference.tracing import trace

_PLATFORM_NAMES = ", ".join(known.name for known in PLATFORMS)


@with_usage
@building.with_build_flags
def command(
    context: typer.Context,
    shared: Options,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[MODEL...] [-- BAZEL_FLAG...]",
            help=f"The models that must run. Default: those of {project_file.FILE}.",
            show_default=False,
        ),
    ] = None,
    out: Annotated[Path | None, option("--out", "DIR", "Put all that is built here.")] = None,
    forms: Annotated[
        list[Form] | None,
        repeatable("--as", "FORM", "Deliver as shared (the default), static, wheel or flex."),
    ] = None,
    name: Annotated[str | None, option("--name", "NAME", "The wheel's package.")] = None,
    package_version: Annotated[
        str, typer.Option(metavar="V", help="The wheel's version.")
    ] = Options.package_version,
    platform: Annotated[
        list[str] | None, repeatable("--platform", "NAME", f"One of {_PLATFORM_NAMES}.")
    ] = None,
    eager: Annotated[bool, switch("--eager", "Add the TFE_* functions.")] = False,
    optimize: Annotated[
        bool, switch("--optimize", "Build for faster copies of the models, put in DIR/models.")
    ] = False,
    quantize: Annotated[
        Quantization | None,
        option("--quantize", "TYPE", "Optimize, and store large weights as int8."),
    ] = None,
    trust_code: Annotated[
        bool, switch("--trust-code", "Let a Keras file run its own Python, as for a Lambda layer.")
    ] = False,
    source: Annotated[
        Path | None, option("--source", "DIR", "Your own checkout of TensorFlow 2.14.")
    ] = None,
    verbose: building.Verbose = False,
    usage: Usage = NO_FLAGS,
) -> None:
    """Build a small libtensorflow, archive or wheel that runs some models, and verify it.

    \b
    Examples:
      resolver build saved_model/ --signature serving_default --out dist
      resolver build model.keras --as wheel --name scorer --out dist
      resolver build frozen.pb --feed input --fetch logits --platform linux-aarch64 --out dist
    """
    project: Project | None = context.obj
    if project is None:
        words = arguments or []
        if not words or (words[0].startswith("-") and not Path(words[0]).exists()):
            return project_file.invoke(context, bazel_flags=words)
        paths, flags = building.models_and_flags(words)
        project = Project(tuple(map(Model, dict.fromkeys(paths))), {}, tuple(flags))
    options = replace(
        shared,
        out=out,
        forms=forms or Options.forms,
        name=name,
        package_version=package_version,
        source=source,
        eager=eager,
        optimize=optimize,
        quantize=quantize,
        bazel_flags=project.bazel_flags,
    )
    builds = for_each_platform(options, platform or (), project.budgets)
    for each in builds:
        entry_points.check_build(each)
    with listening(verbose) as listener:
        models, settings = _loadable(project.models, usage, options, trust_code, listener)
    usage = building.with_custom_ops(usage, options)
    inputs = {model.path: model.inputs or usage.inputs for model in models}
    every_input = list(dict.fromkeys(file for files in inputs.values() for file in files))
    with _naming_keras_files(settings):
        with listening(verbose) as listener:
            plan = _plan(models, usage, replace(options, inputs=every_input), listener)
        for each in builds:
            own = replace(each, inputs=every_input, inputs_by_model=inputs, models=settings)
            with listening(verbose) as listener:
                result = entry_points.build(plan, own, listener)
            build_summary.show_build(result, own, verbose)


@contextmanager
def _naming_keras_files(settings: Mapping[str, ModelSettings]) -> Iterator[None]:
    """An error must name the user's file, and not its export in the cache."""
    try:
        yield
    except ResolverError as error:
        for export, each in settings.items():
            error.args = (str(error).replace(export, each.keras_file or export),)
        raise


def _loadable(
    given: Sequence[Model], usage: Usage, options: Options, trust_code: bool, listener: Listener
) -> tuple[list[Model], dict[str, ModelSettings]]:
    """The models, with a SavedModel in place of each Keras file, and their settings by path."""
    models, settings = [], {}
    for model in given:
        keras_file = model.path if exporting.is_keras_file(model.path) else None
        if keras_file:
            folder = exporting.export(keras_file, trust_code, options, listener)
            # With several models, the flags may be meant for the others.
            is_chosen = model.workload.is_partial or (usage.workload.is_partial and not given[1:])
            served = model.workload._replace(signatures=(DEFAULT_SIGNATURE,))
            model = replace(
                model, path=str(folder), workload=model.workload if is_chosen else served
            )
        models.append(model)
        settings[model.path] = ModelSettings(model.name, keras_file)
    return models, settings


def _plan(models: Sequence[Model], usage: Usage, options: Options, listener: Listener) -> Plan:
    workloads = {model.path: model.workload for model in models}
    needs = read_needs(workloads, workload=usage.workload, own_workloads=workloads)
    if usage.trace:
        listener.on_progress("Running the models in TensorFlow")
        needs = trace(needs, python=usage.python, inputs=options.inputs)
    tf = str(options.source or TENSORFLOW_VERSION)
    plan = make_plan(needs, select_index(tf, needs, progress=listener.on_download).index)
    # There is no BUILD file here, so advice about labels would not help.
    for text in plan.notes:
        if text not in plan.label_notes:
            listener.on_note(text)
    findings.note_workload(plan, names_targets=False)
    return plan
