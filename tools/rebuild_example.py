"""Build the example client for exactly the given models.

usage: tools/rebuild-example MODEL... [--runtime wheel|static] [--out DIR] [more]

Every argument goes to `resolver rebuild`, which patches a copy of examples/native_client.
"""

import shutil
import sys
from pathlib import Path

from resolver import cli
from resolver.host.cache import cache_dir, locked

_CLIENT = Path(__file__).resolve().parent.parent / "examples" / "native_client"


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(__doc__, file=sys.stdout if arguments else sys.stderr)
        return 0 if arguments else 2
    copy = cache_dir() / "example" / _CLIENT.name
    with locked(copy):
        shutil.copytree(_CLIENT, copy, dirs_exist_ok=True, copy_function=shutil.copyfile)
        fixed = ["--build", str(copy / "BUILD"), "--tf", "2.14", "--prune", "--memmapped"]
        cli.main(["rebuild", *fixed, *arguments])
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
