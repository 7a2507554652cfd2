"""Printing what a check found: as text, as JSON, or with GitHub's annotations."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

from resolver.check.verdict import Fault, Missing, Verdict
from resolver.cli import findings
from resolver.cli.output import print_notes, show, show_annotation, show_json, show_table
from resolver.host.quoting import one_line


class Format(str, Enum):
    text = "text"
    json = "json"
    github = "github"


@dataclass(frozen=True)
class Report:
    verdict: Verdict
    subject: str
    file: Path | None = None
    line: int = 1
    fix: str = ""
    """The command, or the edit, that gives the subject what it lacks."""


def show_report(report: Report, form: Format) -> None:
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


def _print(report: Report) -> None:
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


def _annotate(report: Report) -> None:
    place = {"file": _in_checkout(report.file), "line": report.line} if report.file else {}
    for item in report.verdict.missing:
        advice = item.message
        if item.is_fixable:
            advice = f"Add {', '.join(item.targets)}." if item.targets else advice
            advice += f" To mend it, {report.fix}"
        text = f"{_title(item)} is missing. {advice}" if item.need.op else advice
        show_annotation("error", {**place, "title": item.kind}, text)
    for label in report.verdict.unused:
        show_annotation("warning", {**place, "title": "unused dep"}, f"Nothing needs {label}.")


def _in_checkout(file: Path) -> str:
    """A path as GitHub wants it: from the top of the checkout, wherever the step runs."""
    # On Windows, no relative path leads to another drive.
    with suppress(ValueError):
        file = Path(os.path.relpath(file, os.environ.get("GITHUB_WORKSPACE", ".")))
    return file.as_posix()
