"""Getting packages with pip, and asking them what they register."""

import base64
import json
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from resolver.check.library import protos
from resolver.index import Kernel, OpDef
from resolver.index.history.releases import PHRASES
from resolver.index.summaries import parse_kernels, parse_ops
from resolver.model import wire

_PROBE = Path(__file__).with_name("probe.py")
_DEPRECATION = 8
"""The field of an OpDef that has a version and an explanation."""
_LIBRARY = re.compile(r"\.so(\.\d+)*$")


@dataclass(frozen=True)
class Registry:
    """What one release's wheel registers."""

    version: str
    ops: list[OpDef]
    kernels: list[Kernel]
    phrases: list[str]
    """Those of `PHRASES` that it can print."""
    libraries: dict[str, list[str]]
    """Each library that is loaded only on request, by its path in its wheel, with its ops."""
    removals: dict[str, tuple[int, str]]
    """For each removed op, the first GraphDef version without it, and its successor, if any."""


def read_release(requirement: str, python: str, add_ons: Sequence[str], cache: Path) -> Registry:
    """Read TensorFlow's wheel, and those of some add-ons that were built for it.

    Each answer is kept in `cache`, so that a new release does not mean downloading all the others.
    """
    kept = cache / (re.sub(r"[^\w.]+", "-", " ".join([requirement, *add_ons])) + ".json")
    if not kept.exists():
        with tempfile.TemporaryDirectory() as scratch:
            kept.write_text(json.dumps(_ask(requirement, python, add_ons, Path(scratch))))
    answer = json.loads(kept.read_text())
    ops = _ops(answer["core"])
    return Registry(
        answer["version"],
        ops,
        _kernels(answer["core"]),
        answer["phrases"],
        answer["libraries"],
        dict(_removals(answer["core"], {op.name for op in ops})),
    )


def ops_in_source(requirement: str) -> list[str]:
    """The ops of a package that is published only as source."""
    with tempfile.TemporaryDirectory() as scratch:
        archive = _download(requirement, Path(scratch), "--no-binary", requirement.split("=")[0])
        with tarfile.open(archive) as tar:
            files = (tar.extractfile(member) for member in tar if member.name.endswith(".cc"))
            source = b"".join(file.read() for file in files if file).decode(errors="replace")
    return sorted(set(re.findall(r'REGISTER_OP\("([\w>]+)"\)', source)))


def _ask(requirement: str, python: str, add_ons: Sequence[str], scratch: Path) -> dict[str, Any]:
    binary = ("--only-binary", ":all:", "--python-version", python)
    wheel = _download(requirement, scratch, *binary)
    site = scratch / "site"
    own = list(_unpack(wheel, site))
    core = [path for path in own if re.fullmatch(r"_pywrap_tensorflow(_internal)?\.so", path.name)]
    core += [path for path in own if path.name.startswith("libtfkernel")]
    optional = [path for path in own if {"contrib", "microfrontend"} & set(path.parts)]
    for add_on in add_ons:
        optional += _unpack(_download(add_on, scratch, *binary), site)
    command = ["python" + python, *map(str, (_PROBE, *core, "--add-ons", *optional))]
    answer = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    known = {op.name for op in _ops(answer["core"])}
    runtime = [core[0], *(path for path in own if path.name.startswith("libtensorflow"))]
    code = b"".join(path.read_bytes() for path in runtime)
    return {
        "version": wheel.name.split("-")[1],
        "core": answer["core"],
        "phrases": [phrase for phrase in PHRASES if phrase.encode() in code],
        "libraries": {
            str(Path(path).relative_to(site)): sorted({op.name for op in _ops(loaded)} - known)
            for path, loaded in answer["add_ons"].items()
            if loaded
        },
    }


def _download(requirement: str, scratch: Path, *options: str) -> Path:
    folder = tempfile.mkdtemp(dir=scratch)
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", folder]
    subprocess.run([*pip, *options, requirement], check=True)
    return next(Path(folder).iterdir())


def _unpack(wheel: Path, site: Path) -> Iterator[Path]:
    """A wheel's native libraries, put where pip would install them."""
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            if _LIBRARY.search(member.filename):
                member.filename = member.filename.rpartition(".data/purelib/")[2]
                yield Path(archive.extract(member, site))


def _ops(answer: dict[str, Any]) -> list[OpDef]:
    if answer["method"] == "text":
        return parse_ops(answer["ops"])
    return list(protos.read_ops(base64.b64decode(answer["ops"])))


def _removals(answer: dict[str, Any], known: set[str]) -> Iterator[tuple[str, tuple[int, str]]]:
    for _, op in wire.fields(base64.b64decode(answer.get("op_list") or answer["ops"])):
        fields = dict(wire.fields(wire.as_bytes(op)))
        if _DEPRECATION in fields:
            name = wire.as_text(fields[1])
            deprecation = dict(wire.fields(wire.as_bytes(fields[_DEPRECATION])))
            words = re.findall(r"\w+", wire.as_text(deprecation.get(2, b"")))
            successor = next((word for word in words if word in known and word != name), "")
            yield name, (int(deprecation.get(1, 0)), successor)


def _kernels(answer: dict[str, Any]) -> list[Kernel]:
    if answer["method"] == "text":
        return [k for op, text in answer["kernels"].items() for k in parse_kernels(op, text)]
    return list(protos.read_kernels(base64.b64decode(answer["kernels"])))
