"""The work of `explain`, kept apart from typer, which would add a third to its time."""

import shutil
import sys
import textwrap
from collections.abc import Sequence

from resolver.cli import findings, loading
from resolver.cli.output import note, show, show_json, show_table
from resolver.cli.usage import NO_FLAGS, Usage
from resolver.errors import InputError
from resolver.explain.diagnosis import Finding, diagnose
from resolver.explain.records import Cause
from resolver.explain.symptoms import MAX_SYMPTOMS, Reading, read_log
from resolver.host.files import unreadable
from resolver.model import Need
from resolver.plan import Plan, make_plan


def run_if_plain(arguments: Sequence[str]) -> int | None:
    """Run `[LOG] [--format json]`. Any other command line is left to typer."""
    as_json = list(arguments[-2:]) == ["--format", "json"]
    log, *others = (arguments[:-2] if as_json else arguments) or ["-"]
    is_plain = not others and (log == "-" or not log.startswith("-"))
    return run(log, [], None, as_json) if is_plain else None


def run(
    log: str, models: Sequence[str], tf: str | None, as_json: bool, usage: Usage = NO_FLAGS
) -> int:
    """Print the findings, and give the exit code."""
    if usage.flags() and not models:
        raise InputError(f"{usage.flags()[0]} needs a model", "Name it with --model.")
    reading = _read(log)
    found: list[Finding] = []
    plan = None
    if reading.symptoms:
        needs = loading.load_needs(models, usage=usage) if models else None
        index = loading.load_index(tf, needs, version=reading.version)
        found = [diagnose(symptom, index, needs) for symptom in reading.symptoms]
        plan = make_plan(needs, index) if needs else None
    if reading.overflowed:
        note(f"note: only the first {MAX_SYMPTOMS} distinct errors are explained.")
    nothing = "No registration error was found in this text."
    if as_json:
        document: dict[str, object] = {"findings": [vars(finding) for finding in found]}
        show_json(document | ({"model": findings.plan_json(plan)} if plan else {}))
    else:
        show("\n\n".join(map(_text, found)) or nothing)
        if plan:
            _show_needs(plan)
    if not found and as_json:
        note(nothing)
    return 1 if found else 0


def _read(log: str) -> Reading:
    try:
        if log != "-":
            with open(log, "rb") as stream:
                return read_log(stream)
        if sys.stdin.isatty():
            note("Paste the error, then press Ctrl-D.")
        return read_log(sys.stdin.buffer)
    except OSError as error:
        raise unreadable(log, error) from error


def _text(finding: Finding) -> str:
    where = f" on {finding.device}" if finding.device else ""
    times = f", {finding.count} times" if finding.count > 1 else ""
    level = " (only a warning)" if finding.warning else ""
    unnamed = "The session" if finding.cause is Cause.NO_SESSION_FACTORY else "An op"
    title = findings.title(Need(finding.op or finding.symbol or unnamed, finding.types))
    advice = [finding.advice]
    if sys.stdout.isatty():
        width = min(shutil.get_terminal_size().columns, 100) - 2
        advice = textwrap.wrap(
            finding.advice, width, break_long_words=False, break_on_hyphens=False
        )
    return "\n  ".join([f"{title}{where}: {finding.cause}{times}{level}", *advice])


def _show_needs(plan: Plan) -> None:
    show("\nThe model needs all of these. The next error will be for one that is not linked:")
    show_table(("TARGET", "OPS"), ((dep.label, ", ".join(dep.ops)) for dep in plan.deps))
    if plan.gaps:
        show("\n" + findings.gaps_text(plan.gaps))
