"""Classify labels and rules by their names.

These guesses only help to choose a rule or a list. They never count as proof of a kernel, and never
cause a dep to be removed.
"""

import re
from collections.abc import Sequence

from resolver.buildfile.entries import Entry
from resolver.buildfile.source import Rule

_LITE = re.compile(
    r"^//tensorflow/(?:contrib/)?lite[/:]|^@(?:litert|tf_?lite|tensorflow_?lite)\w*//"
)
_LITE_CONDITION = re.compile(r"(?<!no_)(?<!not_)(?<!without_)(?<!disable_)tf_?lite", re.I)
_KERNELS = re.compile(r"^//tensorflow/.*(?:/kernels[/:]|_kernels$|_op_lib$)")
_RUNTIME = re.compile(
    r"^//tensorflow.*:(?:\w*_session|core_cpu|core|\w*tensorflow.*|loader\w*|c_api)$"
)
_CORE = re.compile(r"^//tensorflow/(?:core|cc|c)[/:]")
_OTHER_LANGUAGE = re.compile(
    r"(?:^|_)(?:py|pytype|python|java|kt|go|sh|rust|swift|scala|csharp|ruby|js|ts|nodejs)(?:_|$)"
    r"|(?:^|_)(?:android|proto|bzl|pkg|container|oci)_"
    r"|^(?:ios|macos|apple|wasm)_|genrule|filegroup|test_suite|config_setting"
)


def is_lite(label: str) -> bool:
    return bool(_LITE.match(label))


def is_lite_condition(condition: str) -> bool:
    return not condition.startswith("not ") and bool(_LITE_CONDITION.search(condition))


def is_kernel_label(label: str) -> bool:
    """Whether a label is in TensorFlow's kernel packages, or named as its op libraries are."""
    return bool(_KERNELS.match(label)) and not is_lite(label)


def is_runtime(label: str) -> bool:
    return bool(_RUNTIME.match(label)) and not is_lite(label) and not label.endswith("_py")


def count_labels(entries: Sequence[Entry]) -> tuple[int, int, int]:
    """Count the labels that look like kernels, like a runtime, and like any part of the core."""
    labels = [entry.label for entry in entries]
    core = sum(bool(_CORE.match(label)) for label in labels)
    return sum(map(is_kernel_label, labels)), sum(map(is_runtime, labels)), core


def links_tensorflow(entries: Sequence[Entry]) -> bool:
    """Whether some label looks like a kernel or a runtime."""
    return any(count_labels(entries)[:2])


def is_other_language(rule: Rule) -> bool:
    """Whether a rule cannot take C++ deps. An unknown macro is assumed to take them."""
    kind = rule.kind.rpartition(".")[2]
    is_cpp = re.search(r"(?:^|_)cc_(?:binary|library|test|shared)", kind) and "wasm" not in kind
    return bool(_OTHER_LANGUAGE.search(kind)) and not is_cpp
