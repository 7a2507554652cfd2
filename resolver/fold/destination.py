"""Checks the output path of `fold`, and writes the result there atomically."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from resolver.errors import InputError
from resolver.host.files import write_atomically

_INVENTORY = "assets.extra/written_by_resolver.txt"
"""Lists the files of a folder that `fold` wrote. No other folder is ever replaced."""


def output_format(model: Path, source: Path, form: str, output: Path) -> str:
    """The format to write. `source` is the file or folder that `model` stands for."""
    if output.exists() and any(output.samefile(each) for each in (model, source)):
        raise InputError(f"{output}: this is the model itself", "Give -o another name.")
    if form.startswith("saved_model"):
        _require_own_folder(source, output)
        return "saved_model"
    if output.is_dir():
        raise InputError(f"{output}: this is a folder", "Give -o the name of a file.")
    if output.suffix.lower() != ".pbmm":
        return "graphdef_text" if output.suffix.lower() == ".pbtxt" else "graphdef"
    if form != "memmapped":
        raise InputError(
            f"{output}: only a .pbmm can be folded into a .pbmm",
            "Write a .pb, and convert it with convert_graphdef_memmapped_format.",
        )
    return form


def _require_own_folder(source: Path, output: Path) -> None:
    place = Path(os.path.realpath(output))
    if place.is_relative_to(source.resolve()) or source.resolve().is_relative_to(place):
        raise InputError(
            f"{output}: this is inside the model, or the model is inside it",
            "Give -o a folder beside the model.",
        )
    if output.suffix.lower() in (".pb", ".pbtxt", ".pbmm") or (
        place.exists() and not place.is_dir()
    ):
        raise InputError(
            f"{output}: a SavedModel is folded into a folder, not a file",
            "Give -o the name of a new folder.",
        )
    inventory = place / _INVENTORY
    written = inventory.read_bytes().split(b"\n") if inventory.is_file() else []
    for name in _files_in(place):
        if os.fsencode(name) not in written:
            raise InputError(
                f"{output}: this folder holds {name}, which `fold` did not write",
                "Give -o a new or an empty folder.",
            )


def _files_in(folder: Path) -> Iterator[str]:
    for path in folder.rglob("*"):
        if path.is_symlink() or not path.is_dir():
            yield path.relative_to(folder).as_posix()


def size_of(model: Path) -> int:
    """The bytes of a file, or of all the files in a folder."""
    return sum(path.stat().st_size for path in (model, *model.rglob("*")) if path.is_file())


@contextmanager
def staged(output: Path, form: str) -> Iterator[Path]:
    """A path at which to write the model. It moves to `output` unless the block fails."""
    place = Path(os.path.realpath(output))
    # A folder can be renamed only within its file system.
    near = next(filter(Path.exists, place.parents)) if form == "saved_model" else None
    try:
        with tempfile.TemporaryDirectory(prefix=".resolver-", dir=near) as scratch:
            draft = Path(scratch, "folded")
            yield draft
            if near:
                _replace_folder(draft, place, Path(scratch, "earlier"))
            else:
                write_atomically(output, draft.read_bytes())
    except OSError as error:
        raise InputError(
            f"{output}: cannot write it: {error.strerror or error}",
            "It is as it was. Check the folder's permissions and the free space.",
        ) from error


def _replace_folder(draft: Path, place: Path, aside: Path) -> None:
    (draft / _INVENTORY).parent.mkdir(exist_ok=True)
    names = sorted({*_files_in(draft), _INVENTORY})
    (draft / _INVENTORY).write_bytes(b"".join(os.fsencode(name) + b"\n" for name in names))
    place.parent.mkdir(parents=True, exist_ok=True)
    try:
        if place.exists():
            place.rename(aside)
        draft.rename(place)
    finally:
        if aside.exists() and not place.exists():
            aside.rename(place)
