"""The child process of `start_loading`: a request on standard input, targets on standard output."""

import json
import re
import resource
import sys
from contextlib import suppress
from pathlib import Path

from resolver.index import store
from resolver.index.indexer.bazel.packages import Packages
from resolver.index.indexer.bazel.targets import collect_targets
from resolver.index.tree.checkout import Checkout

MEMORY_BYTES = 1536 << 20
_CLIENTS_USE = re.compile(r"tensorflow/(?:c|cc|cc/saved_model|core/kernels(?:/.*)?)")


def main() -> None:
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    root, paths = json.load(sys.stdin)
    packages = Packages(Checkout(Path(root)), lambda f: print("loading", f, file=sys.stderr))
    folders = {folder for path in paths for folder in packages.folders_above(path)}
    folders.update(f for f in packages.folders if _CLIENTS_USE.fullmatch(f))
    targets = collect_targets(packages, sorted(folders))
    rows = {label: store.encode(target, without="label") for label, target in targets.items()}
    json.dump([rows, [[p.path, p.message] for p in packages.problems]], sys.stdout)


if __name__ == "__main__":
    main()
