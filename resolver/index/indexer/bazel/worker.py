"""The child process of `load_targets`."""

import re
import resource
from contextlib import suppress
from pathlib import Path
from typing import Any

from resolver.index import store
from resolver.index.indexer.bazel.packages import Packages
from resolver.index.indexer.bazel.targets import collect_targets
from resolver.index.tree.checkout import Checkout

MEMORY_BYTES = 1536 << 20
_CLIENTS_USE = re.compile(r"tensorflow/(?:c|cc|cc/saved_model|core/kernels(?:/.*)?)")


def main(request: dict[str, Any]) -> object:
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    # The status file names the BUILD file being loaded, for the error message after a crash.
    packages = Packages(Checkout(Path(request["root"])), Path(request["status"]).write_text)
    folders = {folder for path in request["paths"] for folder in packages.folders_above(path)}
    folders.update(f for f in packages.folders if _CLIENTS_USE.fullmatch(f))
    targets = collect_targets(packages, sorted(folders))
    rows = {label: store.encode(target, without="label") for label, target in targets.items()}
    return rows, [(problem.path, problem.message) for problem in packages.problems]
