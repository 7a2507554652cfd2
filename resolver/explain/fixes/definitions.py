"""Advice for an op or an attribute that the runtime does not know."""

from resolver.explain.environment import Runtime
from resolver.explain.fixes import runtimes
from resolver.explain.fixes.case import Case, Fix
from resolver.explain.records import Cause
from resolver.index.history import AddOn, Releases, add_ons_with, describe, known_releases
from resolver.index.history.releases import position
from resolver.plan import Kind, add_ons, gaps


def undefined_op(case: Case) -> Fix:
    op, defined = case.op, case.history.defined
    if not defined:
        return _left_out(case) if case.index.op(op) else _third_party_op(case)
    lacking = case.may_lack(defined)
    contrib = [each for each in add_ons_with(op) if each.is_contrib]
    if contrib and case.runtime.is_stock and defined[-1] == known_releases()[-1]:
        return _moved_from_contrib(case, contrib[0])
    if not case.index.op(op) or (
        lacking and len(lacking) == len(case.symptom.environment.releases)
    ):
        return _other_release(case, certain=True)
    if lacking and case.runtime not in (Runtime.BAZEL, Runtime.MAKEFILE):
        return _other_release(case, certain=case.runtime.is_stock)
    if case.runtime.is_stock and contrib:
        return _other_release(case, certain=True)
    return _left_out(case)


def unknown_attribute(case: Case) -> Fix:
    name, op = case.symptom.attribute, case.op
    releases = case.history.having(name)
    sentences = [
        f"The model is newer than its runtime, whose {op or 'op'} has no attribute {name!r}."
    ]
    if case.symptom.warning:
        sentences.append(
            "This runtime logs that and ignores the attribute, which is harmless unless its value "
            "changes what the op computes."
        )
    if releases:
        sentences += [_availability("The attribute", releases), *runtimes.upgrade(case, releases)]
    else:
        newest = known_releases()[-1]
        sentences += [
            f"No release up to {newest} has it, so a fork or a nightly build wrote the model."
            if case.history.defined
            else "",
            "No dep helps. Upgrade the runtime, or export the model with the runtime's version.",
        ]
    sentences.append(
        "If the attribute has its default value, strip_default_attrs=True leaves it out."
    )
    return Fix(Kind.VERSION_SKEW, [*sentences, runtimes.REQUIRES if releases else ""])


def orphan_kernel(case: Case) -> Fix:
    targets = [] if case.runtime.is_stock else case.op_library()
    harmless = (
        f"A kernel for {case.op} is linked without the op's definition. That is harmless unless "
        "the model uses the op."
    )
    silence = f"To silence the warning, add {targets[0] if targets else 'its op library'}."
    if case.runtime.is_stock:
        silence = "It is a flaw of this prebuilt runtime, which another release may not have."
    return Fix(Kind.UNKNOWN_OP_WARNING, [harmless, silence], targets)


def _availability(subject: str, releases: Releases) -> str:
    if len(releases) == len(known_releases()) - position(releases[0]):
        return f"{subject} came in TensorFlow {releases[0]}."
    return f"{subject} is only in TensorFlow {describe(releases)}."


def _third_party_op(case: Case) -> Fix:
    op = case.op
    if packages := add_ons_with(op):
        sentences = [add_ons.owners(op, packages), runtimes.load_add_on(case, packages[0])]
        return Fix(Cause.ADD_ON_PACKAGE, sentences)
    if gaps.is_function_name(op) or gaps.is_tensorrt_op(op) or gaps.versions_defining(op):
        return Fix(
            Kind.MISSING_OP_DEF, [f"The binary does not define {op}.", gaps.where_defined(op)]
        )
    family = f" of {op.partition('>')[0]}" if ">" in op else ""
    return Fix(
        Kind.MISSING_OP_DEF,
        [
            f"No release of TensorFlow up to {known_releases()[-1]} defines {op}, so it is a "
            f"custom op{family}, from the code that made the model.",
            runtimes.load_custom_op(case),
        ],
    )


def _moved_from_contrib(case: Case, add_on: AddOn) -> Fix:
    """Advice for an op that began in tf.contrib, and is in TensorFlow 2's core.

    The history is read from wheels. Those of TensorFlow 1 have some of contrib's ops built in,
    which its other runtimes lack, so it cannot tell which release of TensorFlow 1 would do.
    """
    in_core = tuple(each for each in case.history.defined if not each.startswith("1."))
    sentences = [
        f"{case.op} began in {add_on.package}, which a prebuilt TensorFlow 1 does not load by "
        f"itself. It is in the core library of TensorFlow {describe(in_core)}.",
        runtimes.load_add_on(case, add_on),
        "Or move to TensorFlow 2.",
        runtimes.upgrade(case, in_core)[0],
    ]
    return Fix(Cause.ADD_ON_PACKAGE, sentences)


def _other_release(case: Case, *, certain: bool) -> Fix:
    """Advice for a runtime whose release certainly, or most likely, lacks the op."""
    op, defined = case.op, case.history.defined
    is_current = defined[-1] == known_releases()[-1]
    verdict = f"the model is newer {'' if is_current else 'or older '}than its runtime"
    lead, less_likely, targets = f"So {verdict}, and no dep helps.", "", []
    if not certain and case.runtime is Runtime.UNKNOWN:
        targets = _deps(case)
        lead = f"{runtimes.UNKNOWN_BUILD} Most likely it is a prebuilt one, and {verdict}."
        less_likely = (
            "Less likely, it is a recent enough build that leaves ops out: a Bazel build needs "
            f"{' and '.join(targets)} in its deps, and a mobile build their files in its lists."
        )
    elif not certain:
        lead = f"Most likely {verdict}."
        less_likely = "If the library is a selective build, regenerate its ops_to_register.h."
    origins = [
        f"It began in {origin.package}: with a TensorFlow of that time, Python must `import "
        f"{origin.module}` before loading the model."
        for origin in add_ons_with(op)[:1]
    ]
    how = [*runtimes.upgrade(case, defined), *origins, less_likely, runtimes.REQUIRES]
    return Fix(Kind.VERSION_SKEW, [_availability(op, defined), lead, *how], targets)


def _left_out(case: Case) -> Fix:
    """Advice for a runtime whose release has the op, but whose build left it out."""
    op, defined, op_def = case.op, case.history.defined, case.index.op(case.op)
    sources = [*sorted({k.source for k in case.kernels("CPU")}), op_def.source if op_def else ""]
    how, targets = runtimes.add_to_build(case, list(filter(None, sources)), _deps(case))
    lead = f"The binary does not define {op}."
    if defined and defined[0] != known_releases()[0]:
        lead += f" {_availability('The op', defined)} If the runtime is older, upgrade it first."
    return Fix(Kind.MISSING_OP_DEF, [lead, *how], targets)


def _deps(case: Case) -> list[str]:
    kernels = case.kernel_targets("CPU") or case.kernel_targets("GPU")
    return list(dict.fromkeys(kernels + case.op_library()))
