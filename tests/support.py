"""Helpers that every test folder shares."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"


def unavailable(reason):
    """Skip for want of a tool, except in CI, where everything must run."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def run(*arguments, env=None, **options):
    """Run the command line as a user does. No input may ever end in a traceback."""
    options.setdefault("text", True)
    result = subprocess.run(
        [sys.executable, "-m", "resolver", *map(str, arguments)],
        capture_output=True,
        env={**os.environ, "PYTHONPATH": str(ROOT), **(env or {})},
        **options,
    )
    assert "Traceback (most recent call last)" not in str(result.stderr), result.stderr
    return result


def run_json(*arguments, **options):
    """The exit code and the document of a command with `--format json`."""
    result = run(*arguments, "--format", "json", **options)
    assert result.stdout, result.stderr
    return result.returncode, json.loads(result.stdout)


def node(name, op, *inputs, device="", **attrs):
    """A NodeDef as text. An attribute is a dtype, a list of dtypes, or an AttrValue's own text."""

    def value(given):
        if isinstance(given, list):
            return "list { " + " ".join(f"type: {dtype}" for dtype in given) + " }"
        return f"type: {given}" if given.startswith("DT_") else given

    parts = [f"name: {json.dumps(name, ensure_ascii=False)}", f"op: {json.dumps(op)}"]
    parts += [f"input: {json.dumps(each)}" for each in inputs]
    parts += [f'device: "{device}"'] if device else []
    parts += [f'attr {{ key: "{key}" value {{ {value(given)} }} }}' for key, given in attrs.items()]
    return "node {\n  " + "\n  ".join(parts) + "\n}\n"


def function(name, *nodes, **attrs):
    """A library that holds one function, as text. `nodes` come from `node`."""
    body = "".join(text.replace("node {", "node_def {", 1) for text in nodes)
    body += "".join(f'attr {{ key: "{k}" value {{ s: "{v}" }} }}\n' for k, v in attrs.items())
    return f'library {{ function {{ signature {{ name: "{name}" }}\n{body}}} }}\n'


def write_graph(path, *parts):
    path.write_text("".join(parts), encoding="utf-8")
    return path
