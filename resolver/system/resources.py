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
