"""Finding the distinct errors in a log, however long it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import IO

from resolver import dtypes
from resolver.explain.cleaning import blocks, clean
from resolver.explain.records import Symptom as Symptom
from resolver.explain.situation import Signs
from resolver.explain.wordings import HINTS, WORDINGS, Message, symptoms_of
from resolver.index.summaries import squash

MAX_SYMPTOMS = 1000
MAX_MESSAGE = 1 << 16
"""How far a message is followed, in characters."""

_LEAD_IN = 400
"""How far back a message is followed, to the start of its line in the log."""
_ANY = re.compile("|".join(pattern for pattern, _ in WORDINGS.values()))


@dataclass
class Reading:
    symptoms: list[Symptom]
    version: str = ""
    """The TensorFlow version that the log states, or that its wording points to."""
    overflowed: bool = False


def read_log(stream: IO[bytes]) -> Reading:
    """The distinct errors in a log: the fatal ones in order, then the warnings.

    Time is linear in its size, and memory is bounded.
    """
    signs, overflowed = Signs(), False
    found: dict[tuple[str, ...], Symptom] = {}
    for symptom in (each for message in _messages(stream, signs) for each in symptoms_of(message)):
        types = dtypes.describe(symptom.types)
        key = (symptom.op, symptom.kind, symptom.device, types, symptom.attribute, symptom.subject)
        if first := found.get(key):
            fuller = max(first, symptom, key=lambda each: len(each.listed))
            warning = first.warning and symptom.warning
            found[key] = replace(fuller, count=first.count + 1, warning=warning)
        # Warnings may be many, and must leave room for the fatal error that follows them.
        elif len(found) < (MAX_SYMPTOMS // 2 if symptom.warning else MAX_SYMPTOMS):
            found[key] = symptom
        else:
            overflowed = True
    named = {symptom.kind for symptom in found.values() if symptom.op}
    situation = signs.situation()
    kept = [replace(s, situation=situation) for s in found.values() if s.op or s.kind not in named]
    kept.sort(key=lambda symptom: symptom.warning)
    return Reading(kept, situation.likely_version, overflowed)


def _messages(stream: IO[bytes], signs: Signs) -> Iterator[Message]:
    text, start = "", 0
    follows_hint = False
    for block in blocks(stream):
        has_hint = any(hint in block for hint in HINTS)
        if has_hint or follows_hint:
            cleaned = clean(block)
            # Cleaning repairs some signs, and takes away those that are a line's prefix.
            signs.look_at(cleaned + squash(block))
            text += cleaned
        follows_hint = has_hint
        # The end is held back, since a message there may go on in the next block.
        settled = max(len(text) - MAX_MESSAGE, start) if has_hint else len(text)
        yield from _split(text, start, settled)
        start = min(settled, _LEAD_IN)
        text = text[settled - start :]
    yield from _split(text, start, len(text))


def _split(text: str, start: int, stop: int) -> Iterator[Message]:
    """The messages that begin between two places in a text."""
    matches = _ANY.finditer(text, start) if start < stop else iter(())
    match, previous = next(matches, None), 0
    while match and match.start() < stop:
        following = next(matches, None)
        end = min(following.start() if following else len(text), match.end() + MAX_MESSAGE)
        group = match.lastindex or 1
        before = text[max(match.start() - _LEAD_IN, previous) : match.start()]
        yield Message(list(WORDINGS)[group - 1], match[group], before, text[match.end() : end])
        previous = match.end()
        match = following
