"""`resolver check`."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from resolver.check.verdict import Verdict
from resolver.cli import findings, loading, options
from resolver.cli.options import option
from resolver.cli.verdicts import Format, Report, show_report
from resolver.errors import InputError


@options.with_usage
def command(
    models: options.Models,
    build: Annotated[Path | None, option("--build", "FILE", "A BUILD file to check.")] = None,
    library: options.Library = None,
    rule: options.Rule = None,
    tf: options.Tf = None,
    device: options.DeviceOption = options.Device.cpu,
    memmapped: options.Memmapped = False,
    timeout: options.Timeout = 60,
    form: Annotated[
        Format, typer.Option("--format", help="github adds annotations; GitHub Actions implies it.")
    ] = Format.text,
    header: Annotated[
        Path | None, option("--header", "FILE", "An ops_to_register.h to check.")
    ] = None,
    sources: Annotated[
        Path | None, option("--sources", "FILE", "A Makefile build's tf_op_files.txt.")
    ] = None,
    release: Annotated[
        str | None, option("--release", "X.Y", "A stock TensorFlow release to check.")
    ] = None,
    usage: options.Usage = options.NO_FLAGS,
) -> None:
    """Fail if a BUILD file, a header, a library or a release lacks what some models need.

    \b
    Examples:
      resolver check output_graph.pb --build native_client/BUILD
      resolver check output_graph.pb --library libdeepspeech.so
      resolver check output_graph.pb --header ops_to_register.h --tf 2.14
      resolver check output_graph.pb --sources tensorflow/contrib/makefile/tf_op_files.txt
      resolver check saved_model --release 2.9
    """
    if sum(subject is not None for subject in (build, library, header, sources, release)) != 1:
        raise InputError(
            "check needs one thing to check",
            "Give --build FILE, --library LIB, --header FILE, --sources FILE or --release X.Y.",
        )
    if release is not None:
        from resolver.check.library.stock import check_release

        verdict = check_release(loading.load_needs(models, device, usage), release)
        show_report(Report(verdict, f"TensorFlow {release}"), form)
        raise typer.Exit(1 if verdict.missing else 0)
    load_plan = partial(loading.load_plan, models, tf, device, memmapped=memmapped, usage=usage)
    flags = [*(("--rule", rule) if rule else ()), *(("--tf", tf) if tf else ()), *usage.flags()]
    flags += ["--device", "gpu"] * (device is options.Device.gpu) + ["--memmapped"] * memmapped

    def suggest(name: str, *words: object) -> str:
        return "run: " + shlex.join(["resolver", name, *models, *map(str, words), *flags])

    # Each kind of subject imports its own code, to keep the start-up of the others short.
    if build:
        from resolver.buildfile.review import review_site
        from resolver.cli.patch import note_other_releases, plan_for_build

        plan, site = plan_for_build(models, build, rule, tf, device, memmapped, usage)
        verdict = review_site(plan, site)
        if tf is None:
            note_other_releases(plan, site, "verdict", lambda p: _ops(review_site(p, site)))
        subject, line = f"{site.rule.name} in {site.build.path}", site.anchor.start_point[0] + 1
        fix = suggest("patch", "--build", build, "--write")
        report = Report(verdict, subject, site.build.path, line, fix)
    elif library:
        from resolver.builder import existing
        from resolver.check.library.manifest import library_at, manifest_of
        from resolver.check.library.review import check_library
        from resolver.cli.library_advice import rebuild_advice

        library = library_at(library)
        registry = existing.ask(library, timeout)
        plan = load_plan(version=registry.release.version)
        existing.require_same_kind(library, plan)
        fix = suggest("rebuild", "--build", "native_client/BUILD")
        if library.name.startswith(("libtensorflow.so", "libtensorflowlite_flex")) or manifest_of(
            library
        ):
            fix = rebuild_advice(library, models, usage)
        report = Report(check_library(plan, registry), str(library), library, fix=fix)
    elif header:
        from resolver.check.header.review import check_header

        plan = load_plan(near=header.parent)
        fix = suggest("header", "-o", header)
        report = Report(check_header(plan, header), str(header), header, fix=fix)
    else:
        from resolver.buildfile.makefile import check_sources, read_sources

        assert sources
        plan = load_plan(near=sources.parent, labels=read_sources(sources))
        fix = "add those files to the list."
        report = Report(check_sources(plan, sources), str(sources), sources, fix=fix)
    show_report(report, form)
    if report.verdict.missing:
        findings.note_folding(plan)
    raise typer.Exit(1 if report.verdict.missing else 0)


def _ops(verdict: Verdict) -> set[str]:
    return {item.need.op for item in verdict.missing}
