"""Advice for a library that `resolver build` made."""

import shlex

from resolver import dtypes
from resolver.explain.fixes import kernels, xla
from resolver.explain.fixes.case import Case, Fix
from resolver.explain.records import Cause
from resolver.index.history import add_ons_with, describe
from resolver.model.requested import RequestedOp
from resolver.plan import Kind, add_ons, gaps
from resolver.plan.xla import OWN_KERNELS

_OURS = "This library is from `resolver build`, and has only what it was built for."
_REBUILD = (
    "Build it again with the command that the error gives, for all of your models and with the "
    "--op flags that it had."
)
_CHECK = "`resolver check MODEL --library LIB` lists all that a model lacks."


def lacks_op(case: Case) -> Fix:
    op, symptom = case.op, case.symptom
    if not op:
        return Fix(symptom.kind, [_OURS, _REBUILD, _CHECK])
    op_def = case.index.op(op)
    if op_def is None:
        return _not_in_the_release(case)
    if not case.kernels("CPU") and op not in OWN_KERNELS:
        return xla.not_linked(case) if xla.lacks_xla(case) else kernels.no_kernel(case)
    types = {
        name: (value,) if isinstance(value, str) else value
        for name, value in symptom.types.items()
        if name in op_def.attrs
    }
    subject = f"{op} for {dtypes.describe(symptom.types)}" if types else op
    flag = shlex.quote(str(RequestedOp(op, types)))
    sentences = [
        f"{_OURS} It lacks {subject}.",
        _REBUILD,
        f"If it is the program that runs it, and no model, add --op {flag} to that command.",
        _CHECK,
    ]
    return Fix(symptom.kind, sentences)


def lacks_function(case: Case) -> Fix:
    name = case.symptom.subject
    advice = (
        "Build it again with --eager, and with an --op flag for each op that the program runs."
        if case.symptom.remedy
        else f"No flag brings {name} in: the program needs the official libtensorflow."
    )
    return Fix(Cause.LINK_ERROR, [_OURS, advice])


def _not_in_the_release(case: Case) -> Fix:
    op, version = case.op, case.index.release.version
    if defined := case.history.defined:
        advice = (
            f"{op} is in TensorFlow {describe(defined)}, and `resolver build` compiles {version}. "
            "Export the model with that version, or use the official library of a release that "
            "has the op."
        )
        return Fix(Kind.VERSION_SKEW, [advice])
    if gaps.is_function_name(op):
        return Fix(Kind.MISSING_OP_DEF, [f"The library lacks {op}.", gaps.where_defined(op)])
    packages = add_ons_with(op)
    sentences = [
        add_ons.owners(op, packages) if packages else f"No release of TensorFlow defines {op}.",
        add_ons.IN_RESOLVERS_LIBRARY,
    ]
    return Fix(Cause.ADD_ON_PACKAGE if packages else Kind.MISSING_OP_DEF, sentences)
