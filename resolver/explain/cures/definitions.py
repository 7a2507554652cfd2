"""Cures for an op or an attribute that the runtime does not know."""

from resolver.explain.cures import runtimes
from resolver.explain.cures.case import CHECK, Case, Cure
from resolver.explain.records import Cause
from resolver.explain.situation import Runtime
from resolver.index.history import Releases, add_ons_with, describe, known_releases
from resolver.index.history.releases import position
from resolver.plan import Kind, add_ons, gaps


def undefined_op(case: Case) -> Cure:
    op, defined = case.op, case.past.defined
    if not defined and not case.index.op(op):
        return _not_tensorflows(case)
    if not defined:
        return _left_out(case)
    lacking = case.may_lack(defined)
    if not case.index.op(op) or (lacking and len(lacking) == len(case.symptom.situation.releases)):
        return _other_release(case, certain=True)
    if lacking and case.runtime not in (Runtime.BAZEL, Runtime.MAKEFILE):
        return _other_release(case, certain=case.runtime.is_stock)
    # TensorFlow 1's wheels have some of contrib's ops built in, which its other runtimes lack.
    if case.runtime.is_stock and any(each.is_contrib for each in add_ons_with(op)):
        return _other_release(case, certain=True)
    return _left_out(case)


def unknown_attribute(case: Case) -> Cure:
    name, op = case.symptom.attribute, case.op
    releases = case.past.having(name)
    said = [f"The model is newer than its runtime, whose {op or 'op'} has no attribute {name!r}."]
    if case.symptom.warning:
        said.append(
            "This runtime logs that and ignores the attribute, which is harmless unless its value "
            "changes what the op computes."
        )
    if releases:
        said += [_arrival("The attribute", releases), *runtimes.upgrade(case, releases)]
    else:
        newest = known_releases()[-1]
        said += [
            f"No release up to {newest} has it, so a fork or a nightly build wrote the model."
            if case.past.defined
            else "",
            "No dep helps. Upgrade the runtime, or export the model with the runtime's version.",
        ]
    said.append("If the attribute has its default value, strip_default_attrs=True leaves it out.")
    return Cure(Kind.VERSION_SKEW, [*said, runtimes.REQUIRES])


def orphan_kernel(case: Case) -> Cure:
    targets = [] if case.runtime.is_stock else case.op_library()
    harmless = (
        f"A kernel for {case.op} is linked without the op's definition. That is harmless unless "
        "the model uses the op."
    )
    silence = f"To silence the warning, add {targets[0] if targets else 'its op library'}."
    if case.runtime.is_stock:
        silence = "It is a flaw of this prebuilt runtime, which another release may not have."
    return Cure(Kind.UNKNOWN_OP_WARNING, [harmless, silence], targets)


def _arrival(subject: str, releases: Releases) -> str:
    if len(releases) == len(known_releases()) - position(releases[0]):
        return f"{subject} came in TensorFlow {releases[0]}."
    return f"{subject} is only in TensorFlow {describe(releases)}."


def _not_tensorflows(case: Case) -> Cure:
    op = case.op
    if packages := add_ons_with(op):
        said = [add_ons.owners(op, packages), runtimes.load_add_on(case, packages[0])]
        return Cure(Cause.ADD_ON_PACKAGE, said)
    if gaps.is_function_name(op) or gaps.is_tensorrt_op(op) or gaps.versions_defining(op):
        return Cure(
            Kind.MISSING_OP_DEF, [f"The binary does not define {op}.", gaps.where_defined(op)]
        )
    family = f" of {op.partition('>')[0]}" if ">" in op else ""
    return Cure(
        Kind.MISSING_OP_DEF,
        [
            f"No release of TensorFlow up to {known_releases()[-1]} defines {op}, so it is a "
            f"custom op{family}, from the code that made the model.",
            runtimes.load_custom_op(case),
        ],
    )


def _other_release(case: Case, *, certain: bool) -> Cure:
    """The runtime is of a release that lacks the op. If that is not certain, it is likeliest."""
    op, defined = case.op, case.past.defined
    is_current = defined[-1] == known_releases()[-1]
    verdict = f"the model is newer {'' if is_current else 'or older '}than its runtime"
    lead, less_likely, targets = f"So {verdict}, and no dep helps.", "", []
    if not certain and case.runtime is Runtime.UNKNOWN:
        targets = _deps(case)
        lead = f"{runtimes.UNTOLD} Most likely it is a prebuilt one, and {verdict}."
        less_likely = (
            "Less likely, it is a recent enough build that leaves ops out: a Bazel build needs "
            f"{' and '.join(targets)} in its deps, and a mobile build their files in its lists."
        )
    elif not certain:
        lead = f"Most likely {verdict}."
        less_likely = "If the library is a selective build, write its ops_to_register.h again."
    origins = [
        f"It began in {origin.package}: with a TensorFlow of that time, Python must `import "
        f"{origin.module}` before loading the model."
        for origin in add_ons_with(op)[:1]
    ]
    said = [_arrival(op, defined), lead, *runtimes.upgrade(case, defined), *origins, less_likely]
    return Cure(Kind.VERSION_SKEW, [*said, runtimes.REQUIRES], targets)


def _left_out(case: Case) -> Cure:
    """The runtime's release may well have the op, so its build has left it out."""
    op, defined, op_def = case.op, case.past.defined, case.index.op(case.op)
    targets = _deps(case)
    sources = [*sorted({k.source for k in case.kernels("CPU")}), op_def.source if op_def else ""]
    in_lists, lists = runtimes.add_to_file_lists(case, list(filter(None, sources)))
    in_bazel = (
        f"{' and '.join(targets) or sources[-1]} to its deps, and the op to its ops_to_register.h "
        "if it has one."
    )
    said = [f"The binary does not define {op}."]
    if defined and defined[0] != known_releases()[0]:
        said.append(f"{_arrival('The op', defined)} If the runtime is older, upgrade it first.")
    if case.runtime is Runtime.BAZEL:
        return Cure(Kind.MISSING_OP_DEF, [*said, f"Add {in_bazel}", CHECK], targets)
    if case.runtime.has_file_lists or case.runtime.may_be_mobile:
        return Cure(Kind.MISSING_OP_DEF, [*said, in_lists], lists)
    if case.runtime.is_stock:
        return Cure(Kind.MISSING_OP_DEF, [*said, runtimes.reduced(case)])
    said += [runtimes.UNTOLD, f"If it is a Bazel build, add {in_bazel}"]
    return Cure(Kind.MISSING_OP_DEF, [*said, runtimes.otherwise(sources), CHECK], targets)


def _deps(case: Case) -> list[str]:
    kernels = case.kernel_targets("CPU") or case.kernel_targets("GPU")
    return list(dict.fromkeys(kernels + case.op_library()))
