"""Find the errors in a log that keep a model from loading or running, and say how to fix each.

`cleaning` strips the log's formatting, `symptoms` searches it for the known `wordings`, and
`environment` detects which kind of program wrote it. `diagnosis` then picks one of the `fixes`.
"""

import io

from resolver.explain.diagnosis import Finding, diagnose
from resolver.explain.symptoms import read_log
from resolver.index import Index
from resolver.plan.selection import select_index

__all__ = ["Finding", "explain_text"]


def explain_text(text: str | bytes, index: Index | None = None) -> list[Finding]:
    """The distinct known errors in a text, each with its cause and its fix."""
    data = text.encode(errors="replace") if isinstance(text, str) else text
    reading = read_log(io.BytesIO(data))
    index = index or select_index(version=reading.version).index
    return [diagnose(symptom, index) for symptom in reading.symptoms]
