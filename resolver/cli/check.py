"""`resolver check`."""

import os
import shlex
from dataclasses import dataclass, replace
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from resolver.check.verdict import Fault, Missing, Verdict
from resolver.cli import findings, loading, options
from resolver.cli.options import option
from resolver.cli.output import print_notes, show, show_annotation, show_json, show_table
from resolver.errors import InputError
from resolver.host.quoting import one_line


class Format(str, Enum):
    text = "text"
    json = "json"
    github = "github"


@dataclass(frozen=True)
class _Report:
    verdict: Verdict
    subject: str
    file: Path | None = None
    line: int = 1
    fix: str = ""
    """The command, or the edit, that gives the subject what it lacks."""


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
        _show_report(_Report(verdict, f"TensorFlow {release}"), form)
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
        report = _Report(verdict, subject, site.build.path, line, fix)
    elif library:
        from resolver.check.library.ask import ask_library
        from resolver.check.library.review import check_library

        registry = ask_library(library, timeout=timeout)
        plan = load_plan(version=registry.release.version)
        fix = suggest("rebuild", "--build", "native_client/BUILD")
        if library.name.startswith("libtensorflow.so"):
            # `resolver build` always uses TensorFlow 2.14, so it has no flags that choose an index.
            words = ["resolver", "build", *models, *usage.flags(), "--out", "dist"]
            fix = "run, with any other models that the library is for: " + shlex.join(words)
        report = _Report(check_library(plan, registry), str(library), library, fix=fix)
    elif header:
        from resolver.check.header.review import check_header

        plan = load_plan(near=header.parent)
        fix = suggest("header", "-o", header)
        report = _Report(check_header(plan, header), str(header), header, fix=fix)
    else:
        from resolver.buildfile.makefile import check_sources, read_sources

        assert sources
        plan = load_plan(near=sources.parent, labels=read_sources(sources))
        fix = "add those files to the list."
        report = _Report(check_sources(plan, sources), str(sources), sources, fix=fix)
    _show_report(report, form)
    if report.verdict.missing:
        findings.note_folding(plan)
    raise typer.Exit(1 if report.verdict.missing else 0)


def _ops(verdict: Verdict) -> set[str]:
    return {item.need.op for item in verdict.missing}


def _show_report(report: _Report, form: Format) -> None:
    verdict = report.verdict
    print_notes(verdict.notes)
    if not any(item.is_fixable for item in verdict.missing):
        report = replace(report, fix="")
    if form is Format.json:
        document = {"missing": list(map(_document, verdict.missing)), "unused": verdict.unused}
        show_json({**document, "notes": verdict.notes, "rule": verdict.rule})
        return
    _print(report)
    if form is Format.github or os.environ.get("GITHUB_ACTIONS") == "true":
        _annotate(report)


def _document(item: Missing) -> dict[str, object]:
    return {
        "op": item.need.op,
        "types": dict(item.need.types),
        "kind": item.kind.value,
        "targets": item.targets,
        "message": item.message,
        "configurations": item.where,
    }


def _print(report: _Report) -> None:
    verdict, subject = report.verdict, one_line(report.subject)
    if lacking := [item for item in verdict.missing if not isinstance(item.kind, Fault)]:
        show(f"{subject} lacks {len({item.need.op for item in lacking})} op(s):")
        heads = ("OP", "KIND", "ADD", "WHERE")[: 3 + any(item.where for item in lacking)]
        show_table(heads, (_row(item)[: len(heads)] for item in lacking))
    elif verdict.missing:
        show(f"{subject} cannot run the model:")
    else:
        show(f"{subject} has everything that the model needs.")
    for item in verdict.missing:
        if item.message:
            show(one_line(f"{_title(item)}: {item.message}"))
    if report.fix:
        show(f"To mend it, {one_line(report.fix)}")
    if verdict.unused:
        show("Unused deps, which `resolver patch --prune` removes:")
        show("\n".join(f"  {one_line(label)}" for label in verdict.unused))


def _row(item: Missing) -> tuple[str, ...]:
    where = "; ".join(item.where) or "everywhere"
    return findings.title(item.need), item.kind, " ".join(item.targets) or "-", where


def _title(item: Missing) -> str:
    title = findings.title(item.need) if item.need.op else str(item.kind)
    return f"{title}, in {'; '.join(item.where)}" if item.where else title


def _annotate(report: _Report) -> None:
    place = {"file": os.path.relpath(report.file), "line": report.line} if report.file else {}
    for item in report.verdict.missing:
        advice = item.message
        if item.is_fixable:
            advice = f"Add {', '.join(item.targets)}." if item.targets else advice
            advice += f" To mend it, {report.fix}"
        text = f"{_title(item)} is missing. {advice}" if item.need.op else advice
        show_annotation("error", {**place, "title": item.kind}, text)
    for label in report.verdict.unused:
        show_annotation("warning", {**place, "title": "unused dep"}, f"Nothing needs {label}.")
