"""Find the distinct errors in a log of any length."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import IO

from resolver import dtypes
from resolver.explain.cleaning import blocks, clean
from resolver.explain.environment import EnvironmentDetector
from resolver.explain.parsers import Message
from resolver.explain.records import Cause, Symptom
from resolver.explain.symbol_names import LONGEST_SYMBOL
from resolver.explain.wordings import KEYWORDS, matches, symptoms_of, wordings_in
from resolver.index.summaries import squash
from resolver.plan import Kind

MAX_SYMPTOMS = 1000
MAX_MESSAGE = 1 << 16
"""The most characters of one message that are read."""

_MAX_SCANS = 4
"""Detecting the environment is slow, so only the log's start and first errors are scanned."""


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
    detector, overflowed = EnvironmentDetector(), False
    found: dict[tuple[str, ...], Symptom] = {}
    for symptom in (
        each for message in _messages(stream, detector) for each in symptoms_of(message)
    ):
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
    environment = detector.environment()
    symptoms = [symptom for symptom in found.values() if _is_informative(symptom, named)]
    kept = [replace(symptom, environment=environment) for symptom in symptoms]
    kept.sort(key=lambda symptom: symptom.warning)
    return Reading(kept, environment.likely_version, overflowed)


def _is_informative(symptom: Symptom, named: Collection[Kind | Cause]) -> bool:
    """Whether a symptom adds to those that name an op, whose kinds are `named`."""
    if symptom.wording == "reduced_build":
        return bool(symptom.op) or not named
    return bool(symptom.op) or symptom.kind not in named


def _messages(stream: IO[bytes], detector: EnvironmentDetector) -> Iterator[Message]:
    text, start, scans = "", 0, 0
    follows_keyword = False
    for number, block in enumerate(blocks(stream)):
        has_keyword = number == 0 or any(keyword in block for keyword in KEYWORDS)
        if has_keyword or follows_keyword:
            cleaned = clean(block)
            text += cleaned
            if scans < _MAX_SCANS and (number == 0 or wordings_in(cleaned)):
                # Scan both forms: cleaning repairs some markers, but removes those in log prefixes.
                detector.scan(text + squash(block))
                scans += 1
        follows_keyword = has_keyword
        # The end is held back, since a message there may go on in the next block.
        settled = max(len(text) - MAX_MESSAGE, start) if has_keyword else len(text)
        yield from _split(text, start, settled)
        start = min(settled, LONGEST_SYMBOL)
        text = text[settled - start :]
    yield from _split(text, start, len(text))


def _split(text: str, start: int, stop: int) -> Iterator[Message]:
    """The messages that begin between two places in a text."""
    found = matches(text, start) if start < stop else []
    ends = [match.start() for match, _ in found[1:]] + [len(text)]
    previous = 0
    for (match, wording), end in zip(found, ends, strict=False):
        if match.start() >= stop:
            return
        before = text[max(match.start() - LONGEST_SYMBOL, previous) : match.start()]
        after = text[match.end() : min(end, match.end() + MAX_MESSAGE)]
        yield Message(wording, match[1] if match.lastindex else "", before, after)
        previous = match.end()
