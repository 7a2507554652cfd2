"""Making a folder hold exactly some files and links."""

import shutil
from collections.abc import Mapping
from pathlib import Path


def synchronize(folder: Path, files: Mapping[str, str | Path]) -> None:
    """Make `folder` hold exactly these texts and links, and touch nothing that is already right.

    A path below a linked folder overlays it: the link becomes a folder of links. Nothing is ever
    written or removed through a link. A text that starts with `#!` can be run.
    """
    nested: dict[str, dict[str, str | Path]] = {}
    for path, content in files.items():
        name, _, rest = path.partition("/")
        nested.setdefault(name, {})[rest] = content
    if isinstance(below := nested.pop("", {}).get(""), Path):
        for entry in below.iterdir():
            nested.setdefault(entry.name, {}).setdefault("", entry)
    if folder.is_symlink() or folder.is_file():
        folder.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    for entry in folder.iterdir():
        if entry.name not in nested:
            _remove(entry)
    for name, inside in nested.items():
        if set(inside) != {""}:
            synchronize(folder / name, inside)
        elif not _holds(folder / name, inside[""]):
            _remove(folder / name)
            if isinstance(inside[""], Path):
                (folder / name).symlink_to(inside[""])
            else:
                (folder / name).write_bytes(_encoded(inside[""]))
                if inside[""].startswith("#!"):
                    (folder / name).chmod(0o755)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _holds(path: Path, content: str | Path) -> bool:
    if isinstance(content, Path):
        return path.is_symlink() and path.readlink() == content
    return not path.is_symlink() and path.is_file() and path.read_bytes() == _encoded(content)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
