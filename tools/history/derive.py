"""Derive resolver/index/history/bundled from the packages that pip can download.

    python -m tools.history.derive CACHE_FOLDER

It needs Linux on x86-64, and `python3.6`, `python3.9` and `python3.11` on PATH to load each wheel's
libraries. docs/releases.md describes the result.
"""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from resolver.index import store
from resolver.index.history.releases import FOLDER, write_spans
from resolver.index.index import version_key
from tools.history.wheels import Registry, ops_in_source, read_release

NEWEST = 22
RELEASES = [f"1.{minor}" for minor in range(16)] + [f"2.{minor}" for minor in range(NEWEST + 1)]

# An add-on loads only into the release that it was built for. Several versions of each are read,
# since add-ons drop and rename ops that old models still use.
ADD_ONS = {
    "1.14": ["tensorflow-text==0.1.0", "tensorflow-io==0.7.2", "tf-sentencepiece==0.1.85"],
    "2.3": ["tensorflow-text==2.3.0", "tensorflow-io==0.16.0", "tensorflow-addons==0.11.2"],
    "2.5": ["tensorflow-decision-forests==0.1.8", "tensorflow-recommenders-addons==0.4.0"],
    "2.8": [
        "tensorflow-text==2.8.2",
        "tensorflow-io==0.25.0",
        "tensorflow-decision-forests==0.2.4",
    ],
    "2.14": [
        "tensorflow-text==2.14.0",
        "tensorflow-addons==0.22.0",
        "tensorflow-decision-forests==1.6.0",
        "tensorflow-compression==2.14.1",
    ],
    "2.16": ["tensorflow-io==0.37.1", "tensorflow-recommenders-addons==0.8.1", "scann==1.3.2"],
    "2.19": ["tensorflow-decision-forests==1.12.0"],
    "2.22": ["tensorflow-text==2.22.0"],
}
SOURCE_ADD_ONS = {"horovod==0.28.1": "horovod/tensorflow/mpi_lib.*.so"}
"""Packages that have no wheel, with the library that installing them compiles."""


def read(release: str, cache: Path, add_ons: Sequence[str] = ()) -> Registry:
    print("Reading", release, *add_ons, file=sys.stderr, flush=True)
    numbers = version_key(release)
    # Add-ons call CUDA's functions, which only the larger wheel has.
    package = "tensorflow" if add_ons or numbers < [2, 1] else "tensorflow-cpu"
    python = "3.6" if numbers < [2, 5] else "3.9" if numbers < [2, 12] else "3.11"
    return read_release(f"{package}=={release}.*", python, add_ons, cache)


def op_rows(registries: Mapping[str, Registry]) -> dict[str, Any]:
    """For each op, every distinct fact about it, with the releases in which the fact holds."""
    facts: dict[str, dict[tuple[str, str], list[str]]] = defaultdict(lambda: defaultdict(list))
    for release, registry in registries.items():
        found = {(op.name, "defined", "") for op in registry.ops}
        found |= {
            (op.name, "attrs", json.dumps({"name": name, **store.encode(attr)}))
            for op in registry.ops
            for name, attr in op.attrs.items()
        }
        found |= {(op, "removed", json.dumps(each)) for op, each in registry.removals.items()}
        for kernel in registry.kernels:
            if kernel.device in ("CPU", "DEFAULT"):
                row = store.encode(replace(kernel, priority=0), without="op")
                found.add((kernel.op, "kernels", json.dumps(row, sort_keys=True)))
            elif kernel.device == "XLA_CPU_JIT":
                found.add((kernel.op, "xla", ""))
        for op, kind, fact in found:
            facts[op][kind, fact].append(release)
    rows: dict[str, Any] = defaultdict(dict)
    for op, of_op in facts.items():
        for (kind, fact), releases in sorted(of_op.items()):
            spans = write_spans(releases, RELEASES)
            if fact:
                rows[op].setdefault(kind, []).append([spans, json.loads(fact)])
            else:
                rows[op][kind] = spans
    return {op: row for op, row in rows.items() if "defined" in row}


def add_on_rows(registries: Iterable[Registry]) -> dict[str, Any]:
    """For each op, the packages that have it, each with the newest library to register it."""
    libraries: dict[str, dict[str, str]] = defaultdict(dict)
    for registry in registries:
        # Where several libraries register an op, the one with the fewest others is its own.
        for path, ops in sorted(registry.libraries.items(), key=lambda item: -len(item[1])):
            library = path.replace("tensorflow_core/", "tensorflow/")
            for op in ops:
                libraries[op][library.split("/")[0]] = library
    for requirement, library in SOURCE_ADD_ONS.items():
        for op in ops_in_source(requirement):
            libraries[op][library.split("/")[0]] = library
    return {op: list(paths.values())[::-1] for op, paths in libraries.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="where each wheel's answer is kept")
    cache = parser.parse_args().cache
    cache.mkdir(parents=True, exist_ok=True)
    registries = {release: read(release, cache) for release in RELEASES}
    releases = {
        release: {"version": each.version, "phrases": each.phrases}
        for release, each in registries.items()
    }
    (FOLDER / "releases.json").write_text(json.dumps(releases, indent=1) + "\n")
    (FOLDER / "ops.gz").write_bytes(store.pack_section(op_rows(registries)))
    extended = [read(release, cache, add_ons) for release, add_ons in ADD_ONS.items()]
    rows = add_on_rows([*registries.values(), *extended])
    (FOLDER / "add-ons.gz").write_bytes(store.pack_section(rows))


if __name__ == "__main__":
    main()
