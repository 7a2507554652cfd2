"""Explaining an error text.

`cleaning` repairs it, `symptoms` finds the `wordings` in it, `details` reads each one, `situation`
tells what kind of program wrote them, and `diagnosis` picks one of the `cures`.
"""

import io

from resolver.explain.diagnosis import Finding, diagnose
from resolver.explain.symptoms import read_log
from resolver.index import Index
from resolver.plan.selection import select_index

__all__ = ["Finding", "explain_text"]


def explain_text(text: str | bytes, index: Index | None = None) -> list[Finding]:
    """The distinct registration errors in a text, each with its cause and its cure."""
    data = text.encode(errors="replace") if isinstance(text, str) else text
    reading = read_log(io.BytesIO(data))
    index = index or select_index(version=reading.version).index
    return [diagnose(symptom, index) for symptom in reading.symptoms]
