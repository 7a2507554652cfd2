"""Which files in `--out` an earlier build left there, so that no other is replaced or removed."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from resolver.builder.delivery import Content, Link, deliver, withdraw
from resolver.builder.tf_2_14.c_api import LIBRARY
from resolver.errors import InputError
from resolver.model import ModelInfo
from resolver.model.file_names import SAVED_MODEL_NAMES

MANIFEST = "manifest.json"
_COPYING_SECONDS = 2
"""How much later than its manifest a file may be dated when a whole folder is copied."""


def unchanged_files(folder: Path) -> set[str]:
    """The files that an earlier build put in a folder, and that nobody has changed since."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if "resolver" not in manifest["versions"] or "format" not in manifest:
            return set()
        names = [name for name in manifest["files"] if isinstance(name, str)]
        known = {f"lib/{LIBRARY}": manifest["library"]["sha256"], **manifest.get("sha256", {})}
        written = (folder / MANIFEST).stat().st_mtime
    except (OSError, ValueError, KeyError, TypeError):
        return set()

    def is_unchanged(name: str) -> bool:
        with suppress(OSError, ValueError):
            if name in known:
                return bool(_present_digest(folder / name) == known[name])
            # A manifest need not have digests. It is always the last file to be written.
            return (folder / name).lstat().st_mtime <= written + _COPYING_SECONDS
        return False

    return {MANIFEST, *filter(is_unchanged, names)}


def require_replaceable(folder: Path, files: Mapping[str, Content | None]) -> None:
    """Refuse if delivering `files` would lose a user's file. None stands for unknown content."""
    ours = unchanged_files(folder)
    in_the_way = [
        name
        for name, content in files.items()
        if name not in ours
        and os.path.lexists(folder / name)
        and (content is None or _present_digest(folder / name) != sha256(content))
    ]
    if in_the_way:
        raise InputError(
            f"{folder}: the build would overwrite what resolver did not write, or what has been "
            f"changed since: {_listed(in_the_way)}",
            "Nothing there was changed. Give --out another folder, or move these files away.",
        )


def replace_build(folder: Path, files: Mapping[str, Content], models: Iterable[ModelInfo]) -> None:
    """Deliver `files`, with the manifest last, and remove what only the earlier build had.

    A model that the earlier build delivered may be one of this build's `models`, and then stays.
    """
    require_replaceable(folder, files)
    stale = unchanged_files(folder) - set(files)
    given = [Path(model.path).resolve() for model in models]
    inputs = [each.parent if each.name in SAVED_MODEL_NAMES else each for each in given]
    deliver(folder, files)
    withdraw(
        folder,
        (name for name in stale if not any(map((folder / name).resolve().is_relative_to, inputs))),
    )


def _listed(names: Iterable[str]) -> str:
    shown = list(names)
    return ", ".join(shown[:8]) + (f" and {len(shown) - 8} more" if shown[8:] else "")


def _present_digest(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_symlink():
            return sha256(Link(os.readlink(path)))
        if path.is_file():
            return sha256(path)
    return None


def sha256(content: Content) -> str:
    if isinstance(content, Path):
        return hashlib.sha256(content.read_bytes()).hexdigest()
    data = content.target if isinstance(content, Link) else content
    return hashlib.sha256(os.fsencode(data)).hexdigest()
