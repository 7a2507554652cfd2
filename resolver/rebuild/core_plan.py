"""The plan for the TensorFlow that is linked, which need not be the one that wrote the model."""

from collections.abc import Sequence
from pathlib import Path

from resolver import dtypes
from resolver.errors import FindingError
from resolver.index import Index, bundled_index
from resolver.indexer import index_checkout
from resolver.plan import Gap, Origin, Plan, make_plan
from resolver.provision.supplies import TENSORFLOW_VERSION
from resolver.rebuild.options import Listener
from resolver.tensorflow_tree.sources import series, version_of


def for_core(plan: Plan, tree: Path | None, listener: Listener) -> Plan:
    """`tree` is the source that gets compiled. None stands for the pinned release."""
    index = _index_of(plan.index, tree, listener)
    if index is plan.index:
        return plan
    own, linked = plan.index.release.version, index.release.version
    memmapped = any(provision.origin is Origin.MEMMAPPED for provision in plan.provisions)
    replanned = make_plan(plan.needs, index, memmapped=memmapped)
    require_no_gaps(
        replanned.gaps,
        f"the core of TensorFlow {linked} cannot",
        f"To link {own} instead, give --source its checkout, and --python an interpreter with the "
        "wheel of exactly that release, or build in that checkout with --runtime workspace.",
    )
    if series(own) != series(linked):
        listener.on_note(f"The labels are those of TensorFlow {own}, and the core is {linked}.")
    return replanned


def require_no_gaps(gaps: Sequence[Gap], who: str = "no library can", advice: str = "") -> None:
    if gaps:
        need, more = gaps[0].need, len(gaps) - 1
        types = f" ({dtypes.describe(need.types)})" if need.types else ""
        others = f" `resolver ops-to-targets` lists {more} more." * bool(more and not advice)
        raise FindingError(
            f"{who} run {need.op}{types}: {gaps[0].message}", (advice or gaps[0].advice) + others
        )


def _index_of(own: Index, tree: Path | None, listener: Listener) -> Index:
    wanted = series(version_of(tree) if tree else TENSORFLOW_VERSION)
    if tree and own.tree == tree.resolve():
        return own
    if own.tree is None and series(own.release.version) == wanted:
        return own
    if tree is None or wanted == series(TENSORFLOW_VERSION):
        return bundled_index(wanted)
    return index_checkout(tree, progress=listener.on_download)
