"""Fixtures for the tests that need TensorFlow's source or a real Bazel."""

import os
import subprocess
from pathlib import Path

import pytest

from resolver.errors import ResolverError
from resolver.host.cache import cache_dir
from tests import offline_bazel
from tests.rebuild.bench import Bench
from tests.support import unavailable
from tools import provision


def provided(provider, *arguments):
    try:
        return provider(*arguments)
    except ResolverError as error:
        unavailable(f"{provider.__name__} is not available: {error}")


@pytest.fixture(scope="session")
def tf_tree():
    """The source of TensorFlow 2.14.1. It is shared: copy what you change."""
    return provided(provision.tensorflow_tree)


@pytest.fixture(scope="session")
def bazel():
    """The path of a Bazel executable."""
    return provided(provision.bazel)


@pytest.fixture(scope="session")
def bazel_release():
    """`bazel_release("9.0.0")`: the path of that release's executable."""
    return lambda version: provided(
        provision.bazel if int(version.partition(".")[0]) > 3 else provision.old_bazel, version
    )


@pytest.fixture(scope="session")
def buildifier():
    return provided(provision.buildifier)


@pytest.fixture(scope="session")
def third_party():
    """The folder of the source packages that the static runtime compiles."""
    return provided(provision.third_party)


@pytest.fixture(scope="session")
def deepspeech_library():
    """`deepspeech_library("0.9.3")`: the path of that release's libdeepspeech.so."""
    return lambda version: provided(provision.deepspeech_library, version)


@pytest.fixture(scope="module")
def run_bazel(bazel, tmp_path_factory):
    """`run_bazel(folder, "build", "//:x")`: Bazel, unable to download. Its servers are stopped."""
    root = tmp_path_factory.mktemp("bazel")
    startup = [bazel, f"--output_user_root={root / 'out'}", "--nohome_rc", "--max_idle_secs=120"]
    flags = list(offline_bazel.FLAGS)
    for name, files in offline_bazel.repositories().items():
        flags.append(f"--override_repository={name}={root / name}")
        for path, text in files.items():
            (root / name / path).parent.mkdir(parents=True, exist_ok=True)
            (root / name / path).write_text(text)
    folders = set()

    def run(folder, command, *arguments, **options):
        folders.add(Path(folder))
        return subprocess.run(
            [*startup, command, *flags, *map(str, arguments)],
            cwd=folder,
            capture_output=True,
            text=True,
            **options,
        )

    yield run
    for folder in filter(Path.is_dir, folders):
        subprocess.run([*startup, "shutdown"], cwd=folder, capture_output=True)


@pytest.fixture(scope="session")
def static_bench(tmp_path_factory, tf_tree, tf_python, bazel, third_party):
    """Cold, unless RESOLVER_TEST_CACHE names a folder to carry over. Downloads are not repeated."""
    kept = os.environ.get("RESOLVER_TEST_CACHE")
    cache = Path(kept, "static") if kept else tmp_path_factory.mktemp("static") / "the cache"
    cache.mkdir(parents=True, exist_ok=True)
    for folder in (cache_dir() / "third-party", cache_dir() / "provisioned"):
        if not (cache / folder.name).exists():
            (cache / folder.name).symlink_to(folder)
    bench = Bench(cache, tf_tree, bazel)
    yield bench
    if kept:
        bench.stop()
    else:
        bench.remove()
