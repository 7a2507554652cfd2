"""Translate `select` keys and the names of `if_*` macros into conditions on a build."""

import math
import re
from itertools import product

from resolver.bazel import labels
from resolver.bazel.syntax import operands, string_value
from resolver.buildfile.conditions import ALWAYS, CUDA, Condition
from resolver.buildfile.packages import Packages
from resolver.buildfile.source import Rule

_SYSTEMS = {
    **{
        name: (name,)
        for name in ("android", "ios", "linux", "macos", "windows", "freebsd", "openbsd", "qnx")
    },
    **{name: (name,) for name in ("chromiumos", "fuchsia", "emscripten", "tvos", "watchos")},
    **dict.fromkeys(("darwin", "osx", "mac"), ("macos",)),
    "apple": ("macos", "ios"),
    # The same systems as in TensorFlow's //tensorflow:mobile.
    "mobile": ("android", "ios", "chromiumos", "fuchsia", "emscripten"),
}
_SYSTEM_NAME = re.compile(
    rf"(?:(?:is|on|os|for|target|platform)_)?({'|'.join(_SYSTEMS)})(?:_(.+))?"
)
_PROCESSOR = re.compile(r"arm\w*|aarch64|x86(?:_32|_64)?|i386|mips\w*|ppc\w*|s390x|riscv\w*")
_CUDA_ITSELF = re.compile(r"(?:is_|with_|using_|use_)?cuda(?:_enabled|_is_configured)?")
_CUDA_KIND = re.compile(r"(?:using_)?cuda_\w+|using_(?:nvcc|clang)\w*|nvcc|gpu_is_configured")
# These options only repeat the platform that a setting's name already gives.
_PLATFORM_OPTIONS = ("crosstool_top", "apple_platform_type", "cpu")
_MAX_WAYS = 64


def condition_of_key(written: str, package: str, packages: Packages, depth: int = 0) -> Condition:
    """The condition of a select key. An unreadable key is taken to be independent of all others."""
    label = packages.label(written, package)
    named = _named_condition(labels.name_of(label), label)
    unknown: Condition = (frozenset({(label, "on")}),)
    if constraint := re.fullmatch(r"@(?:platforms//|bazel_tools//platforms)(\w*):(.+)", label):
        return named or (
            (frozenset({(constraint[1], constraint[2])}),) if constraint[1] else unknown
        )
    found = packages.rule(written, package) if depth < 10 else None
    if not found:
        return named or unknown
    file, rule = found

    def members(*keywords: str) -> list[Condition]:
        values = [v for keyword in keywords if (v := rule.value(keyword))]
        items = [item for v in values for item in (operands(v) if v.type == "list" else [v])]
        return [
            condition_of_key(text, file.package, packages, depth + 1)
            if (text := string_value(item))
            else unknown
            for item in items
        ]

    parts = members("match_all", "constraint_values", "actual")
    if alternatives := members("match_any"):
        parts.append(tuple(facts for condition in alternatives for facts in condition))
    if facts := _options(rule, unknown, is_platform=bool(named)):
        parts.append(facts)
    if rule.kind == "constraint_value":
        parts.append((frozenset({(str(string_value(rule.value("constraint_setting"))), label)}),))
    if not parts or math.prod(map(len, parts)) > _MAX_WAYS:
        return named or unknown
    # Infer the operating system from the setting's name, unless its constraints give one.
    told = any(setting == "os" for part in parts for facts in part for setting, _ in facts)
    base = ALWAYS if told else named or ALWAYS
    return tuple(first.union(*rest) for first, *rest in product(base, *parts))


def condition_of_helper(subject: str) -> Condition:
    """The condition under which `if_SUBJECT` returns its first argument."""
    label = f"//tensorflow:{subject}"
    return _named_condition(subject, label) or (frozenset({(label, "on")}),)


def _named_condition(name: str, label: str) -> Condition:
    """What a name says about the operating system or CUDA. Empty if it says nothing."""
    own = (label, "on")
    if _CUDA_ITSELF.fullmatch(name) or name == "cuda_or_rocm":
        return (frozenset({CUDA}),)
    if _CUDA_KIND.fullmatch(name) and not re.search("disable|off|no", name):
        return (frozenset({CUDA, own}),)
    ways = []
    for part in name.lower().split("_or_"):
        if not (match := _SYSTEM_NAME.fullmatch(part)):
            return ()
        detail = [("cpu", match[2]) if _PROCESSOR.fullmatch(match[2]) else own] if match[2] else []
        ways += [frozenset({("os", system), *detail}) for system in _SYSTEMS[match[1]]]
    return tuple(ways)


def _options(rule: Rule, unknown: Condition, is_platform: bool) -> Condition:
    """The options that a `config_setting` asks for. Empty if it asks for none."""
    facts = set()
    for keyword in ("values", "define_values", "flag_values"):
        table = rule.value(keyword)
        if table and table.type != "dictionary":
            return unknown
        for pair in operands(table):
            option, value = (*map(string_value, operands(pair)), None)[:2]
            if option is None or value is None:
                return unknown
            if keyword == "define_values":
                option = f"define {option}"
            elif option == "define":
                option, _, value = f"define {value}".partition("=")
            elif option.endswith(("opt", "features")):
                # Such an option may be given many times, so its values do not exclude each other.
                option, value = f"{option} {value}", "on"
            if not (is_platform and option in _PLATFORM_OPTIONS):
                facts.add((f"--{option}", value))
    return (frozenset(facts),) if facts else ()
