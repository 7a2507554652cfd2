"""Check models against an official TensorFlow release."""

from resolver.check.verdict import Missing, Verdict
from resolver.errors import InputError
from resolver.index.history import known_releases, release_of
from resolver.model import Needs
from resolver.plan.releases import shortfalls


def check_release(needs: Needs, release: str) -> Verdict:
    """Report what the models need and a release such as `2.9` or `2.9.1` lacks."""
    if not (known := release_of(release)):
        first, *_, last = known_releases()
        raise InputError(
            f"{release}: not a release of TensorFlow that resolver knows",
            f"Give one from {first} to {last}, or check the runtime's library with --library LIB.",
        )
    gaps, notes = shortfalls(needs, known)
    return Verdict(tuple(map(Missing.from_gap, gaps)), notes=notes)
