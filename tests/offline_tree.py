"""A copy of TensorFlow's workspace that Bazel can analyse with no network.

Every BUILD and .bzl file of the tree is the real one, and so are its configure rules. The
repositories that it would download are replaced by stubs of whatever the tree names in them.
"""

import os
import re
import shutil
from collections import defaultdict
from pathlib import Path

from tests import offline_bazel

_CONFIGURED = {
    "local_config_cuda": "//third_party/gpus:cuda_configure.bzl",
    "local_config_rocm": "//third_party/gpus:rocm_configure.bzl",
    "local_config_tensorrt": "//third_party/tensorrt:tensorrt_configure.bzl",
    "local_config_nccl": "//third_party/nccl:nccl_configure.bzl",
    "local_config_git": "//third_party/git:git_configure.bzl",
    "local_config_syslibs": "//third_party/systemlibs:syslibs_configure.bzl",
    "local_config_remote_execution": "//tensorflow/tools/toolchains/remote:configure.bzl",
}
_REAL = {"bazel_tools", "platforms", "org_tensorflow", "local_config_cc", "local_config_platform"}
_LABEL = re.compile(r'"@([\w.-]+)(?://([\w./+-]*))?(?::([\w./+-]+))?"(\)?\s*:)?')
_LOAD = re.compile(r'^load\(\s*"@([\w.-]+)//([\w./-]*):([\w./-]+)"([^)]*)\)', re.MULTILINE)

_STUBS = """
def _anything(ctx):
    program = ctx.actions.declare_file(ctx.label.name + ".stub")
    ctx.actions.write(program, "")
    sources = PyInfo(transitive_sources = depset())
    return [DefaultInfo(executable = program), CcInfo(), sources]

anything = rule(_anything, executable = True)

def macro(*args, **kwargs):
    if "name" in kwargs:
        anything(name = kwargs["name"], visibility = ["//visibility:public"])
    return []

def _group(name, **kwargs):
    native.config_setting(
        name = name, define_values = {name: "never"}, visibility = ["//visibility:public"]
    )

def _with_or(choices, **kwargs):
    tupled = {k if type(k) == "tuple" else (k,): v for k, v in choices.items()}
    return select({key: value for keys, value in tupled.items() for key in keys})

selects = struct(config_setting_group = _group, with_or = _with_or)
BuildSettingInfo = provider(fields = ["value"])

def _flag(ctx):
    return [BuildSettingInfo(value = ctx.build_setting_value)]

bool_flag = rule(_flag, build_setting = config.bool(flag = True))
bool_setting = rule(_flag, build_setting = config.bool())
"""
_WORKING = ("selects", "BuildSettingInfo", "bool_flag", "bool_setting")
_NATIVE = re.compile(r"(cc|py|java)_(binary|library|test|import|toolchain|runtime).*|proto_library")


def offline_tree(tree, folder):
    """Fill `folder`, with links for the files that Bazel only compiles."""
    targets, loads = defaultdict(dict), defaultdict(set)

    def copy(source, destination):
        if not source.endswith(("BUILD", "BUILD.bazel", ".bzl", ".bazelrc")):
            return os.symlink(source, destination)
        text = Path(source).read_text(errors="replace")
        for repository, package, file, symbols in _LOAD.findall(text):
            loads[repository, package, file].update(re.findall(r'"(\w+)"', symbols))
            targets[repository, package].setdefault("", False)
        for repository, package, name, is_key in _LABEL.findall(text):
            name = name or package.rpartition("/")[2] or repository
            if not name.endswith(".bzl"):
                own = targets[repository, package]
                own[name] = own.get(name) or bool(is_key)
        return shutil.copyfile(source, destination)

    shutil.copytree(tree, folder, copy_function=copy, symlinks=True)
    files = {"stubs/WORKSPACE": "", "stubs/BUILD": "", "stubs/stubs.bzl": _STUBS}
    for (repository, package), names in targets.items():
        files[f"{repository}/WORKSPACE"] = ""
        files[f"{repository}/{package}/BUILD"] = _package(names)
    for (repository, package, file), symbols in loads.items():
        files[f"{repository}/{package}/{file}"] = _loaded(symbols)
    for name, content in offline_bazel.repositories().items():
        for path, text in content.items():
            files.setdefault(f"{name}/{path}", text)
    lines = ['workspace(name = "org_tensorflow")']
    stubbed = {path.partition("/")[0] for path in files} - _REAL - set(_CONFIGURED)
    for name in sorted(stubbed):
        lines.append(f'local_repository(name = "{name}", path = "stubbed/{name}")')
    for path, text in files.items():
        (folder / "stubbed" / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "stubbed" / path).write_text(text)
    for name, file in _CONFIGURED.items():
        rule = name.removeprefix("local_config_") + "_configure"
        lines += [f'load("{file}", "{rule}")', f'{rule}(name = "{name}")']
    (folder / "WORKSPACE").unlink()
    (folder / "WORKSPACE").write_text("\n".join(lines) + "\n")
    return folder


def _package(names):
    lines = [
        'load("@stubs//:stubs.bzl", "anything")',
        'package(default_visibility = ["//visibility:public"])',
    ]
    for name, is_setting in sorted(names.items()):
        if is_setting:
            lines.append(f'config_setting(name = "{name}", define_values = {{"{name}": "never"}})')
        elif name and name != "BUILD":
            lines.append(f'anything(name = "{name}")')
    return "\n".join(lines) + "\n"


def _loaded(symbols):
    imports = ", ".join(f'_{name} = "{name}"' for name in ("macro", *_WORKING))
    lines = [f'load("@stubs//:stubs.bzl", {imports})']
    for name in sorted(symbols):
        if _NATIVE.fullmatch(name):
            lines.append(f"def {name}(**kwargs):\n    native.{name}(**kwargs)")
        else:
            lines.append(f"{name} = _{name if name in _WORKING else 'macro'}")
    return "\n".join(lines) + "\n"
