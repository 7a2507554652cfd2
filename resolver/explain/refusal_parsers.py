"""Parsers for the errors of a runtime that has an op's kernel, and refuses the model anyway.

All text here has been through `cleaning`, so it has no white space.
"""

import re
from collections.abc import Iterator

from resolver.explain.parsers import OP, Message, first_match
from resolver.explain.records import Cause, Symptom
from resolver.index.history.ops import op_history
from resolver.plan import Kind

_JAX_OP = "XlaCallModule"
_NEARBY = 600
"""How many characters around a message are searched for the node that it is about."""
# The names that TensorFlow gives to the functions of a SavedModel, and to those that train.
_SAVED_FUNCTION = re.compile(r"serving_default|signature_wrapper|restored_function|PartitionedCall")
_TRAINING_FUNCTION = re.compile(r"__inference_(train|distributed|keras_scratch)")


def removed_op(message: Message) -> Iterator[Symptom]:
    # The word before the name is "Op", and the name may contain those letters too.
    names = re.findall(rf"(?=Op({OP})$)", message.before[-210:])
    op = next((name for name in names if op_history(name).defined), names[-1] if names else "")
    version = first_match(message.text, r"^\d{1,9}\.Ithasbeenremovedinversion(\d{1,9})\.")
    function = first_match(message.text[:200], r"Use(tf\.[\w.]{1,80})\(\)")
    yield Symptom(op, Cause.REMOVED_OP, subject=version, remedy=function)


def channels_first(message: Message) -> Iterator[Symptom]:
    before, after = message.before[-_NEARBY:], message.text[:_NEARBY]
    # "Default MaxPoolingGradOp" is the kernel of MaxPoolGrad.
    kernel = first_match(before, r".*(?:Default|The|of|:)([A-Z]\w{1,40}?)(?:op)?(?:currently)?$")
    names = (
        *re.findall(rf"\[Op:({OP})\]", after),
        *re.findall(rf"=({OP})\[", after),
        re.sub(r"ing|Custom|NoMask|Op", "", kernel).replace("3d", "3D"),
        # Nodes are mostly named after their op.
        *re.findall(r"(?:node|/)([A-Z][A-Za-z\d]{1,40})(?:_\d+)?['(}\]]", after + before),
    )
    op = next((name for name in names if op_history(name).having("data_format")), "")
    yield Symptom(op, Kind.DEVICE_MISMATCH, "CPU", wording="channels_first")


def no_compiler(message: Message) -> Iterator[Symptom]:
    device = "CPU" if message.text.startswith(("Host", "CPU")) else ""
    device = "GPU" if message.text.startswith(("CUDA", "ROCM", "GPU")) else device
    yield Symptom("", Cause.XLA_NOT_LINKED, device, wording="no_compiler")


def jax_version(message: Message) -> Iterator[Symptom]:
    found = re.match(r"\d{1,4}isnotsupported(bythisbuild|anymore)", message.text)
    if found:
        wording = "jax_too_old" if found[1] == "anymore" else "jax_too_new"
        limit = first_match(message.text[:100], r"Mustbe[<>]=(\d{1,2})")
        yield Symptom(_JAX_OP, Kind.VERSION_SKEW, subject=limit, wording=wording)


def jax_platform(message: Message) -> Iterator[Symptom]:
    current = first_match(message.before, r"platform([A-Za-z]{1,10})$")
    required = first_match(message.text, r"^:\[([\w,]{1,80})\]").replace(",", ", ")
    device = "GPU" if current in ("CUDA", "ROCM") else current
    yield Symptom(_JAX_OP, Kind.DEVICE_MISMATCH, device, subject=required, remedy=current)


def absent_variable(message: Message) -> Iterator[Symptom]:
    """Only in a SavedModel's function. Elsewhere, the words mostly mean an initializer not run."""
    nearby = message.before[-_NEARBY:] + message.text[: 2 * _NEARBY]
    if _SAVED_FUNCTION.search(nearby) and not _TRAINING_FUNCTION.search(nearby):
        name = first_match(message.text, r"^([\w./-]{1,200}?)(?:\.Thiscould|fromContainer)")
        yield Symptom("", Cause.UNTRACKED_VARIABLE, subject=name)


def untracked_export(message: Message) -> Iterator[Symptom]:
    yield Symptom("", Cause.UNTRACKED_VARIABLE)
