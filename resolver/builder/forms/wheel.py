"""A wheel with the library, the models, and a Python package that calls them through ctypes."""

import base64
import csv
import hashlib
import io
import json
import keyword
import re
import sys
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from resolver import dtypes
from resolver.builder.forms import runtime
from resolver.builder.models import PreparedModels
from resolver.builder.signatures import Signature, Tensor
from resolver.builder.toolchain import portability
from resolver.builder.toolchain.platforms import OLDEST_GLIBC, Platform
from resolver.errors import InputError
from resolver.host import elf
from resolver.host.quoting import one_line
from resolver.host.templates import render
from resolver.model import ModelInfo
from resolver.model.location import local_path, model_file
from resolver.model.workload import SERVE
from resolver.reference.running import why_not_runnable
from resolver.version import __version__

LIBRARY = "_tensorflow.so"
"""Bazel links this file beside the shared library, from the same objects."""

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_.][A-Za-z0-9]+)*")
_TAKEN = {"numpy", "tensorflow", "keras", "pip", *sys.stdlib_module_names}
_ON_EVERY_SYSTEM = re.compile(r"lib(c|m|dl|pthread|rt)\.(so|musl).*|ld-.*")
_GLOBAL_THREAD_POOL = "_ZN10tensorflow11LocalDevice22use_global_threadpool_E"
_ADVICE_TO_RECOMPILE = "_ZN10tensorflow4port26InfoAboutUnusedCPUFeaturesEv"
_USAGE = """\
Load a model. Calling the result with arrays gives a dict of arrays.

`name` and `signature` choose among several. `threads` limits the threads that compute, and is
by default the number of cores.
"""


@dataclass(frozen=True)
class Distribution:
    """What a wheel is called."""

    name: str
    version: str

    @property
    def package(self) -> str:
        """The name that Python imports."""
        return re.sub(r"[-.]", "_", self.name)

    @property
    def stem(self) -> str:
        return f"{self.package.lower()}-{self.version}"

    def file_name(self, platform_tag: str) -> str:
        return f"{self.stem}-py3-none-{platform_tag}.whl"


def distribution(name: str | None, version: str) -> Distribution:
    if not name:
        raise InputError("a wheel needs a name", "Add --name NAME. Python will `import NAME`.")
    if not _NAME.fullmatch(name) or keyword.iskeyword(name):
        raise InputError(
            f"--name {name!r}: Python cannot import a package of this name",
            "Start with a letter, and use letters, digits and single underscores: my_model.",
        )
    try:
        found = Distribution(name, str(Version(version)))
    except InvalidVersion as error:
        raise InputError(
            f"--package-version {version!r}: pip does not take this for a version",
            "Write it as 1.2.0, 1.2.0rc1 or 1.2.0+retrained.",
        ) from error
    if found.package.lower() in _TAKEN:
        raise InputError(
            f"--name {name}: Python or a common package already has this name",
            f"Choose another, such as {found.package}_model.",
        )
    return found


def link_options(package: str) -> list[str]:
    """How `LIBRARY` is linked, so that it can share a process with any other TensorFlow."""
    return [
        f"-Wl,-soname,lib{package}.resolver.so",
        "-Wl,-Bsymbolic",
        # The Python code clears this flag, for which the C API has no function.
        f"-Wl,--defsym=TF_UseGlobalThreadPool={_GLOBAL_THREAD_POOL}",
        # That advice would be printed by every process that loads a model. TF_InitMain is empty.
        f"-Wl,--wrap={_ADVICE_TO_RECOMPILE},--defsym=__wrap_{_ADVICE_TO_RECOMPILE}=TF_InitMain",
    ]


def platform_tag(platform: Platform, march: str, library: Path | None = None) -> str:
    """The tag for `library`. Without it, the tag that the pinned compiler's library will get."""
    processor, needed = platform.machines[0], []
    glibc: tuple[int, ...] = OLDEST_GLIBC
    if library:
        glibc = max(glibc, portability.glibc_needed(library))
        with elf.opened(library) as file:
            needed = file.needed
    # The other tags promise that the wheel runs on every machine that has their C library.
    if march not in ("", platform.march) or not all(map(_ON_EVERY_SYSTEM.fullmatch, needed)):
        return f"linux_{processor}"
    if platform.is_musl:
        return f"musllinux_1_2_{processor}"
    return f"manylinux_{glibc[0]}_{glibc[1]}_{processor}"


def require_callable(models: PreparedModels) -> None:
    for model in models.plan.needs.models:
        found = models.signatures.get(model.path)
        if not found or not all(each.outputs or each.targets for each in found.by_name.values()):
            cause = "it has no outputs" if found else "TensorFlow cannot load it"
            raise InputError(
                f"{model.path}: a wheel cannot call it: {why_not_runnable(model) or cause}",
                "Give a SavedModel, or a graph with --feed and --fetch. If the model is newer than "
                "TensorFlow 2.14, give --python a TensorFlow that can load it.",
            )


def make(
    named: Distribution,
    tag: str,
    library: Path,
    models: PreparedModels,
    licences: Mapping[str, Path | str],
    folder: Path,
) -> Path:
    described = "\n\n".join(_descriptions(models))
    summary = f"TensorFlow models that need only NumPy: {', '.join(models.names.values())}"
    files: dict[str, Path | str] = {
        "__init__.py": render(
            "python/__init__.py.j2",
            docstring=_docstring(f"{summary}.\n\n{described}\n"),
            load_docstring=_docstring(f"{_USAGE}\n{described}\n", indent="    "),
            version=named.version,
        ),
        **{path.name: path for path in sorted(Path(runtime.__file__).parent.glob("_[a-z]*.py"))},
        "py.typed": "",
        LIBRARY: library,
    }
    records = {}
    for model in models.plan.needs.models:
        records[models.names[model.path]], own_files = _packed(model, models)
        files |= own_files
    files["models.json"] = json.dumps(records, indent=1) + "\n"
    info = f"{named.stem}.dist-info"
    path = folder / named.file_name(tag)
    _write(
        path,
        {f"{named.package}/{name}": content for name, content in files.items()}
        | {f"{info}/licenses/{name}": licences[name] for name in sorted(licences)}
        | {
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {named.name}\n"
            f"Version: {named.version}\nSummary: {one_line(summary)[:500]}\n"
            "Requires-Python: >=3.9\nRequires-Dist: numpy>=1.21\n"
            f"Description-Content-Type: text/plain\n\n{described}\n",
            f"{info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: resolver {__version__}\n"
            f"Root-Is-Purelib: false\nTag: py3-none-{tag}\n",
        },
        record=f"{info}/RECORD",
    )
    return path


def _packed(model: ModelInfo, models: PreparedModels) -> tuple[dict[str, Any], dict[str, Path]]:
    """A model's record in models.json, and its files by their paths in the package."""
    name, signatures = models.names[model.path], models.signatures[model.path]
    copy = next((each for each in models.converted if each.original is model), None)
    file = Path(model_file(str(copy.path if copy else local_path(model.path)))[0])
    is_saved_model = copy.path.is_dir() if copy else model.format == "saved_model"
    place = f"models/{name}" if is_saved_model else f"models/{name}.pb"
    files = {f"{place}/saved_model.pb" if is_saved_model else place: file}
    for part in ("variables", "assets") if is_saved_model else ():
        inside = sorted(filter(Path.is_file, (file.parent / part).rglob("*")))
        files |= {f"{place}/{each.relative_to(file.parent)}": each for each in inside}
    record = {
        "path": place,
        "tags": (model.tags or (SERVE if copy else ())) if is_saved_model else None,
        "setup": signatures.setup,
        "signatures": {
            key: {
                "inputs": {k: _tensor(each) for k, each in signature.inputs.items()},
                "outputs": {k: _tensor(each) for k, each in signature.outputs.items()},
                "targets": signature.targets,
                "description": _description(name, key, signature),
            }
            for key, signature in signatures.by_name.items()
        },
    }
    return record, files


def _tensor(tensor: Tensor) -> dict[str, Any]:
    return {**vars(tensor), "dtype": dtypes.to_number(tensor.dtype), "description": str(tensor)}


def _descriptions(models: PreparedModels) -> Iterator[str]:
    for path, name in models.names.items():
        for key, signature in models.signatures[path].by_name.items():
            yield _description(name, key, signature)


def _description(model: str, name: str, signature: Signature) -> str:
    lines = [f"Model {model}, signature {name}"]
    for role, tensors in (("input", signature.inputs), ("output", signature.outputs)):
        for key, tensor in tensors.items():
            lines.append(f"    {role} {key}: {tensor}{', optional' * tensor.has_default}")
    return "\n".join(map(one_line, lines))


def _docstring(text: str, indent: str = "") -> str:
    lines = (one_line(line).replace("\\", "\\\\").replace('"', '\\"') for line in text.split("\n"))
    return '"""' + re.sub(r"\n(?!\n)", "\n" + indent, "\n".join(lines)) + '"""'


def _write(path: Path, files: Mapping[str, Path | str], record: str) -> None:
    """Every member has the same date, so that equal content gives equal bytes."""
    listing = io.StringIO()
    rows = csv.writer(listing, lineterminator="\n")
    with zipfile.ZipFile(path, "w") as wheel:

        def add(name: str, data: bytes) -> None:
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o100755 if name.endswith(".so") else 0o100644) << 16
            wheel.writestr(member, data, zipfile.ZIP_DEFLATED)

        for name, content in files.items():
            data = content.read_bytes() if isinstance(content, Path) else content.encode()
            add(name, data)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            rows.writerow((name, f"sha256={digest}", len(data)))
        rows.writerow((record, "", ""))
        add(record, listing.getvalue().encode())
