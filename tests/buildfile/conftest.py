"""A small workspace for each test, with `patch` and `check` at hand."""

import pytest

from tests.buildfile.workspace import Workspace


@pytest.fixture
def client(tmp_path):
    return Workspace(tmp_path)
