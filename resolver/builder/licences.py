"""The licences of TensorFlow and of the third-party code that its wheel holds."""

import re
from pathlib import Path

_EIGEN_NOTICE = re.compile(r"^Eigen [\d.]+\n(.*\n)https://\S+", re.MULTILINE)


def tensorflow_licences(tree: Path, wheel_include: Path) -> dict[str, Path | str]:
    """The files to ship with a library, by their paths below `licenses/`."""
    found: dict[str, Path | str] = {"tensorflow/LICENSE": tree / "LICENSE"}
    # The wheels of old releases lack this file.
    notices = wheel_include.parent / "THIRD_PARTY_NOTICES.txt"
    if notices.is_file():
        text = notices.read_text(encoding="utf-8")
        found[f"tensorflow/{notices.name}"] = _with_real_eigen(text, tree, wheel_include)
    return found


def _with_real_eigen(notices: str, tree: Path, wheel_include: Path) -> str:
    """The wheel's notice names an older Eigen than the wheel has.

    Eigen's licence, the MPL, requires saying where the source of the shipped version is.
    """
    macros = (wheel_include / "Eigen/src/Core/util/Macros.h").read_text(encoding="utf-8")
    version = ".".join(re.findall(r"#define EIGEN_(?:WORLD|MAJOR|MINOR)_VERSION (\d+)", macros))
    pins = (path.read_text(encoding="utf-8") for path in tree.glob("third_party/eigen3/*.bzl"))
    commit = re.search(r'EIGEN_COMMIT = "(\w+)"', "".join(pins))
    if not (version and commit):
        return notices
    source = f"https://gitlab.com/libeigen/eigen/-/tree/{commit[1]}"
    return _EIGEN_NOTICE.sub(lambda old: f"Eigen {version}\n{old[1]}{source}", notices)
