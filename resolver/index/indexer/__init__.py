"""The indexer: from a TensorFlow checkout to an index, with a C preprocessor and nothing else."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from resolver.errors import InputError
from resolver.host.cache import cache_dir, digest, source_digest
from resolver.host.files import StrPath
from resolver.host.resources import resource
from resolver.index import Index, Release
from resolver.index.tree.checkout import Checkout, require_checkout

# An index is made again whenever any of the code that made it changes.
_INDEXER_SOURCES = (
    "resolver/bazel",
    "resolver/index/indexer",
    "resolver/index/tree",
    "templates/markers.h.j2",
    "templates/prelude.bzl.j2",
)


def index_checkout(
    path: StrPath,
    *,
    defines: Sequence[str] = (),
    origin: str = "",
    release: str = "",
    progress: Callable[[str, int, int], None] | None = None,
) -> Index:
    """The index of a checkout: from the cache, unless its files have changed.

    `defines` (`NAME` or `NAME=VALUE`) describe the platform. `origin` is recorded as it is, and
    `release` replaces the version that the tree states. `progress` is called with the stage's name,
    the steps done and the total.
    """
    checkout = Checkout(require_checkout(Path(path)))
    version, graph_version = checkout.version()
    described = Release(release or version, graph_version, origin, tuple(defines))
    slot = digest(checkout.root, described)
    state = digest(checkout.fingerprint(), source_digest(*map(resource, _INDEXER_SOURCES)))
    entry = cache_dir() / "indexes" / f"{slot}-{state}.index.gz"
    try:
        index = Index.load(entry)
    except InputError:
        # Imported late: a cached index should not wait for Starlark and Jinja2 to load.
        from resolver.index.indexer import pipeline

        index = pipeline.run(checkout, described, progress or (lambda *_: None))
        # A cache that cannot be written only costs time.
        with suppress(InputError, OSError):
            index.save(entry)
            for stale in set(entry.parent.glob(f"{slot}-*")) - {entry}:
                stale.unlink()
    index.name, index.tree = str(path), checkout.root
    return index
