"""What every generated workspace has: C++ rules, compilers, and repositories that are folders.

It downloads nothing, and is the same for Bazel 6 to 9.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from resolver.bazel.labels import Label
from resolver.builder.toolchain.compilers import PACKAGE, Compiler
from resolver.builder.toolchain.platforms import PLATFORMS, Platform
from resolver.errors import InputError
from resolver.host.templates import render

REPOSITORIES = "resolver_repositories"
"""The folder that has a folder for each external repository."""
RULES = f"@org_tensorflow//{PACKAGE}:cc.bzl"
MAJOR_VERSIONS = range(6, 10)

Files = dict[str, str | Path]

_CHOOSES_COMPILER = re.compile(
    r"--(cpu|platforms|crosstool_top|compiler|extra_toolchains|(?:repo|action)_env=(?:CC|CXX))(=|$)"
)
_PER_FILE = "--per_file_copt"


def flags(folder: Path, version: tuple[int, ...], platform: Platform) -> tuple[str, ...]:
    """The options of `bazel build` without which the workspace in `folder` does not work."""
    built_in = ["bazel_tools", *(["local_config_platform"] if version < (8,) else [])]
    return (
        "--enable_bzlmod",
        "--experimental_repository_disable_download",
        "--lockfile_mode=off",
        *(["--incompatible_autoload_externally="] if version >= (8,) else []),
        # Bazel's own repositories depend on a dozen others, which it would download.
        *(f"--override_repository={name}={folder / REPOSITORIES / name}" for name in built_in),
        f"--platforms=//{PACKAGE}:target",
        f"--host_platform=//{PACKAGE}:host",
        f"--cpu={platform.bazel_cpu}",
    )


def refuse_other_compilers(bazel_flags: Sequence[str]) -> None:
    """Bazel would accept flags such as --cpu, and our rules would silently ignore them."""
    for flag in filter(_CHOOSES_COMPILER.match, bazel_flags):
        raise InputError(
            f"{flag}: in a generated workspace, Bazel does not choose the compiler",
            "Name the machine with --platform, such as linux-aarch64, and a compiler with --cc.",
        )


def completed(
    files: Mapping[str, str | Path],
    target: Compiler,
    host: Compiler,
    standard: str,
    bazel_flags: Sequence[str] = (),
) -> Files:
    """`files`, with the toolchain, the rules and the repositories that make them a workspace.

    `host` compiles the tools that the build runs. `standard` is for C++ whose rule names none.
    """
    per_file = list(_per_file_options(bazel_flags))
    compilers = {"target": target, "host": host}
    toolchain = {
        **host.files,
        **target.files,
        "BUILD": render(
            "workspace/toolchain.BUILD.j2",
            compilers=compilers,
            standard=standard,
            per_file_options=per_file,
        ),
        "per_file.sh": render("workspace/per_file.sh.j2", per_file_options=per_file),
        **{name: render(f"workspace/{name}") for name in ("actions.bzl", "cc.bzl")},
    }
    everything: Files = {
        **{f"{REPOSITORIES}/{path}": text for path, text in _built_in_repositories().items()},
        **platforms_repository(),
        **files,
        **{f"{PACKAGE}/{name}": content for name, content in toolchain.items()},
    }
    entries = defaultdict(set)
    for path in everything:
        top, name, entry, *_ = (*path.split("/"), "", "")
        if top == REPOSITORIES and name not in ("bazel_tools", "local_config_platform"):
            entries[name].add(entry)
    listed = {name: sorted(entries[name]) for name in sorted(entries)}
    return everything | {
        ".bazelignore": REPOSITORIES + "\n",
        "WORKSPACE": "",
        "WORKSPACE.bzlmod": "",
        "MODULE.bazel": render("workspace/MODULE.bazel.j2", package=PACKAGE, repositories=listed),
        f"{PACKAGE}/repositories.bzl": render(
            "workspace/repositories.bzl.j2", repositories=listed, folder=REPOSITORIES
        ),
    }


def platforms_repository(named: Iterable[Label] = ()) -> Files:
    """`@platforms`, with the constraints of every known platform, and the `named` ones."""
    constraints = defaultdict(set, cpu={known.constraint for known in PLATFORMS}, os={"linux"})
    for label in named:
        constraints[label.folder].add(label.name)
    return {
        posixpath.join(REPOSITORIES, "platforms", folder, "BUILD"): render(
            "workspace/constraints.BUILD.j2", names=sorted(names)
        )
        for folder, names in constraints.items()
    }


def _built_in_repositories() -> dict[str, str]:
    files = {
        f"{name}/{file}": text
        for name in ("bazel_tools", "local_config_platform")
        for file, text in (("WORKSPACE", ""), ("MODULE.bazel", f'module(name = "{name}")\n'))
    }
    return files | {
        "bazel_tools/tools/genrule/BUILD": 'exports_files(["genrule-setup.sh"])\n',
        "bazel_tools/tools/genrule/genrule-setup.sh": "set -e -u -o pipefail\n",
    }


def _per_file_options(bazel_flags: Sequence[str]) -> Iterator[tuple[str, str, list[str]]]:
    """For each `--per_file_copt`: the included files, the excluded ones, and its options."""
    words = iter(bazel_flags)
    for word in words:
        name, equals, value = word.partition("=")
        if name == _PER_FILE:
            filters, _, options = (value if equals else next(words, "")).partition("@")
            parts = _split(filters)
            wanted = [part.removeprefix("+") for part in parts if not part.startswith("-")]
            unwanted = [part[1:] for part in parts if part.startswith("-")]
            yield "|".join(wanted), "|".join(unwanted), _split(options)


def _split(text: str) -> list[str]:
    return [part.replace("\\,", ",") for part in re.split(r"(?<!\\),", text) if part]
