"""Substitutes for the macros and rules that a client loads from elsewhere, or takes for granted."""

import re
from collections.abc import Iterable
from functools import cache

from resolver.builder.compile.scaffold import RULES, Files
from resolver.builder.toolchain.platforms import Platform
from resolver.host.templates import render

_PACKAGE = "resolver_macros"
_NATIVE_CALL = re.compile(
    r"\bnative\.((?:cc|sh|py)_(?:binary|library|shared_library|import|test))\b"
)
# The rules that BUILD files use without loading them. Each release of Bazel has fewer built in.
_BUILT_IN = (
    *("cc_binary", "cc_import", "cc_library", "cc_shared_library", "cc_test"),
    *("py_binary", "py_library", "py_test", "sh_binary", "sh_library", "sh_test"),
    *("android_binary", "android_library", "cc_proto_library", "java_binary", "java_library"),
    *("java_test", "objc_library", "proto_library"),
)
_EVERYWHERE = ("linux", "oss", "optimized", "static")
_BY_PROCESSOR = {
    "x86_64": ("linux_x86_64", "x86_any"),
    "aarch64": ("linux_aarch64", "arm_any", "arm64"),
    "armv7": ("linux_armhf", "linux_arm", "arm_any", "arm"),
}


def holds(condition: str, platform: Platform) -> bool:
    """Whether a setting of TensorFlow, or one of its `if_*` helpers, holds in a CPU build."""
    return condition in (*_EVERYWHERE, *_BY_PROCESSOR.get(platform.constraint, ()))


@cache
def _written() -> list[str]:
    return re.findall(r"^(?:def )?([a-z]\w+)(?:\(| =)", _definitions(), re.MULTILINE)


def _definitions() -> str:
    return render("client/macros.bzl.j2", rules=RULES)


def is_known(name: str) -> bool:
    return name in _written() or name.startswith("if_")


def files() -> Files:
    return {
        f"{_PACKAGE}/BUILD": "",
        f"{_PACKAGE}/macros.bzl": _definitions(),
        f"{_PACKAGE}/built_in.bzl": bzl_file(_BUILT_IN),
        # Every BUILD file of the workspace starts with this.
        "tools/build_rules/BUILD": "",
        "tools/build_rules/prelude_bazel": bzl_file(_BUILT_IN),
    }


def bzl_file(names: Iterable[str], platform: Platform | None = None) -> str:
    """A .bzl file from which `names` can be loaded."""
    known: dict[str, str] = {}
    unknown: list[str] = []
    constants: list[str] = []
    for name in names:
        if name in _written():
            known[name] = name
        elif name.startswith("if_") and platform:
            condition = name.removeprefix("if_").removeprefix("not_")
            is_true = holds(condition, platform) != name.startswith("if_not_")
            known[name] = "holds" if is_true else "does_not_hold"
        else:
            (constants if name.isupper() else unknown).append(name)
    return render(
        "client/loaded.bzl.j2", package=_PACKAGE, known=known, unknown=unknown, constants=constants
    )


def without_native_rules(text: str) -> str:
    """A user's .bzl file, with its `native.cc_library` and the like replaced by our rules."""
    if not (names := sorted(set(_NATIVE_CALL.findall(text)))):
        return text
    aliases = "".join(f', _native_{name} = "{name}"' for name in names)
    load = f'load("@org_tensorflow//{_PACKAGE}:built_in.bzl"{aliases})\n'
    return load + _NATIVE_CALL.sub(r"_native_\1", text)
