"""What the manifest.json of `resolver build` tells about a library, without loading it."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from resolver import dtypes
from resolver.errors import InputError
from resolver.host.files import decode
from resolver.index import AttrDef, Index, Kernel, OpDef, Release, bundled_index
from resolver.index.assembly import assemble
from resolver.index.tree.sources import series
from resolver.model import Need
from resolver.plan.gaps import serving_kernels

MANIFEST = "manifest.json"

# The files of an `--out` folder that hold the library, starting with the easiest one to run.
_FORMS = ("lib/libtensorflow.so.2", "lib/libtensorflowlite_flex.so", "*.whl", "lib/libtensorflow.a")
_ATTRIBUTE = re.compile(r"(\w+)=(?:\[([^]]*)\]|(\w+))")
_WORKLOAD_FLAGS = {"signatures": "--signature", "feeds": "--feed", "fetches": "--fetch"}


@dataclass(frozen=True)
class Manifest:
    folder: Path
    tensorflow: str
    platform: str
    flags: Mapping[str, Any]
    """The flags of the build, by their names without dashes."""
    workload: Sequence[str]
    """The flags that said what will be run."""
    models: Sequence[str]
    ops: Mapping[str, Sequence[dtypes.Types]]
    """Each op that is defined, with the dtypes for which it has a kernel."""

    def registry(self) -> Index:
        """The ops and kernels that the library is sure to have. It may have a few more."""
        index = bundled_index(series(self.tensorflow))
        definitions, kernels = [], []
        for op, served in self.ops.items():
            definition = index.op(op)
            definitions.append(definition or _custom_op(op, served))
            for types in served:
                found = serving_kernels(Need(op, types), index, "CPU") or [_kernel_for(op, types)]
                kernels += [kernel for kernel in found if kernel not in kernels]
        return assemble(Release(self.tensorflow), definitions, kernels)


def library_at(path: Path) -> Path:
    """`path` itself, or the library in it if it is an `--out` folder or that folder's `lib`."""
    if not path.is_dir():
        return path
    for pattern in (
        *_FORMS,
        *(form.removeprefix("lib/") for form in _FORMS),
        "lib/libtensorflow.so",
    ):
        if found := sorted(path.glob(pattern)):
            return found[-1]
    inner = [str(each.parent) for each in sorted(path.glob(f"*/{MANIFEST}"))]
    raise InputError(
        f"{path}: this folder has no libtensorflow",
        f"Give one of {', '.join(inner)}." if inner else "Give the library's file.",
    )


def manifests_near(library: Path) -> Iterator[Path]:
    real = library.resolve()
    return filter(Path.is_file, (real.parent / MANIFEST, real.parent.parent / MANIFEST))


def manifest_of(library: Path) -> Manifest | None:
    """The manifest in the library's folder or in the one above, if it has the library's digest."""
    for path in manifests_near(library):
        # Other programs write files of this name too.
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            document = json.loads(decode(path.read_bytes()))
            if document["format"] == 1 and _describes(document, library):
                return _parsed(document, path.parent)
    return None


def _describes(document: Mapping[str, Any], library: Path) -> bool:
    digests = [document["library"]["sha256"]] + [
        digest
        for name, digest in document.get("sha256", {}).items()
        if any(map(Path(name).match, _FORMS))
    ]
    return hashlib.sha256(library.read_bytes()).hexdigest() in digests


def _parsed(document: Mapping[str, Any], folder: Path) -> Manifest:
    models, platform = document["models"], document["platform"]
    workload = dict.fromkeys(
        (flag, value)
        for key, flag in _WORKLOAD_FLAGS.items()
        for model in models
        for value in model[key]
    )
    originals = [each["from"] for each in document.get("optimized", ())] or models
    flags = {**document["flags"], "march": platform["march"], **_form_flags(document)}
    if requested := [op for model in models for op in model.get("ops", ())]:
        flags["op"] = list(dict.fromkeys(requested))
    return Manifest(
        folder,
        tensorflow=document["versions"]["tensorflow"],
        platform=platform["name"],
        flags=flags,
        workload=[str(word) for pair in workload for word in pair],
        models=[str(model["name"]) for model in originals],
        ops={op: list(map(_types, texts)) for op, texts in document["ops"].items()},
    )


def _form_flags(document: Mapping[str, Any]) -> dict[str, object]:
    forms = document.get("forms", {})
    flags: dict[str, object] = {"as": list(forms)} if forms else {}
    if "wheel" in forms:
        flags["name"], flags["package-version"] = forms["wheel"]["path"].split("-")[:2]
    return flags


def _types(text: str) -> dtypes.Types:
    """The inverse of `dtypes.describe`."""
    return {
        name: single or tuple(filter(None, several.split(", ")))
        for name, several, single in _ATTRIBUTE.findall(text)
    }


def _custom_op(op: str, served: Sequence[dtypes.Types]) -> OpDef:
    kinds = {
        name: "type" if isinstance(value, str) else "list(type)"
        for types in served
        for name, value in types.items()
    }
    return OpDef(op, {name: AttrDef(kind, optional=True) for name, kind in kinds.items()})


def _kernel_for(op: str, types: dtypes.Types) -> Kernel:
    allowed = {name: tuple(sorted(dtypes.flatten({name: types[name]}))) for name in types}
    return Kernel(op, "CPU", constraints=allowed)
