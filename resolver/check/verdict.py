"""The result of a check: what the models need that a BUILD file, header or library lacks."""

from collections.abc import Iterable
from dataclasses import dataclass

from resolver import dtypes
from resolver.model import Need
from resolver.plan import Gap, Kind, Provision
from resolver.plan.records import StrEnum


class Fault(StrEnum):
    """The findings that are not about a particular op. The values appear in JSON output."""

    MISSING_SESSION = "missing-session"
    REPEATED_LABEL = "repeated-label"


@dataclass(frozen=True)
class Missing:
    need: Need
    """For a `Fault`, the need's op is empty."""
    kind: Kind | Fault
    targets: tuple[str, ...] = ()
    """The deps that would provide the op. Empty if there are none."""
    message: str = ""
    where: tuple[str, ...] = ()
    """The configurations that lack the op. Empty if all of them do."""
    is_excluded: bool = False
    """TensorFlow has the op or kernel, but the header excludes it."""

    @property
    def is_fixable(self) -> bool:
        """Whether patching, rebuilding or regenerating the checked file would fix this."""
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
    """The rule that was checked, for a BUILD file."""


def insertion_notes(ops: Iterable[str], missing: Iterable[Missing], why: str) -> tuple[str, ...]:
    """A note on the ops that the runtime may insert, except those already reported missing."""
    risky = sorted(set(ops) - {item.need.op for item in missing})
    return (f"the runtime may insert {', '.join(risky)}, {why}",) if risky else ()


def distinct(missing: Iterable[Missing]) -> tuple[Missing, ...]:
    """Remove duplicates, and sort by op and dtypes."""
    keyed = {
        (m.need.op, dtypes.describe(m.need.types), m.targets, "" if m.need.op else m.message): m
        for m in missing
    }
    return tuple(keyed[key] for key in sorted(keyed))
