"""The verdict on a BUILD file or a library: what some models need that it lacks."""

from collections.abc import Iterable
from dataclasses import dataclass

from resolver import dtypes
from resolver.model import Need
from resolver.plan import Gap, Kind


@dataclass(frozen=True)
class Missing:
    need: Need
    kind: Kind
    targets: tuple[str, ...] = ()
    """The deps that would provide it. Empty where none can."""
    message: str = ""

    @classmethod
    def from_gap(cls, gap: Gap) -> "Missing":
        return cls(gap.need, gap.kind, (), f"{gap.message}. {gap.advice}")


@dataclass(frozen=True)
class Verdict:
    missing: tuple[Missing, ...]
    unused: tuple[str, ...] = ()
    """The labels that nothing needs."""
    notes: tuple[str, ...] = ()


def distinct(missing: Iterable[Missing]) -> tuple[Missing, ...]:
    """One for each op and dtypes, sorted."""
    keyed = {(m.need.op, dtypes.describe(m.need.types), m.targets): m for m in missing}
    return tuple(keyed[key] for key in sorted(keyed))
