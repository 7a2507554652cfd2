"""`resolver explain`."""

import shutil
import sys
import textwrap
from typing import Annotated

import typer

from resolver.cli import findings, loading, options
from resolver.cli.options import option
from resolver.cli.output import note, show, show_json, show_table
from resolver.errors import InputError
from resolver.explain.diagnosis import Finding, diagnose
from resolver.explain.records import Cause
from resolver.explain.symptoms import MAX_SYMPTOMS, Reading, read_log
from resolver.host.files import unreadable
from resolver.model import Need
from resolver.plan import Plan, make_plan

_UNNAMED: dict[object, str] = {
    Cause.NO_SESSION_FACTORY: "The session",
    Cause.XLA_NOT_LINKED: "A compiled function",
    Cause.UNTRACKED_VARIABLE: "A variable",
}


@options.with_usage
def command(
    log: Annotated[
        str, typer.Argument(metavar="[LOG]", help="A file; standard input by default.")
    ] = "-",
    models: Annotated[
        list[str] | None, option("--model", "MODEL", "The model, to list all that it needs.")
    ] = None,
    tf: options.Tf = None,
    form: options.FormatOption = options.Format.text,
    usage: options.Usage = options.NO_FLAGS,
) -> None:
    """Explain the "No OpKernel" errors and related errors in a log.

    \b
    Examples:
      resolver explain error.log --model output_graph.pb
      adb logcat -d | resolver explain
    """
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
    nothing = (
        "No registration error was found in this text. If it holds an error, that one is not "
        "recognised."
    )
    if form is options.Format.json:
        document: dict[str, object] = {"findings": [vars(finding) for finding in found]}
        show_json(document | ({"model": findings.plan_json(plan)} if plan else {}))
    else:
        show("\n\n".join(map(_text, found)) or nothing)
        if plan:
            _show_needs(plan)
    if not found and form is options.Format.json:
        note(nothing)
    raise typer.Exit(1 if found else 0)


def _read(log: str) -> Reading:
    try:
        if log != "-":
            with open(log, "rb") as stream:
                return read_log(stream)
        if sys.stdin.isatty():
            keys = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
            note(f"Paste the error, then press {keys}.")
        return read_log(sys.stdin.buffer)
    except OSError as error:
        raise unreadable(log, error) from error


def _text(finding: Finding) -> str:
    where = f" on {finding.device}" if finding.device else ""
    times = f", {finding.count} times" if finding.count > 1 else ""
    level = " (only a warning)" if finding.warning else ""
    unnamed = _UNNAMED.get(finding.cause, "An op")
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
