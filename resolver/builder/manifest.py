"""manifest.json: what a library is, and how it was verified. It names no path of this machine."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path

from resolver import dtypes
from resolver.builder.delivery import Content
from resolver.builder.ownership import sha256
from resolver.builder.request import Job
from resolver.builder.results import BuildResult, VerifiedModel
from resolver.builder.signatures import Signatures
from resolver.builder.toolchain import portability
from resolver.fold.quantization import Quantization, has_int8_layers
from resolver.host import elf
from resolver.model import ModelInfo
from resolver.model.location import files_of
from resolver.plan import Provision
from resolver.reference.worker.approximation import LEAST_LIMIT
from resolver.version import __version__

FORMAT = 1


def manifest(
    job: Job, result: BuildResult, product_flags: Mapping[str, object], files: Mapping[str, Content]
) -> str:
    """`result.library` is the shared library that was linked. `files` is all that is delivered.

    The paths of `result.packages` are relative to the manifest.
    """
    request, verification = job.request, result.verification
    compiler = job.compiler
    exported = {str(copy.path): copy.name for copy in job.models.exported}
    with elf.opened(result.library) as library:
        needed = library.needed
    glibc = ".".join(map(str, portability.glibc_needed(result.library)))
    document = {
        "format": FORMAT,
        "library": {"size": result.library.stat().st_size, "sha256": sha256(result.library)},
        "versions": {
            "resolver": __version__,
            "tensorflow": job.plan.index.release.version,
            "compiler": compiler.version,
        },
        "platform": {
            "name": compiler.platform.name,
            "march": compiler.march,
            "glibc": glibc,
            "needs": needed,
        },
        "flags": {
            **product_flags,
            "select": request.select.value,
            "shared_libstdc++": request.platform.shared_libstdcxx,
            "bazel": [f for f in request.tools.bazel_flags if f.partition("=")[0].endswith("opt")],
        },
        "models": [
            _model(model, exported)
            | _calls(job.models.signatures.get(model.path, Signatures()))
            | {"quantized": _quantized(job, model)}
            for model in result.plan.needs.models
        ],
        "op_sources": [
            {"name": path.name, "sha256": sha256(path)}
            for path in map(Path, request.ops.op_sources)
        ],
        "optimized": [
            {
                "path": each.place,
                "from": _model(each.original, exported),
                "difference": float(f"{each.difference:.1e}"),
            }
            for each in job.models.optimized
        ],
        "converted": [
            {"path": each.place, "from": _model(each.original)} for each in job.models.converted
        ],
        "exported": [
            {"path": each.place, "from": _model(each.original)} for each in job.models.exported
        ],
        "forms": {
            each.form: {"path": each.path.as_posix(), "verification": each.verification}
            for each in result.packages
        },
        "ops": _ops(result.linked.provisions),
        "verification": {
            "verified": request.checks.verify,
            "tolerance": request.checks.tolerance,
            "tensorflow": verification and verification.tensorflow,
            "kernels": verification and verification.kernels,
            "ran": _ops(verification.executed if verification else ()),
            "models": [
                {
                    "name": exported.get(each.model) or _name(each.model),
                    "outputs": each.outputs,
                    "runs": each.runs,
                    "eager": each.eager,
                    "difference": float(f"{each.difference:.1e}"),
                    "quantization": _quantization(each, request.checks.tolerance),
                    "notes": each.notes,
                }
                for each in result.verified
            ],
        },
        "files": sorted(files),
        "sha256": {name: sha256(files[name]) for name in sorted(files)},
    }
    return json.dumps(document, indent=2) + "\n"


def _model(model: ModelInfo, names: Mapping[str, str] = {}) -> dict[str, object]:
    root = Path(model.path) if Path(model.path).is_dir() else Path(model.path).parent
    files = sorted(filter(Path.is_file, map(Path, files_of([model.path]))))
    return {
        "name": names.get(model.path) or _name(model.path),
        "format": model.format,
        "sha256": {str(file.relative_to(root)): sha256(file) for file in files},
        "tags": model.tags,
        **{key: value for key, value in model.workload._asdict().items() if key != "tags"},
    }


def _quantized(job: Job, model: ModelInfo) -> dict[str, object] | None:
    """A model whose only int8 weights are embedding tables runs as well in any library."""
    has_layers = has_int8_layers(model, job.plan.needs)
    if not has_layers and not job.models.float_original(model):
        return None
    return {"type": Quantization.INT8.value, "needs_this_library": has_layers}


def _quantization(model: VerifiedModel, tolerance: float) -> dict[str, object] | None:
    error, limit = float(f"{model.quantization_error:.2e}"), max(tolerance, LEAST_LIMIT)
    return {"against": model.baseline, "error": error, "limit": limit} if model.baseline else None


def _calls(signatures: Signatures) -> dict[str, object]:
    tensors = {name: asdict(signature) for name, signature in signatures.by_name.items()}
    return {"tensors": tensors, "setup": signatures.setup}


def _name(path: str) -> str:
    return Path(path).absolute().name


def _ops(provisions: Iterable[Provision]) -> dict[str, list[str]]:
    """Each op, with the dtypes of its kernels. An op that is only defined has none."""
    found: dict[str, set[str]] = defaultdict(set)
    for provision in provisions:
        kernels = found[provision.need.op]
        kernels.update([dtypes.describe(provision.need.types)] if provision.kernel else [])
    return {op: sorted(found[op]) for op in sorted(found)}
