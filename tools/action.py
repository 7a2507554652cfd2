"""The steps of the GitHub action in action.yml, which passes its inputs in the environment.

usage: python tools/action.py cache|check|build
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Mapping
from pathlib import Path

from resolver.errors import InputError
from resolver.host.cache import cache_dir, digest, source_digest
from resolver.host.downloads.pins import PINS_FILE
from resolver.version import __version__

# GitHub drops a step's summary if it has more than 1 MiB.
_LONGEST_BLOCK = 100_000


def cache() -> int:
    """Say where the two caches are, and give each a key that changes only when its content does."""
    root = cache_dir()
    # An archive is removed once it is unpacked, and an unfinished folder has no `.complete`.
    downloads = [*root.glob("provisioned/*/.complete"), *root.glob("third-party/*")]
    downloads = [path for path in downloads if path.suffix != ".lock"]
    objects = [*root.glob("bazel-cache/ac/*/*")]
    # With other pins or another release, the old entries would only take room.
    release = f"{__version__}-{source_digest(PINS_FILE)}"
    for name, scope, folders, files in (
        ("downloads", release, ("provisioned", "third-party"), downloads),
        ("objects", f"{release}-{digest(os.environ['ARTIFACT'])}", ("bazel-cache",), objects),
    ):
        prefix = f"resolver-{name}-{scope}-"
        _set_outputs(
            {
                f"{name}-path": "\n".join(str(root / folder) for folder in folders),
                f"{name}-prefix": prefix,
                f"{name}-key": prefix + digest(sorted(map(str, files))) if files else "",
            }
        )
    return 0


def check() -> int:
    """A stale BUILD file does not stop the job here, since the rebuild supplies the patch."""
    build = os.environ["BUILD_FILE"]
    code, printed = _resolver("check", *_models(), f"--build={build}", *_flags("options"))
    if code not in (0, 1):
        return _failed("check", code)
    _set_outputs({"stale": "true" if code else "false"})
    _summarize("The BUILD file is stale" if code else "The BUILD file is up to date", printed)
    return 0


def build() -> int:
    file, flags = os.environ["BUILD_FILE"], [*_flags("options"), *_flags("build-options")]
    # A new folder, so that nothing but the result is uploaded.
    out = Path(tempfile.mkdtemp(prefix="resolver-out-", dir=os.environ["RUNNER_TEMP"]))
    command = ["rebuild", f"--build={file}"] if file else ["build"]
    # Bazel's own log is gone when the job ends, so its output goes to the job's.
    code, printed = _resolver(*command, *_models(), f"--out={out}", "--verbose", *flags)
    if code:
        return _failed(command[0], code)
    _set_outputs({"out": str(out)})
    _summarize("The library", printed.replace(f"{out}/", "").replace(str(out), "the artifact"))
    if file and (patch := (out / "BUILD.patch").read_text("utf-8", "replace")):
        top = Path(file).resolve().parent.parent
        folder = os.path.relpath(top, Path(os.environ["GITHUB_WORKSPACE"]).resolve())
        _summarize("The patch", patch, "diff")
        apply = shlex.join(["git", "-C", folder, "apply"])
        _summarize("To apply it, download the artifact and run", f"{apply} <BUILD.patch", "sh")
    return 0


def _models() -> list[str]:
    paths = filter(None, map(str.strip, os.environ["MODELS"].splitlines()))
    return [f"./{path}" if path.startswith("-") else path for path in paths]


def _flags(name: str) -> list[str]:
    """The words of an input. Quotes group them as in a shell, and nothing is expanded."""
    try:
        words = shlex.split(os.environ[name.upper().replace("-", "_")])
    except ValueError as error:
        raise InputError(f"the input {name}: {error}", "Check its quotes.") from error
    if any(word.partition("=")[0] == "--out" for word in words):
        raise InputError(
            f"the input {name}: the action chooses --out",
            "Leave it out. The action's output `out` names the folder.",
        )
    return words


def _resolver(*arguments: str) -> tuple[int, str]:
    """The exit code, and the results without their annotations. The job's log gets everything."""
    program = Path(sys.executable).with_name("resolver")
    result = subprocess.run([program, *arguments], stdout=subprocess.PIPE)
    sys.stdout.buffer.write(result.stdout)
    return result.returncode, re.sub(r"(?m)^::.*\n", "", result.stdout.decode(errors="replace"))


def _failed(command: str, code: int) -> int:
    _summarize("No library was built", f"resolver {command} exited with {code}. The log says why.")
    return code


def _summarize(title: str, text: str, language: str = "text") -> None:
    """Add a block to the job's summary. Its fence is longer than any that `text` could close."""
    if len(text) > _LONGEST_BLOCK:
        text = text[:_LONGEST_BLOCK] + "\n[The rest is left out.]"
    fence = "``" + max(re.findall("`+", text), key=len, default="`")
    lines = [f"### {title}", "", fence + language, text.removesuffix("\n"), fence, ""]
    with open(os.environ["GITHUB_STEP_SUMMARY"], "a", encoding="utf-8") as summary:
        print(*lines, sep="\n", file=summary)


def _set_outputs(values: Mapping[str, str]) -> None:
    end = uuid.uuid4().hex
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as outputs:
        outputs.writelines(f"{name}<<{end}\n{value}\n{end}\n" for name, value in values.items())


def main(step: str) -> int:
    try:
        return {"cache": cache, "check": check, "build": build}[step]()
    except InputError as error:
        print(f"error: {error}", f"hint: {error.hint}", sep="\n", file=sys.stderr)
        return error.exit_code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
