"""Refusing a plan in which some op has no kernel."""

from collections.abc import Sequence

from resolver import dtypes
from resolver.errors import FindingError
from resolver.plan import Gap, Kind, add_ons
from resolver.plan.gaps import is_custom_op

_LACKING_PART = {Kind.MISSING_OP_DEF: "definition", Kind.MISSING_KERNEL: "kernel"}


def require_no_gaps(gaps: Sequence[Gap], who: str = "no library can", advice: str = "") -> None:
    if not gaps:
        return
    gap, more = gaps[0], len(gaps) - 1
    need = gap.need
    subject = need.op + (f" ({dtypes.describe(need.types)})" if need.types else "")
    others = f" `resolver ops-to-targets` lists {more} more." if more and not advice else ""
    # An unknown op that no node has was typed by the user, and the gap's own advice suits that.
    if gap.kind in _LACKING_PART and need.examples and is_custom_op(need.op):
        raise FindingError(
            f"{subject} is a custom op, and no source gives its {_LACKING_PART[gap.kind]}",
            add_ons.in_a_build(need.op) + others,
        )
    raise FindingError(f"{who} run {subject}: {gap.message}", (advice or gap.advice) + others)
