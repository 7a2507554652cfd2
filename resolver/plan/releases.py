"""Work out which official TensorFlow releases can run some models, and why."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from resolver import dtypes
from resolver.errors import InputError
from resolver.index import bundled_index, bundled_versions
from resolver.index.history import OpHistory, Releases, describe, known_releases, op_history
from resolver.index.history.borrowing import index_of_release
from resolver.index.history.ops import known_ops
from resolver.index.history.releases import ANNOTATIONS, IGNORES_UNKNOWN_ATTRS, position, printing
from resolver.model import Need, Needs
from resolver.model.calls import UNCALLED, UNREACHED
from resolver.model.requested import RequestedOp
from resolver.plan import gaps
from resolver.plan.records import Gap, Kind
from resolver.plan.refusals import refusals
from resolver.plan.requested import stated_types, with_suggestion
from resolver.plan.runtime import REWRITTEN


@dataclass(frozen=True)
class Requirement:
    """One thing that some nodes require of a runtime, and the releases that provide it."""

    need: Need
    what: str
    """`op`, `attribute`, `default` (of an attribute that the nodes leave out), `kernel`, or
    `acceptance` (of nodes that other releases refuse)."""
    releases: Releases
    attribute: str = ""
    ignorable: bool = False
    """The nodes' results do not depend on the attribute."""
    refusal: Gap | None = None
    """For an `acceptance`, why the other releases refuse the nodes."""

    def __str__(self) -> str:
        op, types = self.need.op, dtypes.describe(self.need.types)
        return {
            "op": f"the op {op}",
            "attribute": f"the attribute {self.attribute} of {op}",
            "default": f"a default for the attribute {self.attribute} of {op}",
            "kernel": f"a CPU kernel of {op}{types and ' for ' + types}",
            "acceptance": f"support for these nodes: {self.refusal and self.refusal.message}",
        }[self.what]

    def fails_in(self, release: str) -> bool:
        """Where a release lacks the op itself, only the requirement for the op fails."""
        if self.what != "op" and release not in op_history(self.need.op).defined:
            return False
        return release not in self.releases and not self.ignored_in(release)

    def ignored_in(self, release: str) -> bool:
        lenient = self.ignorable and release in printing(IGNORES_UNKNOWN_ATTRS)
        return lenient and release not in self.releases


@dataclass(frozen=True)
class Support:
    """The releases that run some models."""

    releases: Releases
    """The releases that meet every requirement, apart from the `gaps`."""
    because: tuple[Requirement, ...]
    """The requirements that rule out the release just before the oldest supported one."""
    gaps: tuple[Gap, ...]
    """What keeps every stock release from running the models."""
    notes: tuple[str, ...]


def support(needs: Needs) -> Support:
    """The stock releases that run some models."""
    asked = requirements(needs)
    possible = [each for each in asked if each.releases]
    failures = {r: [each for each in possible if each.fails_in(r)] for r in known_releases()}
    fewest = min(map(len, failures.values()))
    best = tuple(release for release, failed in failures.items() if len(failed) == fewest)
    oldest = best[0]
    before = failures[known_releases()[position(oldest) - 1]] if position(oldest) else []
    unmet = [each for each in asked if not each.releases] + failures[oldest]
    return Support(
        best,
        tuple(each for each in before if each not in unmet),
        tuple(_gap(each, oldest) for each in unmet),
        _notes(needs, asked, oldest),
    )


def shortfalls(needs: Needs, release: str) -> tuple[tuple[Gap, ...], tuple[str, ...]]:
    """What one known release lacks, and notes on what it has."""
    asked = requirements(needs)
    unmet = tuple(_gap(each, release) for each in asked if each.fails_in(release))
    return unmet, _notes(needs, asked, release)


def requirements(needs: Needs) -> list[Requirement]:
    """The distinct requirements of some models."""
    if lite := next((model for model in needs.models if model.format == "tflite"), None):
        raise InputError(
            f"{lite.path}: a TFLite model's operators have versions of their own, which the "
            "history of TensorFlow's ops does not cover",
            "Give the SavedModel or the GraphDef that it was converted from.",
        )
    # Python defines every function of a SavedModel as it loads it, whether it is called or not.
    loads_all = any(model.format.startswith("saved_model") for model in needs.models)
    found: dict[tuple[str, Releases], Requirement] = {}
    for need in needs.items:
        if loads_all or need.dormant != UNCALLED:
            for each in (*_requirements(need, needs.device), *_acceptances(need, needs)):
                key = (str(each), each.releases)
                # An attribute that matters to one node cannot be ignored.
                if key not in found or (found[key].ignorable and not each.ignorable):
                    found[key] = each
    for request in needs.requested:
        found |= {(str(each), each.releases): each for each in _requested(request, needs.device)}
    return list(found.values())


def _requested(request: RequestedOp, device: str) -> Iterator[Requirement]:
    history = op_history(request.op)
    newest = history.definition(history.defined[-1]) if history.defined else None
    for types in stated_types(request, newest):
        # The client sets the other attributes, and an older release may do without them.
        need = Need(request.op, {name: types[name] for name in request.types})
        yield from (each for each in _requirements(need, device) if each.what != "default")


def _requirements(need: Need, device: str) -> Iterator[Requirement]:
    history = op_history(need.op)
    yield Requirement(need, "op", history.defined)
    if not history.defined:
        return
    # A NoOp is never run, so never checked. DeepSpeech keeps metadata on one.
    if need.op != "NoOp":
        yield from _attributes(need, history)
    # A session finds a kernel for every node outside functions, whether it runs or not.
    if need.dormant not in ("", UNREACHED) or need.op in REWRITTEN:
        return
    if gaps.is_python_only(bundled_index(bundled_versions()[-1]).kernels(need.op)):
        yield Requirement(need, "kernel", ())
    elif device == "CPU":
        yield Requirement(need, "kernel", gaps.releases_serving(need))


def _acceptances(need: Need, needs: Needs) -> Iterator[Requirement]:
    # Importing a graph checks its top-level nodes. A function's are checked when it is called.
    for refusing, gap in refusals(need, needs) if need.dormant in ("", UNREACHED) else ():
        others = tuple(r for r in op_history(need.op).defined if r not in refusing)
        yield Requirement(need, "acceptance", others, refusal=gap)


def _attributes(need: Need, history: OpHistory) -> Iterator[Requirement]:
    nodes = [{**variant, **need.types} for variant in need.variants or ({},)]
    defaults = {name: attr.default for _, name, attr in history.attrs if attr.optional}
    for name in sorted({name for node in nodes for name in node if not name.startswith("_")}):
        values = {node[name] for node in nodes if name in node}
        # None is a value that was not read, such as a float, so it may not be the default.
        is_default = None not in values and values == {defaults.get(name)}
        releases = history.having(name)
        yield Requirement(need, "attribute", releases, name, is_default or name in ANNOTATIONS)
    for name in sorted(name for name in defaults if any(name not in node for node in nodes)):
        demanding = {
            r for held, n, a in history.attrs if n == name and not a.optional for r in held
        }
        if demanding:
            yield Requirement(
                need, "default", tuple(r for r in history.defined if r not in demanding), name
            )


def _gap(unmet: Requirement, release: str) -> Gap:
    need = unmet.need
    if gap := unmet.refusal:
        others = f" TensorFlow {describe(unmet.releases)} accepts it." if unmet.releases else ""
        return replace(gap, advice=gap.advice + others)
    if unmet.releases:
        newer = position(release) < position(unmet.releases[-1])
        fix = "Upgrade the runtime" if newer else "Use an older runtime"
        kind = Kind.VERSION_SKEW
        if unmet.what == "kernel":
            has_others = op_history(need.op).kernels(release)
            kind = Kind.TYPE_MISMATCH if has_others else Kind.MISSING_KERNEL
        return Gap(
            need,
            kind,
            f"TensorFlow {release} lacks {unmet}, which is in {describe(unmet.releases)}",
            f"{fix}, or export the model with {release}.",
        )
    if unmet.what == "op":
        message = f"no release of TensorFlow defines {need.op}"
        gap = Gap(need, Kind.MISSING_OP_DEF, message, gaps.where_defined(need.op))
        # Only a requested op has no nodes.
        return gap if need.examples else with_suggestion(gap, list(known_ops()))
    if unmet.what == "attribute":
        message = f"no release up to {known_releases()[-1]} has {unmet}"
        return Gap(need, Kind.VERSION_SKEW, message, "Export the model with a released version.")
    defined = op_history(need.op).defined
    return gaps.diagnose(
        need, index_of_release(release if release in defined else defined[-1]), "CPU"
    )


def _notes(needs: Needs, asked: list[Requirement], release: str) -> tuple[str, ...]:
    notes = list(needs.notes)
    defined = (each for each in asked if release in op_history(each.need.op).defined)
    if ignored := [f"{r.need.op}.{r.attribute}" for r in defined if r.ignored_in(release)]:
        notes.append(
            f"TensorFlow {release} logs an error for these attributes and then ignores them, which "
            f"changes no result: {', '.join(ignored)}."
        )
    if needs.device == "GPU":
        notes.append("only ops and attributes were compared: the history has no GPU kernels.")
    return tuple(notes)
