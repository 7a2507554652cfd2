"""The verdict on a BUILD file, a header or a library: what some models need that it lacks."""

from collections.abc import Iterable
from dataclasses import dataclass

from resolver import dtypes
from resolver.model import Need
from resolver.plan import Gap, Kind, Provision
from resolver.plan.records import StrEnum


class Fault(StrEnum):
    """The findings that concern no one op, spelled as the JSON document spells them."""

    MISSING_SESSION = "missing-session"
    REPEATED_LABEL = "repeated-label"


@dataclass(frozen=True)
class Missing:
    need: Need
    """Its op is empty for a `Fault`."""
    kind: Kind | Fault
    targets: tuple[str, ...] = ()
    """The deps that would provide it. Empty where none can."""
    message: str = ""
    where: tuple[str, ...] = ()
    """The configurations that lack it. Empty where all do."""
    is_excluded: bool = False
    """The tree has it, and a header keeps it out."""

    @property
    def is_fixable(self) -> bool:
        """Whether patching, rebuilding or writing the subject again would give it."""
        return self.is_excluded or bool(self.targets)

    @classmethod
    def from_gap(cls, gap: Gap) -> "Missing":
        return cls(gap.need, gap.kind, (), f"{gap.message}. {gap.advice}")

    @classmethod
    def from_insertion(cls, provision: Provision, targets: tuple[str, ...]) -> "Missing":
        """The kernel of an op that Grappler is sure to insert."""
        message = "the model does not hold this op, but Grappler inserts it, and Run then fails."
        return cls(provision.need, Kind.MISSING_KERNEL, targets, message)


@dataclass(frozen=True)
class Verdict:
    missing: tuple[Missing, ...]
    unused: tuple[str, ...] = ()
    """The labels that nothing needs."""
    notes: tuple[str, ...] = ()
    rule: str = ""
    """The rule that was judged, for a BUILD file."""


def insertion_notes(ops: Iterable[str], missing: Iterable[Missing], why: str) -> tuple[str, ...]:
    """A note on the ops that the runtime may insert, but for those that are missing anyway."""
    risky = sorted(set(ops) - {item.need.op for item in missing})
    return (f"the runtime may insert {', '.join(risky)}, {why}",) if risky else ()


def distinct(missing: Iterable[Missing]) -> tuple[Missing, ...]:
    """One for each op and dtypes, sorted."""
    keyed = {
        (m.need.op, dtypes.describe(m.need.types), m.targets, "" if m.need.op else m.message): m
        for m in missing
    }
    return tuple(keyed[key] for key in sorted(keyed))
