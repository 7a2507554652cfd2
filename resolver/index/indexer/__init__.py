"""The indexer: from a TensorFlow checkout to an index, with a C preprocessor and nothing else."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from resolver.errors import InputError
from resolver.host.cache import cache_dir
from resolver.host.files import StrPath
from resolver.host.resources import resource
from resolver.index import Index, Release
from resolver.index.tree.checkout import Checkout, require_checkout

__all__ = ["index_checkout"]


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
    `release` replaces the version that the tree states. `progress` is told the stage, how much of
    it is done, and how much there is.
    """
    checkout = Checkout(require_checkout(Path(path)))
    version, graph_version = checkout.version()
    described = Release(release or version, graph_version, origin, tuple(defines))
    slot = _digest(f"{checkout.root} {described}")
    entry = cache_dir() / "indexes" / f"{slot}-{_digest(checkout.fingerprint() + _code())}.index.gz"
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


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:20]


def _code() -> str:
    """The indexer's own source, so that an upgrade makes each index afresh."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    files += [resource("templates") / name for name in ("markers.h.j2", "prelude.bzl.j2")]
    return "".join(file.read_text(encoding="utf-8") for file in files)
