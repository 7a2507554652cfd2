"""Where resolver's own data is: in Bazel's runfiles, an installed package, or a checkout."""

import os
from pathlib import Path


def resource(path: str) -> Path:
    """The file or folder with this path in the repository, such as `templates`."""
    if repository := os.environ.get("RESOLVER_REPOSITORY"):
        # Imported late: only Bazel's launcher sets that variable.
        from runfiles import Runfiles

        runfiles = Runfiles.Create()
        if runfiles and (found := runfiles.Rlocation(f"{repository}/{path}", source_repo="")):
            return Path(found)
    package = Path(__file__).parent.parent
    installed = package / path
    return installed if installed.exists() else package.parent / path


def native_files(folder: str) -> dict[str, str]:
    """The C and C++ files in one folder of `native/`, by their paths in it."""
    root = resource(f"native/{folder}")
    paths = sorted(filter(Path.is_file, root.rglob("*")))
    return {path.relative_to(root).as_posix(): path.read_text(encoding="utf-8") for path in paths}
