"""Refusing a plan in which some op has no kernel."""

from collections.abc import Sequence

from resolver import dtypes
from resolver.errors import FindingError
from resolver.plan import Gap


def require_no_gaps(gaps: Sequence[Gap], who: str = "no library can", advice: str = "") -> None:
    if gaps:
        need, more = gaps[0].need, len(gaps) - 1
        types = f" ({dtypes.describe(need.types)})" if need.types else ""
        others = f" `resolver ops-to-targets` lists {more} more." if more and not advice else ""
        raise FindingError(
            f"{who} run {need.op}{types}: {gaps[0].message}", (advice or gaps[0].advice) + others
        )
