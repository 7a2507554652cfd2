import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def fold_graphs(tf_python, tmp_path_factory):
    """A folder with the graphs that graphs.py makes."""
    folder = tmp_path_factory.mktemp("graphs to fold")
    subprocess.run([tf_python, Path(__file__).with_name("graphs.py"), folder], check=True)
    return folder
