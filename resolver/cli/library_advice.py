"""How to get a libtensorflow that also serves the models which an existing one does not."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from resolver.builder.toolchain.platforms import PLATFORMS
from resolver.check.library.manifest import Manifest, manifest_of
from resolver.cli.options import Usage
from resolver.model.workload import WHOLE_MODEL


def rebuild_advice(library: Path, models: Sequence[str], usage: Usage) -> str:
    """The rest of a sentence that starts with "To mend it, "."""
    # `resolver build` always uses TensorFlow 2.14, so it has no flags that choose an index.
    words = ["resolver", "build", *models, *usage.flags()]
    manifest = manifest_of(library)
    if manifest is None:
        words += ["--as", "flex"] * ("_flex" in library.name)
        command = shlex.join([*words, "--out", "dist"])
        return f"run, with any other models that the library is for: {command}"
    command = shlex.join([*words, *_flags(manifest), "--out", _shortest(manifest.folder)])
    rebuild = f"run, with any of its models that you still use ({', '.join(manifest.models)}): "
    steps = []
    if manifest.workload and usage.workload == WHOLE_MODEL:
        steps.append(f"say what will be run, as its build did with {shlex.join(manifest.workload)}")
    if manifest.flags.get("optimize"):
        flag = "--quantize int8" if manifest.flags.get("quantize") else "--optimize"
        steps.append(f"give a copy from `resolver fold {flag}`, as it was built for such copies")
    return ". Or ".join([*steps, rebuild + command])


def _flags(manifest: Manifest) -> list[str]:
    """The flags of the build that made the library, except those at their defaults."""
    march = next((each.march for each in PLATFORMS if each.name == manifest.platform), "")
    defaults = {"select": "types", "as": ["shared"], "march": march}
    words = ["--platform", manifest.platform]
    for name, value in manifest.flags.items():
        if name == "bazel" or not value or value == defaults.get(name):
            continue
        flag = "--" + name.replace("_", "-")
        for each in value if isinstance(value, list) else [value]:
            words += [flag] if each is True else [flag, str(each)]
    return words


def _shortest(folder: Path) -> str:
    return os.path.relpath(folder) if folder.is_relative_to(Path.cwd()) else str(folder)
