"""Check an existing `ops_to_register.h` against a plan."""

from resolver.check.header.reading import ParsedHeader, read_header
from resolver.check.verdict import Missing, Verdict, distinct, insertion_notes
from resolver.host.files import StrPath
from resolver.plan import Kind, Plan, Provision


def check_header(plan: Plan, path: StrPath) -> Verdict:
    """Report what the plan needs and an `ops_to_register.h` would leave unregistered."""
    header = read_header(path)
    missing = [Missing.from_gap(gap) for gap in plan.gaps]
    risky = set()
    for provision in plan.provisions:
        if found := _excluded(provision, header, plan):
            if provision.certain:
                missing.append(found)
            elif found.kind is not Kind.MISSING_OP_DEF:
                risky.add(provision.need.op)
    why = "which the header registers without a kernel. If Run fails, regenerate the header."
    notes = list(insertion_notes(risky, missing, why))
    known = (kernel.class_name.replace(" ", "") for kernel in plan.index.all_kernels())
    if missing and (unknown := set(header.classes.names).difference(known)):
        notes.append(
            f"TensorFlow {plan.index.release.version} has no kernel class {min(unknown)}, which "
            "the header lists. Class names differ between releases: give --tf the one you build."
        )
    return Verdict(distinct(missing), (), tuple(notes))


def _excluded(provision: Provision, header: ParsedHeader, plan: Plan) -> Missing | None:
    need, kernel = provision.need, provision.kernel
    # The ops of system kernels, such as _Arg, are system ops too: no header can leave them out.
    is_system = any(each.system for each in plan.index.kernels(need.op))
    if not (is_system or header.ops.admits(need.op)):
        kind, message = Kind.MISSING_OP_DEF, "the header does not admit the op."
    elif kernel and not (kernel.system or header.classes.admits(kernel.class_name)):
        kind, message = Kind.MISSING_KERNEL, f"the header does not admit {kernel.class_name}."
    elif need.op == "SymbolicGradient" and not header.has_gradients:
        kind, message = Kind.MISSING_KERNEL, "SHOULD_REGISTER_OP_GRADIENT is false."
    else:
        return None
    return Missing(need, kind, message=message, is_excluded=True)
