"""Running a tree's BUILD and .bzl files in a Starlark sandbox, with no Bazel and no network."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

import starlark

from resolver.bazel import labels, syntax
from resolver.host.quoting import string_literal
from resolver.host.templates import render
from resolver.index import Problem
from resolver.index.tree.checkout import VENDORED, Checkout

FILE_SECONDS = 10
"""The processor time that one BUILD or .bzl file may take. Real ones need under a second."""

_RULES = (
    *("alias", "cc_binary", "cc_library", "cc_shared_library", "cc_test", "config_setting"),
    *("filegroup", "genrule", "objc_library", "package_group"),
)
_ATTRIBUTES = (
    *("name", "srcs", "hdrs", "textual_hdrs", "deps", "implementation_deps", "actual", "tags"),
    *("visibility", "alwayslink", "testonly", "defines", "local_defines", "copts", "packages"),
    "includes",
)
_IGNORED = (
    *("android_binary", "android_library", "aspect", "cc_import", "cc_proto_library", "print"),
    *("configuration_field", "constraint_setting", "constraint_value", "exec_group", "platform"),
    *("exports_files", "java_binary", "java_import", "java_library", "java_plugin", "java_test"),
    *(
        "java_proto_library",
        "java_lite_proto_library",
        "label_flag",
        "licenses",
        "proto_library",
        "py_binary",
        "py_library",
    ),
    *("py_test", "repository_rule", "sh_binary", "sh_library", "sh_test", "test_suite"),
    *("toolchain", "toolchain_type", "transition", "visibility"),
)
_MODULES = {
    "attr": (
        *("bool", "int", "int_list", "label", "label_keyed_string_dict", "label_list", "output"),
        *("output_list", "string", "string_dict", "string_list", "string_list_dict"),
    ),
    "config": ("bool", "int", "string", "string_list"),
    "config_common": ("FeatureFlagInfo", "toolchain_type"),
    "platform_common": ("ConstraintValueInfo", "TemplateVariableInfo", "ToolchainInfo"),
}
_PRELUDE = "//:prelude"
_BUILT_INS = (
    *_RULES,
    *_IGNORED,
    *_MODULES,
    *("depset", "glob", "native", "package", "package_name", "provider", "rule", "select"),
)
_UNDEFINED = re.compile(r"Variable `(\w+)` not found")


class Interpreter:
    """Evaluates files. A statement that fails is reported and skipped, and the rest still runs."""

    def __init__(self, checkout: Checkout, host: Mapping[str, Callable[..., object]]) -> None:
        self.problems: list[Problem] = []
        self._checkout = checkout
        self._dialect = starlark.Dialect.extended()
        self._dialect.enable_types = starlark.DialectTypes.PARSE_ONLY
        extensions = [starlark.LibraryExtension.StructType, starlark.LibraryExtension.Json]
        self._globals = starlark.Globals.extended_by(extensions)
        self._modules: dict[str, starlark.FrozenModule | None] = {}
        # Names that only rule implementations use, such as CcInfo. Those never run here.
        self._opaque = {"CcInfo", "DefaultInfo", "OutputGroupInfo", "PyInfo", "cc_common"}
        prelude = starlark.Module()
        for name, function in host.items():
            prelude.add_callable("host_" + name, function)
        source = render(
            "prelude.bzl.j2",
            rules=_RULES,
            attributes=_ATTRIBUTES,
            ignored=_IGNORED,
            modules=_MODULES,
        )
        starlark.eval(prelude, starlark.parse(_PRELUDE, source, self._dialect), self._globals)
        self._prelude = prelude.freeze()

    def run(self, path: str, package: str, reset: Callable[[], None]) -> starlark.Module:
        """Evaluate a file of `package`. `reset` undoes its effects before it is tried again."""
        try:
            # Bazel takes tabs, and this Starlark does not.
            source = self._parsable(path, self._checkout.text(path).expandtabs())
            tree = starlark.parse(path, source, self._dialect)
        except (OSError, starlark.StarlarkError) as error:
            self._report(path, error)
            return starlark.Module()
        imports: dict[str, set[str]] = {}
        for load in tree.loads():
            imports.setdefault(load.module_id, set()).update(load.symbols.values())
        loaded = {name: self._load(name, package, symbols) for name, symbols in imports.items()}
        loader = starlark.FileLoader({**loaded, _PRELUDE: self._prelude}.__getitem__)
        deadline = time.process_time() + FILE_SECONDS
        options = starlark.EvalOptions(check_cancelled=lambda: time.process_time() > deadline)

        def execute(module: starlark.Module, code: str) -> None:
            while True:
                try:
                    parsed = starlark.parse(path, code, self._dialect)
                    starlark.eval_with(options, module, parsed, self._globals, file_loader=loader)
                    return
                except starlark.StarlarkError as error:
                    undefined = _UNDEFINED.search(str(error))
                    if not undefined or not path.endswith(".bzl") or undefined[1] in self._opaque:
                        raise
                    self._opaque.add(undefined[1])
                    execute(module, f"{undefined[1]} = resolver_stub('opaque')")

        def fresh(names: set[str]) -> starlark.Module:
            module = starlark.Module()
            wanted = ", ".join(map(repr, _BUILT_INS))
            stubs = "".join(f"{name} = resolver_stub('opaque')\n" for name in sorted(names))
            renamed = "resolver_stub='stub', resolver_label='label_in', str='to_string'"
            label = f"Label = resolver_label({string_literal(package)})"
            execute(module, f"load({_PRELUDE!r}, {wanted}, {renamed})\n{label}\n{stubs}")
            return module

        module = fresh(self._opaque)
        try:
            execute(module, source)
            return module
        except starlark.StarlarkError:
            pass
        if time.process_time() <= deadline:
            reset()
            statements = syntax.parse(source.encode()).named_children
            defined = re.findall(r"^(?:def (\w+)|([A-Za-z_]\w*) =)", source, re.M)
            module = fresh(self._opaque | {function or name for function, name in defined})
            for statement in statements:
                try:
                    if statement.type != "comment" and time.process_time() <= deadline:
                        execute(module, syntax.text_of(statement))
                except starlark.StarlarkError as error:
                    self._report(path, error, statement.start_point[0] + 1)
        if time.process_time() > deadline:
            self.problems.append(Problem(path, f"stopped after the limit of {FILE_SECONDS} s"))
        return module

    def _parsable(self, path: str, source: str) -> str:
        """`source`, with each statement that does not parse reported and blanked out."""
        with suppress(starlark.StarlarkError):
            starlark.parse(path, source, self._dialect)
            return source
        code = bytearray(source.encode())
        for statement in syntax.parse(bytes(code)).named_children:
            try:
                starlark.parse(path, syntax.text_of(statement), self._dialect)
            except starlark.StarlarkError as error:
                self._report(path, error, statement.start_point[0] + 1)
                span = slice(statement.start_byte, statement.end_byte)
                code[span] = re.sub(rb"[^\n]", b" ", code[span])
        return code.decode()

    def _load(self, name: str, package: str, symbols: set[str]) -> starlark.FrozenModule:
        label = labels.absolute(name, package)
        path = path_of(label)
        if path and path not in self._modules and (self._checkout.root / path).is_file():
            self._modules[path] = None
            self._modules[path] = self.run(path, labels.package_of(label), lambda: None).freeze()
        if module := self._modules.get(path):
            return module
        if label.startswith("//"):
            self.problems.append(Problem(path, "is loaded, but is missing or loads itself"))
        stubs = starlark.Module()
        source = f"load({_PRELUDE!r}, resolver_stub='stub')\n" + "".join(
            f"{symbol} = resolver_stub({symbol!r})\n" for symbol in symbols if symbol.isidentifier()
        )
        loader = starlark.FileLoader(lambda _: self._prelude)
        starlark.eval(stubs, starlark.parse(name, source, self._dialect), self._globals, loader)
        return stubs.freeze()

    def _report(self, path: str, error: Exception, line: int = 0) -> None:
        cause = re.search(r"^error: (.*)", str(error), re.M)
        message = cause[1] if cause else getattr(error, "strerror", None) or str(error)
        where = re.search(r"--> (.+?):(\d+):", str(error))
        if where and where[1] != path:
            message += f" (in {where[1]}:{where[2]})"
        elif where and not line:
            line = int(where[2])
        self.problems.append(Problem(path, f"line {line}: {message}" if line else message))


def path_of(label: str) -> str:
    """The path in the tree of a file's label, or of a package. Empty for other repositories."""
    repository, _, rest = label.partition("//")
    if repository and repository not in VENDORED:
        return ""
    parts = (VENDORED.get(repository, ""), *rest.split(":", 1))
    path = "/".join(part for part in parts if part)
    return "" if ".." in path.split("/") else path
