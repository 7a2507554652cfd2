"""Making an index: find the registering files, learn their targets, preprocess them, join."""

import os
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from resolver.index import Index, Kernel, Problem, Release, Target
from resolver.index.assembly import assemble
from resolver.index.indexer.bazel import load_targets
from resolver.index.indexer.bazel.ownership import find_owners, public_labels
from resolver.index.indexer.cpp.attributes import TYPES_HEADER, TypeClasses, type_classes
from resolver.index.indexer.cpp.preprocessor import CUDA_DEFINES, Preprocessor
from resolver.index.indexer.cpp.registrations import Registrations, read_registrations
from resolver.index.indexer.cpp.scope import Scope
from resolver.index.indexer.cpp.sources import Sources
from resolver.index.indexer.exclusions import exclusion
from resolver.index.tree.checkout import Checkout

Progress = Callable[[str, int, int], None]
"""Called with the stage's name, the steps done and the total."""


def run(checkout: Checkout, release: Release, progress: Progress) -> Index:
    progress("Finding registrations", 0, 1)
    sources = Sources(checkout)
    reasons = {path: exclusion(path, release.defines) for path in sources.registering()}
    paths = [path for path, reason in reasons.items() if not reason]
    progress("Evaluating BUILD files", 0, 1)
    extra = [TYPES_HEADER] if sources.exists(TYPES_HEADER) else []
    with (
        tempfile.TemporaryDirectory(prefix="resolver-index-") as scratch,
        ThreadPoolExecutor((os.cpu_count() or 1) + 1) as pool,
    ):
        prepared = pool.submit(Preprocessor, sources, paths + extra, Path(scratch))
        targets, problems = load_targets(checkout.root, paths)
        preprocessor = prepared.result()
        owners = find_owners(targets, set(paths))
        header = preprocessor.expand(TYPES_HEADER, release.defines)[0] if extra else ""
        read = partial(_read_file, sources, preprocessor, type_classes(header), release.defines)
        tested = {path for t in targets.values() if t.testonly for path in t.srcs} - set(owners)
        reasons.update((path, "test-only libraries") for path in paths if path in tested)
        paths = [path for path in paths if path not in tested]
        found = []
        best = (targets[owners[path][0]] if path in owners else None for path in paths)
        for registrations in pool.map(read, paths, best):
            found.append(registrations)
            progress("Preprocessing", len(found), len(paths))
    progress("Writing the index", 0, 1)
    problems += sources.problems
    problems += [
        Problem(path, reason, deliberate=True) for path, reason in reasons.items() if reason
    ]
    return _join(release, dict(zip(paths, found, strict=True)), owners, targets, problems)


def _read_file(
    sources: Sources,
    preprocessor: Preprocessor,
    classes: TypeClasses,
    defines: tuple[str, ...],
    path: str,
    owner: Target | None,
) -> Registrations:
    """A file's registrations without CUDA, and those that CUDA adds."""

    def read(*extra: str) -> Registrations:
        text, error = preprocessor.expand(
            path, (*extra, *(owner.defines if owner else ()), *defines)
        )
        found = read_registrations(path, text, Scope(sources, path, text), classes)
        found.problems += [error] if error else []
        return found

    found = Registrations() if path.endswith(".cu.cc") else read()
    if sources.depends_on_cuda(path):
        with_cuda = read(*CUDA_DEFINES)
        plain = set(map(_identity, found.kernels))
        added = [kernel for kernel in with_cuda.kernels if _identity(kernel) not in plain]
        found.kernels += [replace(kernel, cuda_only=True) for kernel in added]
        found.ops += [op for op in with_cuda.ops if all(op.name != o.name for o in found.ops)]
        found.problems += with_cuda.problems
    return found


def _identity(kernel: Kernel) -> str:
    return f"{kernel.op} {kernel.device} {kernel.label} {kernel.constraints} {kernel.class_name}"


def _join(
    release: Release,
    found: Mapping[str, Registrations],
    owners: Mapping[str, list[str]],
    targets: Mapping[str, Target],
    problems: list[Problem],
) -> Index:
    kernels, ops, used = [], [], {}
    for path, registrations in found.items():
        problems += [Problem(path, message) for message in registrations.problems]
        if registrations.kernels or registrations.ops:
            used[path] = owners.get(path, [])
            owner = next(iter(used[path]), "")
            kernels += [replace(kernel, target=owner) for kernel in registrations.kernels]
            ops += [replace(op, target=owner) for op in registrations.ops]
            if not owner:
                problems.append(Problem(path, "registers something, but no library compiles it"))
    labels = public_labels(targets, {owner for each in used.values() for owner in each})
    return assemble(release, ops, kernels, targets.values(), used, labels, problems)
