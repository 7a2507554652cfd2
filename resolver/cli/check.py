"""`resolver check`."""

import os
import shlex
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from resolver.check import Missing, Verdict
from resolver.cli import findings, loading, options
from resolver.cli.output import note, show, show_json, show_table
from resolver.errors import InputError
from resolver.text.quoting import one_line


class Format(str, Enum):
    text = "text"
    json = "json"
    github = "github"


@options.with_usage
def command(
    models: options.Models,
    build: Annotated[
        Path | None, typer.Option("--build", metavar="FILE", help="A BUILD file to check.")
    ] = None,
    library: options.Library = None,
    rule: options.Rule = None,
    tf: options.Tf = None,
    device: options.DeviceOption = options.Device.cpu,
    memmapped: options.Memmapped = False,
    timeout: options.Timeout = 60,
    form: Annotated[
        Format, typer.Option("--format", help="github adds annotations; GitHub Actions implies it.")
    ] = Format.text,
    usage: options.Usage = options.NO_FLAGS,
) -> None:
    """Fail if a BUILD file or a library lacks what some models need.

    \b
    Examples:
      resolver check output_graph.pb --build native_client/BUILD
      resolver check output_graph.pb --library libdeepspeech.so
    """
    # Each half is imported only when it is used, to keep the other's start-up short.
    if build and not library:
        from resolver.buildfile import check_build
        from resolver.cli.patch import plan_for_build

        plan, site = plan_for_build(models, build, rule, tf, device, memmapped, usage)
        verdict = check_build(plan, build, rule=rule)
        subject, line = site.build.path, site.anchor.start_point[0] + 1
    elif library and not build:
        from resolver.library import ask_library, check_library

        registry = ask_library(library, timeout=timeout)
        version = registry.release.version
        plan = loading.load_plan(
            models, tf, device, memmapped=memmapped, version=version, usage=usage
        )
        verdict = check_library(plan, registry)
        subject, line = library, 1
    else:
        raise InputError("check needs one thing to check", "Give --build FILE or --library LIB.")
    cure = ["resolver", "patch" if build else "rebuild", *models]
    cure += ["--build", str(build), "--write"] if build else ["--build", "native_client/BUILD"]
    cure += [*(("--rule", rule) if rule else ()), *(("--tf", tf) if tf else ())]
    cure += ["--device", "gpu"] * (device is options.Device.gpu) + ["--memmapped"] * memmapped
    cure += usage.flags()
    for text in verdict.notes:
        note(f"note: {one_line(text)}")
    if form is Format.json:
        missing = [_document(item) for item in verdict.missing]
        show_json({"missing": missing, "unused": verdict.unused, "notes": verdict.notes})
    else:
        _print(verdict, subject, shlex.join(cure))
        if form is Format.github or os.environ.get("GITHUB_ACTIONS") == "true":
            _annotate(verdict, subject, line, shlex.join(cure))
    if verdict.missing:
        findings.note_folding(plan)
    raise typer.Exit(1 if verdict.missing else 0)


def _document(item: Missing) -> dict[str, object]:
    return {
        "op": item.need.op,
        "types": dict(item.need.types),
        "kind": item.kind.value,
        "targets": item.targets,
        "message": item.message,
    }


def _print(verdict: Verdict, subject: Path, cure: str) -> None:
    if verdict.missing:
        show(f"{subject} lacks {len({item.need.op for item in verdict.missing})} op(s):")
        rows = [
            (findings.title(m.need), m.kind, " ".join(m.targets) or "-") for m in verdict.missing
        ]
        show_table(("OP", "KIND", "ADD"), rows)
        for item in verdict.missing:
            if item.message:
                show(f"{findings.title(item.need)}: {one_line(item.message)}")
        if any(item.targets for item in verdict.missing):
            show(f"To mend it, run: {one_line(cure)}")
    else:
        show(f"{subject} has everything that the model needs.")
    if verdict.unused:
        show("Unused deps, which `resolver patch --prune` removes:")
        show("\n".join(f"  {one_line(label)}" for label in verdict.unused))


def _annotate(verdict: Verdict, subject: Path, line: int, cure: str) -> None:
    """Print GitHub's workflow commands, which put each finding on the pull request."""

    def escape(text: str, special: str = "%") -> str:
        return "".join(f"%{ord(c):02X}" if c in special else c for c in one_line(text))

    place = f"file={escape(os.path.relpath(subject), '%:,')},line={line}"
    for item in verdict.missing:
        advice = f"Add {', '.join(item.targets)}: {cure}" if item.targets else item.message
        text = f"{findings.title(item.need)} is missing. {advice}"
        show(f"::error {place},title={item.kind}::{escape(text)}")
    for label in verdict.unused:
        show(f"::warning {place},title=unused dep::{escape(f'Nothing needs {label}.')}")
