"""Build the example client for exactly the given models, and fetch whatever that takes.

usage: tools/rebuild-example MODEL... [--runtime wheel|static] [--out DIR] [more]

Every argument goes to `resolver rebuild`, which patches a copy of examples/native_client.
"""

import shutil
import sys
from pathlib import Path

from resolver import cli
from resolver.cache import cache_dir, locked
from resolver.errors import ResolverError
from tools import provision

_CLIENT = Path(__file__).resolve().parent.parent / "examples" / "native_client"


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(__doc__, file=sys.stdout if arguments else sys.stderr)
        return 0 if arguments else 2
    copy = cache_dir() / "example" / _CLIENT.name
    try:
        tree, bazel = provision.tensorflow_tree(), provision.bazel()
        if {"static", "--runtime=static"} & set(arguments):
            provision.third_party()
        with locked(copy):
            shutil.copytree(_CLIENT, copy, dirs_exist_ok=True, copy_function=shutil.copyfile)
            version = provision.TENSORFLOW
            fixed = ["--build", copy / "BUILD", "--source", tree, "--tf", version, "--bazel", bazel]
            cli.main(["rebuild", *map(str, fixed), "--prune", "--memmapped", *arguments])
    except ResolverError as error:
        print(f"error: {error}", error.hint, sep="\n", file=sys.stderr)
        return error.exit_code
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
