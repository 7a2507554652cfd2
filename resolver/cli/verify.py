"""`resolver verify`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from resolver.builder import existing
from resolver.builder.keras import exporting
from resolver.builder.options import Options
from resolver.check.library.manifest import library_at
from resolver.check.library.review import check_library
from resolver.cli import building, loading, options
from resolver.cli.library_advice import rebuild_advice
from resolver.cli.options import option, repeatable, switch
from resolver.cli.output import show
from resolver.cli.progress import listening
from resolver.cli.verdicts import Format, Report, show_report
from resolver.host.quoting import one_line
from resolver.model.workload import DEFAULT_SIGNATURE
from resolver.plan import make_plan
from resolver.plan.selection import select_index


@options.with_usage
def command(
    models: options.Models,
    library: Annotated[
        Path, option("--library", "PATH", "A library with the C API, or an --out folder of build.")
    ],
    tolerance: Annotated[
        float, typer.Option(min=0, help="How far each element of an output may be off.")
    ] = Options.tolerance,
    runner: Annotated[
        str | None, option("--runner", "COMMAND", "Runs the check, in place of an emulator.")
    ] = None,
    python: building.Python = None,
    op_libraries: Annotated[
        list[Path] | None,
        repeatable("--op-library", "FILE", "A custom op's .so, for Python TensorFlow."),
    ] = None,
    trust_code: Annotated[
        bool, switch("--trust-code", "Let a Keras file run its own Python, as for a Lambda layer.")
    ] = False,
    offline: building.Offline = False,
    usage: options.Usage = options.NO_FLAGS,
) -> None:
    """Run some models in an existing library, and compare the results with TensorFlow's.

    \b
    Examples:
      resolver verify retrained/ --signature serving_default --library dist
      resolver verify frozen.pb --feed input --fetch logits --library /usr/lib/libtensorflow.so.2
    """
    settings = Options(
        inputs=usage.inputs,
        tolerance=tolerance,
        runner=runner,
        python=python,
        op_libraries=op_libraries or (),
        offline=offline,
    )
    library = library_at(library)
    advice = rebuild_advice(library, models, usage)
    with listening(False) as listener:
        exports = {
            path: str(exporting.export(path, trust_code, settings, listener))
            for path in filter(exporting.is_keras_file, models)
        }
    if set(models) == set(exports) and not usage.workload.is_partial:
        usage = usage._replace(workload=usage.workload._replace(signatures=(DEFAULT_SIGNATURE,)))
    loadable = [exports.get(path, path) for path in models]
    needs = loading.load_needs(loadable, usage=building.with_custom_ops(usage, settings))
    with listening(False) as listener, existing.opened(library, settings, listener) as opened:
        listener.on_progress("Loading the library")
        version = opened.registry.release.version
        # The library's release counts, and not that of a checkout around the current folder.
        index = select_index(None, needs, near=Path("/"), version=version).index
        plan = make_plan(needs, index)
        existing.require_same_kind(library, plan)
        verdict = check_library(plan, opened.registry)
        verification = None if verdict.missing else opened.verify(plan, f"To mend it, {advice}")
    if verification is None:
        show_report(Report(verdict, str(library), library, fix=advice), Format.text)
        raise typer.Exit(1)
    show(one_line(f"{library} has TensorFlow {version} for {opened.tools.platform.machine.name}."))
    given = {export: path for path, export in exports.items()}
    named = (replace(each, model=given.get(each.model, each.model)) for each in verification.models)
    building.show_verification(replace(verification, models=tuple(named)))
