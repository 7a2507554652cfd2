"""Work out the cause of a symptom, and choose the advice that fits the user's runtime."""

from collections.abc import Callable

from resolver.explain.environment import Runtime
from resolver.explain.fixes import (
    definitions,
    devices,
    kernels,
    linking,
    lite,
    own_library,
    refusals,
    symbols,
    xla,
)
from resolver.explain.fixes.case import CHECK, Case, Fix
from resolver.explain.records import Cause, Symptom
from resolver.explain.records import Finding as Finding
from resolver.index import Index
from resolver.model import Needs
from resolver.plan import Kind, gaps

# These symptoms need no further analysis to choose the advice.
_BY_WORDING = {
    "lite_builtin": lite.old_interpreter,
    "lite_custom": lite.custom_op,
    "channels_first": refusals.channels_first,
    "jax_too_new": xla.jax_too_new,
    "jax_too_old": xla.jax_too_old,
    "jax_platform": xla.jax_platform,
    "binding": symbols.mismatched_binding,
    "left_out": own_library.lacks_function,
}
_BY_KIND: dict[Kind | Cause, Callable[[Case], Fix]] = {
    Kind.FLEX_MISSING: lite.flex_missing,
    Kind.VERSION_SKEW: definitions.unknown_attribute,
    Kind.UNKNOWN_OP_WARNING: definitions.orphan_kernel,
    Cause.NO_SESSION_FACTORY: linking.no_session_factory,
    Cause.DUPLICATE_KERNEL: linking.duplicate,
    Cause.LINK_ERROR: symbols.undefined_symbol,
    Cause.REMOVED_OP: refusals.removed_op,
    Cause.UNTRACKED_VARIABLE: refusals.untracked_variable,
    Cause.XLA_NOT_LINKED: xla.not_linked,
}


def diagnose(symptom: Symptom, index: Index, needs: Needs | None = None) -> Finding:
    fix = _choose_fix(Case(symptom, index, needs))
    return Finding(
        symptom.op,
        symptom.device,
        symptom.types,
        Kind.PYTHON_ONLY if fix.cause is Kind.PYTHON_ONLY else symptom.kind,
        fix.cause,
        tuple(fix.targets),
        " ".join(filter(None, fix.sentences)),
        symptom.count,
        symptom.environment.runtime,
        symptom.subject if symptom.kind is Cause.LINK_ERROR or symptom.wording == "binding" else "",
        symptom.warning,
    )


def _choose_fix(case: Case) -> Fix:
    symptom = case.symptom
    if settled := _BY_WORDING.get(symptom.wording) or _BY_KIND.get(symptom.kind):
        return settled(case)
    if case.runtime is Runtime.RESOLVER and not gaps.is_python_only(case.index.kernels(case.op)):
        return own_library.lacks_op(case)
    if not symptom.op:
        return Fix(symptom.kind, ["The text does not name the op. Paste the whole error.", CHECK])
    if symptom.device.startswith(("XLA", "TPU")):
        return devices.not_compilable(case)
    if xla.lacks_xla(case):
        return xla.not_linked(case)
    if devices.is_onednn_op(symptom.op):
        return devices.onednn_only(case)
    if linking.has_dropped_registrars(case):
        return linking.dropped_registrars(case)
    if devices.is_on_plug_in(case):
        return devices.not_in_plug_in(case)
    if gaps.is_python_only(case.index.kernels(symptom.op)):
        return kernels.python_callback(case)
    if symptom.kind is Kind.MISSING_OP_DEF:
        return definitions.undefined_op(case)
    return kernels.no_kernel(case)
