import os
import shutil
from pathlib import Path

import pytest

from tests.rebuild.bench import Bench
from tests.support import unavailable


@pytest.fixture(scope="session")
def static_bench(tmp_path_factory, tf_tree, tf_python, bazel, third_party):
    """Cold, unless RESOLVER_TEST_CACHE names a cache to carry over from run to run."""
    if not shutil.which("ld.lld"):
        unavailable("lld is not installed")
    kept = os.environ.get("RESOLVER_TEST_CACHE")
    cache = Path(kept) if kept else tmp_path_factory.mktemp("static") / "the cache"
    cache.mkdir(exist_ok=True)
    if not (cache / third_party.name).exists():
        (cache / third_party.name).symlink_to(third_party)
    bench = Bench(cache, tf_tree, bazel)
    yield bench
    bench.stop()
    if not kept:
        shutil.rmtree(cache, ignore_errors=True)
