"""The errors that `explain` knows: TensorFlow's in every wording since 0.9, and the linkers'.

All text here has been through `cleaning`, so it has no white space.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from resolver.explain import parsers, refusal_parsers
from resolver.explain.parsers import OP, QUOTE, Message
from resolver.explain.records import Symptom


class Wording(NamedTuple):
    words: str
    """The message's opening words. They are plain text, which is quick to search for."""
    rest: str
    """A pattern for what must follow. Its group, if it has one, is the op."""
    read: Callable[[Message], Iterator[Symptom]]


# What follows a name that is in quotes, or that a paste ends in.
_CLOSED = "['\"]|\\.\\.\\.|\u2026|$"
_LOG_LINE = r"([IWEF])(?:external/\w+/)?tensorflow/[\w/]{0,80}/(\w+)\.cc:\d+\]"

WORDINGS = {
    "no_kernel": Wording(
        "NoOpKernelwasregisteredtosupportOp",
        rf"{QUOTE}({OP}?)(?={_CLOSED}|usedby|withthese)",
        parsers.no_kernel,
    ),
    "not_on_device": Wording(
        "Noregistered", rf"{QUOTE}({OP}?){QUOTE}OpKernel(?:for|$)", parsers.no_kernel
    ),
    "no_device": Wording("Couldnotfind", "(?:valid)?devicefornode", parsers.no_kernel),
    "unplaceable": Wording(
        "NodehadnoOpKernelregisteredtosupportthisoperation:Operationwas",
        rf"({OP}?)andinputs",
        parsers.no_kernel,
    ),
    "not_compiled": Wording(
        "whentryingtocompilegraph",
        # Later releases go on with a message of its own, which says more.
        r"(?:(?!onXLA_).){0,2000}on(?=XLA_\w{3}_JIT:)(?![^(]{0,250}\(Noregistered[^(]{0,250}_JIT)",
        parsers.not_compiled,
    ),
    "pinned": Wording("nosupportedkernelfor", r"(?=\w{1,20}?devicesisavailable)", parsers.pinned),
    "colocated": Wording("groupofnodesthatrequiredincompatibledevice", "", parsers.colocation),
    "uncolocatable": Wording("nodevicetypesupportsbothofthosenodes", "", parsers.colocation),
    "undefined": Wording(
        "Optypenotregistered", rf"{QUOTE}({OP}?)(?={_CLOSED}|inbinary)", parsers.undefined
    ),
    "undefined_in_python": Wording(
        "Noopnamed", rf"({OP}?)(?=indefinedoperations)", parsers.undefined
    ),
    "undefined_in_metagraph": Wording(
        "op_dict[node.op]KeyError:", rf"u?'({OP})(?=')", parsers.undefined
    ),
    "undefined_in_graph": Wording(
        "_op_def_cache[type]KeyError:", rf"u?'({OP})(?=')", parsers.undefined
    ),
    "undefined_in_eager": Wording("isneitheratypeofaprimitive", "", parsers.undefined_in_eager),
    "reduced_build": Wording("ThisisareducedbuildofTensorFlow", "", parsers.reduced_build),
    "left_out": Wording("isleftoutofthisreducedbuildofTensorFlow", "", parsers.left_out_function),
    "removed_op": Wording("isnotavailableinGraphDefversion", "", refusal_parsers.removed_op),
    "channels_first": Wording(
        "onlysupport", r"(?:s|sthe|edfor)ND?HWC(?!or)", refusal_parsers.channels_first
    ),
    "channels_last_only": Wording("supportsonlyNHWC", "(?!or)", refusal_parsers.channels_first),
    "channels_last_on_cpu": Wording("OnlyNHWCdata_format", "", refusal_parsers.channels_first),
    "no_compiler": Wording(
        "ouldnotfindregistered",
        "(?:compiler|transfermanager|computationplacer)forplatform",
        refusal_parsers.no_compiler,
    ),
    # It mostly goes on with the wording above.
    "no_compiler_at_all": Wording(
        "Couldnotfindcompilerforplatform",
        "(?!.{0,40}ouldnotfindregisteredcompilerforplatform)",
        refusal_parsers.no_compiler,
    ),
    "jax_version": Wording("XlaCallModuleOpwithversion", "", refusal_parsers.jax_version),
    "jax_platform": Wording(
        "isnotamongtheplatformsrequiredbythemodule", "", refusal_parsers.jax_platform
    ),
    "absent_variable": Wording("Couldnotfindvariable", "", refusal_parsers.absent_variable),
    "unread_variable": Wording(
        "Errorwhilereadingresourcevariable", "", refusal_parsers.absent_variable
    ),
    "untracked_export": Wording(
        "exportafunctionwhichreferences", "(?:an)?'?untracked", refusal_parsers.untracked_export
    ),
    "cgo": Wording("couldnotdetermine", r"(?:kindofnamefor|what)C\.", parsers.undeclared),
    "dotnet_entry_point": Wording("Unabletofindanentrypointnamed'", "", parsers.undeclared),
    "c_compiler": Wording("declared", "", parsers.undeclared_dtype),
    "orphan": Wording(
        "OpKernel(", rf"['\"]?op:['\"]({OP})['\"].{{0,1000}}?\)forunknownop", parsers.orphan
    ),
    "attribute": Wording("NodeDefmentionsattr", "", parsers.attribute),
    "flex": Wording("Nodenumber", rf"\d{{1,9}}\(Flex({OP})", parsers.flex),
    "flex_unnamed": Wording(
        "TensorFlowop", r"(?:s|\(s\))[^.]{0,60}?notsupportedbythisinterpreter", parsers.flex
    ),
    "lite_unresolved": Wording("unresolvedcustomop:", r"([\w>-]{1,200})", parsers.lite_custom),
    "lite_unknown": Wording("customopforname'", r"([\w>-]{1,200})", parsers.lite_custom),
    "lite_builtin": Wording("findopforbuiltinopcode'", r"(\w{1,80})'", parsers.lite_builtin),
    "duplicate_kernel": Wording("MultipleOpKernelregistrationsmatch", "", parsers.duplicate_kernel),
    "duplicate_op": Wording("Opwithname", rf"({OP})", parsers.duplicate_op),
    "no_factory": Wording("Nosessionfactoryregistered", "", parsers.no_factory),
    "gnu_linker": Wording("undefinedreferenceto", "", parsers.link),
    "apple_linker": Wording('",referencedfrom:', "", parsers.apple_link),
    "microsoft_linker": Wording("unresolvedexternalsymbol", "", parsers.link),
    "linux_loader": Wording("undefinedsymbol:", "", parsers.link),
    "apple_loader": Wording("Symbolnotfound:", "", parsers.link),
    "apple_flat_loader": Wording("symbolnotfoundinflatnamespace", "", parsers.link),
    "android_loader": Wording("cannotlocatesymbol", "", parsers.link),
}
# After the first block, only blocks with one of these keywords are cleaned and searched. Every
# wording has one, and most messages have several, so a line break cannot hide them all.
KEYWORDS = (
    *("ernel", "egister", "evice", "NodeDef", "Flex", "TensorFlow", "Op type", "custom op"),
    *("No op", "XLA_", "KeyError", "Op with", "opcode", "ndefined", "ymbol"),
    *("reduced", "GraphDef", "HWC", "platform", "XlaCall", "variable", "untracked", "TF_", "TFE_"),
)


def wordings_in(text: str) -> list[str]:
    """The wordings whose first words a text has."""
    return [name for name, wording in WORDINGS.items() if wording.words in text]


def matches(text: str, start: int) -> list[tuple[re.Match[str], str]]:
    """Each place from `start` on where a wording begins, in order, with the wording's name."""
    found = [
        (match, name)
        for name in wordings_in(text)
        for words, rest, _ in [WORDINGS[name]]
        for match in re.compile(re.escape(words) + rest).finditer(text, start)
    ]
    return sorted(found, key=lambda each: each[0].start())


def symptoms_of(message: Message) -> Iterator[Symptom]:
    # Strip Markdown's __bold__. A function's name starts with two underscores, but does not end so.
    if message.op.startswith("__") and message.op.endswith("__"):
        message = message._replace(op=message.op[2:-2])
    for symptom in WORDINGS[message.wording].read(message):
        warning = symptom.warning or _is_non_fatal(message.before[-400:])
        yield replace(symptom, wording=symptom.wording or message.wording, warning=warning)


def _is_non_fatal(before: str) -> bool:
    """Whether the message is in a TensorFlow log line after which the program continues."""
    lines = list(re.finditer(_LOG_LINE, before)) if ".cc:" in before else []
    if not lines or re.search(r"Error[:(]|Exception|Traceback", before[lines[-1].end() :]):
        return False
    level, file = lines[-1].groups()
    # A rewrite that fails is dropped. OP_REQUIRES logs only a warning, but fails the run.
    return file == "meta_optimizer" or (level == "W" and file != "op_kernel")
