"""Stubs of the modules that Bazel's own tools depend on, so that Bzlmod needs no registry.

Bazel and its `bazel_tools` are the real ones. From Bazel 9 on the C++ rules are a module too, which
no package registry serves, so there resolver's own take their place.
"""

import re
from pathlib import Path

from resolver.bazel.labels import Label
from resolver.builder.compile import scaffold
from resolver.builder.toolchain.compilers import PACKAGE, system_compiler
from resolver.host.folders import synchronize

_LOAD = re.compile(r'load\(\s*"@(\w+)//([\w/]*):([\w.]+)"([^)]*)\)')
_EXTENSION = re.compile(r'(\w+) = use_extension\("@(\w+)//([\w/]*):([\w.]+)", "(\w+)"\)')
_MACRO = "def {}(name = None, **kwargs):\n    name and native.filegroup(name = name)\n"


def stub_modules(folder, install_base):
    """The flags that make Bazel use them."""
    tools = Path(install_base, "embedded_tools")
    listing = (tools / "MODULE.bazel").read_text()
    names = set(re.findall(r'bazel_dep\(name = "([\w-]+)"(?!.*repo_name = None)', listing))
    files = {f"{name}/MODULE.bazel": f'module(name = "{name}")\n' for name in names}
    for _, module, package, file, name in _EXTENSION.findall(listing):
        files[f"{module}/{package}/BUILD"] = ""
        files[f"{module}/{package}/{file}"] = f"{name} = module_extension(lambda context: None)\n"
    for path in (*tools.glob("tools/test/*"), *tools.glob("tools/launcher/*")):
        for module, package, file, symbols in _LOAD.findall(
            path.read_text() if path.is_file() else ""
        ):
            if module in names:
                files.setdefault(f"{module}/{package}/BUILD", "")
                known = files.get(f"{module}/{package}/{file}", "")
                macros = map(_MACRO.format, re.findall(r'"(\w+)"', symbols))
                files[f"{module}/{package}/{file}"] = known + "".join(
                    m for m in macros if m not in known
                )
    compiler = system_compiler()
    own = scaffold.completed({}, compiler, compiler, "c++17")
    files |= {f"rules_cc/{name}": text for name, text in own.items() if name.startswith(PACKAGE)}
    files["rules_cc/cc/BUILD"] = ""
    files["rules_cc/cc/defs.bzl"] = (
        f'load("//{PACKAGE}:cc.bzl", _binary = "cc_binary", _library = "cc_library")\n'
        "cc_binary = _binary\ncc_library = _library\n"
    )
    files = {name.replace("//", "/"): text for name, text in files.items()}
    constraints = scaffold.platforms_repository(map(Label, ["@platforms//os:windows"]))
    files |= {name.removeprefix(f"{scaffold.REPOSITORIES}/"): t for name, t in constraints.items()}
    files["platforms/host/BUILD"] = 'platform(name = "host", constraint_values = ["//os:linux"])'
    files["platforms/host/constraints.bzl"] = 'HOST_CONSTRAINTS = ["@platforms//os:linux"]'
    synchronize(folder, files)
    platform = [f"--{flag}=@@platforms//host" for flag in ("platforms", "host_platform")]
    return platform + [f"--override_module={name}={folder / name}" for name in sorted(names)]
