"""Check `tf_op_files.txt`, the list of sources that TensorFlow 1's Makefile build compiles."""

import re

from resolver.buildfile.coverage import Catalogue, Coverage
from resolver.buildfile.mobile import FEW_TYPES, element_types
from resolver.buildfile.review import wanted
from resolver.check.verdict import Missing, Verdict, distinct
from resolver.errors import InputError
from resolver.host.files import StrPath, decode, read_bytes
from resolver.plan import Kind, Plan

MAX_BYTES = 16 << 20

# The Makefile compiles every file in these folders, listed or not.
_ALWAYS_COMPILED = re.compile(r"tensorflow/core/(?:common_runtime|framework|graph|util)/[^/]+")
_SOURCE = re.compile(r"(?:.*/)?(tensorflow/(?:core|contrib|c)/.+)")


def read_sources(path: StrPath) -> list[str]:
    """The listed files, relative to the checkout. Text after `#` is a comment."""
    words = re.sub(r"#[^\r\n]*", "", decode(read_bytes(path, MAX_BYTES))).replace("\\", "/").split()
    sources = [match[1] for word in words if (match := _SOURCE.fullmatch(word))]
    if not any(source.endswith(".cc") for source in sources):
        raise InputError(
            f"{path}: it lists no source file of TensorFlow",
            "Give a list such as tf_op_files.txt, with lines like tensorflow/core/ops/no_op.cc.",
        )
    return sources


def check_sources(plan: Plan, path: StrPath) -> Verdict:
    """Report what the plan needs and the list lacks. The verdict's targets are file paths."""
    coverage = Coverage(Catalogue(plan.index), ())
    coverage.sources.update(read_sources(path))
    files = (each.source for p in plan.provisions for each in (p.op_def, p.kernel) if each)
    coverage.sources.update(filter(_ALWAYS_COMPILED.fullmatch, files))
    missing = [Missing.from_gap(gap) for gap in plan.gaps]
    doubtful = set()
    for provision in wanted(plan, coverage):
        kernel, is_defined = provision.kernel, coverage.has_definition(provision)
        lacking = [kernel.source] if kernel and not coverage.has_kernel(provision) else []
        lacking += [] if is_defined else [provision.op_def.source]
        if lacking and provision.certain:
            kind = Kind.MISSING_KERNEL if is_defined else Kind.MISSING_OP_DEF
            missing.append(Missing(provision.need, kind, tuple(dict.fromkeys(lacking))))
        elif lacking:
            doubtful.update(lacking)
    notes = []
    if doubtful:
        notes.append(f"a desktop build's Grappler may insert ops of {', '.join(sorted(doubtful))}.")
    if rare := sorted(element_types(plan.provisions) - FEW_TYPES):
        notes.append(
            f"for Android, iOS and the Raspberry Pi, the Makefile leaves out most kernels for "
            f"{', '.join(rare)}, unless ANDROID_TYPES keeps them. A list of files cannot show that."
        )
    return Verdict(distinct(missing), (), tuple(notes))
