"""Runs action.yml as GitHub would. Its scripts are real, and the actions it uses are stand-ins."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tests.support import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


@dataclass
class Job:
    values: dict[str, str]
    """What expressions can name, such as `inputs.models`."""
    failed: str = ""
    """The name of the step that failed."""
    log: str = ""
    summary: str = ""
    saved: list[str] = field(default_factory=list)
    """The paths that it put into GitHub's cache."""

    def expand(self, text):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda name: self.value(name[1]), str(text))

    def value(self, term):
        assert re.fullmatch(r"'\w*'|(inputs|steps)\.[\w.-]+", term), f"not understood: {term}"
        return term[1:-1] if term.startswith("'") else self.values.get(term, "")

    def holds(self, condition):
        terms = [term.split() for term in condition.split("&&") if term]
        if ["always()"] in terms:
            terms.remove(["always()"])
        elif self.failed:
            return False
        return all((self.value(a) == self.value(b)) == {"==": 1, "!=": 0}[op] for a, op, b in terms)

    def output(self, name):
        return self.expand(ACTION["outputs"][name]["value"])


class Repository:
    """A checkout, and what GitHub keeps for it from one job to the next."""

    def __init__(self, folder, cache):
        self.checkout, self.artifacts = folder / "the checkout", folder / "artifacts"
        self.checkout.mkdir()
        self._folder, self._cache, self._entries = folder, cache, []

    def run(self, inputs, install=False):
        """Without `install`, the resolver of the tests' own Python is used, which saves time."""
        assert set(inputs) <= set(ACTION["inputs"])
        given = {name: each["default"] for name, each in ACTION["inputs"].items()} | inputs
        job = Job({f"inputs.{name}": str(value) for name, value in given.items()})
        temporary = Path(tempfile.mkdtemp(dir=self._folder))
        stand_ins = {
            "actions/setup-python": lambda job, given: {"python-path": sys.executable},
            "actions/cache/restore": self._restore,
            "actions/cache/save": self._save,
            "actions/upload-artifact": self._upload,
        }
        for step in ACTION["runs"]["steps"]:
            if not job.holds(step.get("if", "")):
                continue
            if "uses" in step:
                given = {name: job.expand(value) for name, value in step["with"].items()}
                outputs = stand_ins[step["uses"].partition("@")[0]](job, given) or {}
            elif step.get("id") == "install" and not install:
                outputs = {"python": sys.executable}
            else:
                outputs = self._script(
                    job, step, temporary, {} if install else {"PYTHONPATH": ROOT}
                )
            name = f"steps.{step.get('id')}"
            job.values |= {f"{name}.outputs.{key}": value for key, value in outputs.items()}
            is_failed = job.failed == step.get("name")
            job.values[f"{name}.outcome"] = "failure" if is_failed else "success"
        return job

    def _script(self, job, step, temporary, more):
        output, summary, script = (temporary / name for name in ("output", "summary", "script"))
        for file, text in ((output, ""), (summary, ""), (script, job.expand(step["run"]))):
            file.write_text(text)
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        environment |= {name: job.expand(value) for name, value in step.get("env", {}).items()}
        environment |= {
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": ROOT,
            "GITHUB_OUTPUT": output,
            "GITHUB_STEP_SUMMARY": summary,
            "GITHUB_WORKSPACE": self.checkout,
            "RUNNER_TEMP": temporary,
            "RESOLVER_CACHE": self._cache,
        }
        result = subprocess.run(
            [step["shell"], "--noprofile", "--norc", "-eo", "pipefail", script],
            cwd=self.checkout / job.expand(step.get("working-directory", ".")),
            env=environment | more,
            capture_output=True,
            text=True,
        )
        job.log += result.stdout + result.stderr
        job.summary += summary.read_text()
        assert "Traceback (most recent call last)" not in job.log, job.log
        if result.returncode:
            job.failed = job.failed or step["name"]
        found = re.finditer(r"([\w-]+)(?:=(.*)|<<(\w+)\n((?s:.*?))\n\3)\n", output.read_text())
        return {each[1]: each[2] or each[4] or "" for each in found}

    # Only the keys and paths are kept. The files stay where they are.
    def _restore(self, job, given):
        for key, path in reversed(self._entries):
            if path == given["path"] and key.startswith(given["restore-keys"]):
                return {"cache-matched-key": key}

    def _save(self, job, given):
        assert (given["key"], given["path"]) not in self._entries, "an entry cannot be replaced"
        self._entries.append((given["key"], given["path"]))
        job.saved += given["path"].splitlines()

    def _upload(self, job, given):
        hidden = shutil.ignore_patterns(".*")
        shutil.copytree(given["path"], self.artifacts / given["name"], ignore=hidden)
