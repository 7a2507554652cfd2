"""Check a library's registered ops and kernels against a plan."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from resolver import dtypes
from resolver.check.library.ask import CHECK_BUILD_INSTEAD
from resolver.check.library.binary import has_grappler, is_reduced_libtensorflow
from resolver.check.library.manifest import Manifest, manifest_of
from resolver.check.verdict import Missing, Verdict, distinct, insertion_notes
from resolver.errors import InputError
from resolver.index import Index
from resolver.model import Need
from resolver.plan import Kind, Origin, Plan, Provision
from resolver.plan.certainty import CertainInsertions
from resolver.plan.gaps import alternatives, on_device, serving_kernels
from resolver.plan.refusals import refused
from resolver.plan.runtime import REWRITTEN

# These never look at the elements, except Cast, whose dtypes are known exactly.
_FOR_ANY_DTYPE = (
    *("Cast", "Const", "Identity", "IdentityN", "Placeholder", "PlaceholderWithDefault"),
    *("Reshape", "Shape", "PartitionedCall", "StatefulPartitionedCall", "VarHandleOp"),
)


def check_library(plan: Plan, library: Index) -> Verdict:
    """Report what the plan needs and a library lacks. `library` comes from `ask_library`."""
    unanswered = {problem.path for problem in library.problems} - set(REWRITTEN)
    if unknown := sorted(unanswered & {provision.need.op for provision in plan.provisions}):
        raise InputError(
            f"{library.name}: it would not list its kernels for {', '.join(unknown)}",
            CHECK_BUILD_INSTEAD,
        )
    device = plan.needs.device
    # The library may fill a gap of the index, unless TensorFlow rejects the node outright.
    refusals = refused([gap.need for gap in plan.gaps], plan.needs, plan.index)
    missing = [
        Missing.from_gap(gap)
        for gap in plan.gaps
        if gap in refusals or not _runs(gap.need, library, device)
    ]
    risky, inserted = set(), CertainInsertions(plan)
    path = Path(library.name)
    manifest = manifest_of(path)
    # The sessions of `resolver build` do not place the nodes that never run. Others need kernels.
    prunes = manifest is not None or is_reduced_libtensorflow(path)
    for provision in plan.provisions:
        is_only_loaded = provision.origin is Origin.LOADING and provision.kernel is None
        if is_only_loaded and (prunes or not provision.certain) and library.op(provision.need.op):
            continue
        if not _runs(provision.need, library, device):
            if provision.certain:
                missing.append(_missing(provision, library))
            elif not library.op(provision.need.op):
                continue  # Grappler drops a rewrite whose op is not even defined.
            elif provision in inserted and has_grappler(path):
                missing.append(Missing.from_insertion(provision, (provision.target,)))
            else:
                risky.add(provision.need.op)
    why = "which the library defines with no kernel. If Run fails on one, rebuild with --trace."
    notes = insertion_notes(risky, missing, why)
    if manifest and manifest.flags.get("select") == "types":
        registered = [p for p in plan.provisions if p.certain and _runs(p.need, library, device)]
        missing += _missing_casts(registered, manifest)
        notes += _notes_on_new_dtypes(registered, manifest)
    return Verdict(distinct(missing), (), notes)


def _missing_casts(provisions: Iterable[Provision], manifest: Manifest) -> Iterator[Missing]:
    """One kernel is registered for all casts, but it keeps only those of its models."""

    def cast(types: dtypes.Types) -> list[str]:
        # Quantized dtypes are cast as the integers that they wrap.
        return [str(types.get(name)).replace("DT_Q", "DT_") for name in ("SrcT", "DstT")]

    kept = [cast(types) for served in manifest.ops.values() for types in served]
    for provision in provisions:
        source, result = pair = cast(provision.need.types)
        if (
            provision.need.op == "Cast"
            and provision.kernel
            and source != result
            and pair not in kept
        ):
            message = "the library has Cast for other types only."
            yield Missing(provision.need, Kind.TYPE_MISMATCH, (provision.target,), message)


def _notes_on_new_dtypes(provisions: Iterable[Provision], manifest: Manifest) -> tuple[str, ...]:
    """A kernel that is registered for any dtype may have kept only the code for some."""
    ops = {
        need.op
        for need, kernel in ((each.need, each.kernel) for each in provisions)
        if kernel and need.op not in _FOR_ANY_DTYPE and (served := manifest.ops.get(need.op))
        if dtypes.flatten({k: v for k, v in need.types.items() if k not in kernel.constraints})
        - set().union(*map(dtypes.flatten, served))
    }
    if not ops:
        return ()
    return (
        f"the library was built for other dtypes of {', '.join(sorted(ops))}, and may lack the "
        "code for these. `resolver verify` runs the model to find out.",
    )


def _runs(need: Need, library: Index, device: str) -> bool:
    if need.op in REWRITTEN:
        return library.op(need.op) is not None
    devices = {need.device} if device == "GPU" and need.device else {"CPU", device}
    return any(serving_kernels(need, library, each) for each in devices)


def _missing(provision: Provision, library: Index) -> Missing:
    need, targets = provision.need, (provision.target,)
    op_def = library.op(need.op)
    if op_def is None:
        both = dict.fromkeys(filter(None, (*targets, provision.op_target)))
        return Missing(need, Kind.MISSING_OP_DEF, tuple(both))
    kernels = [
        k for k in on_device(library.kernels(need.op), provision.device) if k.label == need.label
    ]
    if not kernels:
        return Missing(need, Kind.MISSING_KERNEL, targets)
    existing, _ = alternatives(need, op_def, kernels)
    message = f"the library has {need.op} for other types only; {existing}."
    return Missing(need, Kind.TYPE_MISMATCH, targets, message)
