"""The reference workspaces: each is a fault that `patch`, `check` or a reader once had."""

import json
import re
import shutil

import pytest

from tests.in_process import run_here


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def faults(case, folder):
    """How a case's steps, and the files that they leave, differ from what is expected."""
    original = contents(folder)
    for step in case["steps"]:
        before = contents(folder)
        result = run_here(*step["run"], cwd=folder)
        output = result.stdout + result.stderr
        if result.returncode not in step["exit"]:
            yield f"{step['run']} exited with {result.returncode}:\n{output}"
        if result.returncode == 2 and contents(folder) != before:
            yield f"{step['run']} was refused, and yet changed a file"
        for pattern in step.get("output", ()):
            if not re.search(pattern, output, re.M):
                yield f"{step['run']} did not print {pattern}:\n{output}"
    for name, expected in case.get("files", {}).items():
        text = (folder / name).read_text()
        wrong = [p for p in expected.get("matches", ()) if not re.search(p, text, re.M)]
        wrong += [p for p in expected.get("never", ()) if re.search(p, text, re.M)]
        if wrong or (expected.get("unchanged") and text.encode() != original[folder / name]):
            yield f"{name} is wrong by {wrong or 'being changed'}:\n{text}"


@pytest.mark.parametrize(("group", "fewest"), [("workspaces", 31), ("workspaces-new", 6)])
def test_every_reference_workspace_gives_its_result(shared, tmp_path, group, fewest):
    cases = json.loads((shared / group / "expected.json").read_text())
    found = []
    for name, case in cases.items():
        folder = tmp_path / name
        # Only the content is copied: the reference data may be read-only.
        shutil.copytree(shared / group / name, folder, copy_function=shutil.copyfile)
        for inner in (folder, *filter(lambda path: path.is_dir(), folder.rglob("*"))):
            inner.chmod(0o755)
        found += [f"{name}: {fault}" for fault in faults(case, folder)]
    assert len(cases) >= fewest
    if found:
        pytest.fail("\n\n".join(found))
