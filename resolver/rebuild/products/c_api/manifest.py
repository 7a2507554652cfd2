"""manifest.json: what a library is, and how it was proved. It names no path of this machine."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from resolver import dtypes
from resolver.model import ModelInfo
from resolver.model.location import files_of
from resolver.plan import Provision
from resolver.rebuild.converting import Shipped
from resolver.rebuild.optimizing import Optimized
from resolver.rebuild.options import Options
from resolver.rebuild.products.c_api import ownership
from resolver.rebuild.results import Rebuilt
from resolver.toolchain import elf, portability
from resolver.toolchain.compilers import Compiler
from resolver.version import __version__

NAME = ownership.MANIFEST
FORMAT = 1


def manifest(
    result: Rebuilt,
    provisions: Iterable[Provision],
    compiler: Compiler,
    options: Options,
    files: Mapping[str, ownership.Content],
    optimized: Sequence[Optimized] = (),
    converted: Sequence[Shipped] = (),
) -> str:
    with elf.opened(result.library) as library:
        needed = library.needed
    glibc = ".".join(map(str, portability.glibc_needed(result.library)))
    document = {
        "format": FORMAT,
        "library": {"size": result.library.stat().st_size, "sha256": _sha256(result.library)},
        "versions": {
            "resolver": __version__,
            "tensorflow": result.core,
            "compiler": compiler.version,
        },
        "platform": {
            "name": compiler.platform.name,
            "march": compiler.march,
            "glibc": glibc,
            "needs": needed,
        },
        "flags": {
            "eager": options.eager,
            "optimize": options.optimize,
            "select": options.select.value,
            "shared_libstdc++": options.shared_libstdcxx,
            "bazel": [
                flag for flag in options.bazel_flags if "opt=" in flag.partition("=")[0] + "="
            ],
        },
        "models": [_model(model) for model in result.plan.needs.models],
        "optimized": [
            {
                "path": each.place,
                "from": _model(each.original),
                "difference": float(f"{each.difference:.1e}"),
            }
            for each in optimized
        ],
        "converted": [{"path": each.place, "from": _model(each.original)} for each in converted],
        "ops": _ops(provisions),
        "verification": {
            "verified": options.verify,
            "tolerance": options.tolerance,
            "kernels": result.kernels,
            "ran": _ops(result.executed),
            "models": [
                {
                    "name": _name(each.model),
                    "outputs": each.outputs,
                    "runs": each.runs,
                    "eager": each.eager,
                    "difference": float(f"{each.difference:.1e}"),
                    "notes": each.notes,
                }
                for each in result.verified
                if options.verify
            ],
        },
        "files": sorted(files),
        "sha256": ownership.digests(files),
    }
    return json.dumps(document, indent=2) + "\n"


def _model(model: ModelInfo) -> dict[str, object]:
    root = Path(model.path) if Path(model.path).is_dir() else Path(model.path).parent
    files = sorted(filter(Path.is_file, map(Path, files_of([model.path]))))
    return {
        "name": _name(model.path),
        "format": model.format,
        "sha256": {str(file.relative_to(root)): _sha256(file) for file in files},
        "tags": model.tags,
        **{key: value for key, value in model.workload._asdict().items() if key != "tags"},
    }


def _name(path: str) -> str:
    return Path(path).absolute().name


def _ops(provisions: Iterable[Provision]) -> dict[str, list[str]]:
    """Each op, with the dtypes of its kernels. An op that is only defined has none."""
    found: dict[str, set[str]] = defaultdict(set)
    for provision in provisions:
        kernels = found[provision.need.op]
        kernels.update([dtypes.describe(provision.need.types)] if provision.kernel else [])
    return {op: sorted(found[op]) for op in sorted(found)}


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
