"""The manual's `--runner` script, with a local shell in the place of the board."""

import os
import re
import subprocess
from pathlib import Path

from resolver.host.folders import synchronize


def test_it_runs_the_check_and_leaves_the_boards_files_alone(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/platforms.md").read_text()
    script = re.search(r"```sh\n(#!/bin/sh\n.*?)```", manual, re.DOTALL)[1]
    (tmp_path / "model.pb").write_text("linked")
    synchronize(tmp_path / "bin", {"board": script, "ssh": '#!/bin/sh\ncd && shift && sh -c "$*"'})
    synchronize(tmp_path / "home", {"check/notes.txt": "mine"})
    runner = "#!/bin/sh\ntest -L model || cat model\nexit 7"
    synchronize(tmp_path / "check", {"runner": runner, "model": tmp_path / "model.pb"})
    home = str(tmp_path / "home")
    result = subprocess.run(
        [tmp_path / "bin/board", "./runner"],
        cwd=tmp_path / "check",
        env={"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "HOME": home, "TMPDIR": home},
        capture_output=True,
    )
    assert (result.returncode, result.stdout) == (7, b"linked")
    assert [path.name for path in Path(home).rglob("*")] == ["check", "notes.txt"]
