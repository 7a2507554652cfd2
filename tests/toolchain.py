"""Fixtures for the tests that need TensorFlow's source or a real Bazel."""

import subprocess
from pathlib import Path

import pytest

from resolver.errors import ResolverError
from resolver.rebuild import offline
from tests.support import unavailable
from tools import provision


@pytest.fixture(scope="session")
def tf_tree():
    """The source of TensorFlow 2.14.1. It is shared: copy what you change."""
    try:
        return provision.tensorflow_tree()
    except ResolverError as error:
        unavailable(f"TensorFlow's source is not at hand: {error}")


@pytest.fixture(scope="session")
def bazel():
    """The path of a Bazel executable."""
    try:
        return provision.bazel()
    except ResolverError as error:
        unavailable(f"Bazel is not at hand: {error}")


@pytest.fixture(scope="session")
def third_party():
    """The folder of the source packages that the static runtime compiles."""
    try:
        return provision.third_party()
    except ResolverError as error:
        unavailable(f"the static runtime's source packages are not at hand: {error}")


@pytest.fixture(scope="module")
def run_bazel(bazel, tmp_path_factory):
    """`run_bazel(folder, "build", "//:x")`: Bazel, unable to download. Its servers are stopped."""
    root = tmp_path_factory.mktemp("bazel")
    startup = [bazel, f"--output_user_root={root / 'out'}", "--nohome_rc", "--max_idle_secs=120"]
    flags = list(offline.FLAGS)
    for name, files in offline.repositories().items():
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
