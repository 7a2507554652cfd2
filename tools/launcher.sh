#!/bin/sh
# Starts resolver from Bazel's runfiles. tools/launcher.bzl fills in the repository's name.
set -eu

if [ -d "$0.runfiles" ]; then
    RUNFILES_DIR=$(cd "$0.runfiles" && pwd)
fi
export RUNFILES_DIR RESOLVER_REPOSITORY="%repository%"
root=$RUNFILES_DIR/$RESOLVER_REPOSITORY
checkout=$(dirname "$(readlink -f "$root/resolver/__main__.py")")/..

has_dependencies='
import importlib.util, sys
names = "elftools filelock google humanize jinja2 platformdirs rich runfiles starlark tree_sitter_starlark typer".split()
sys.exit(not all(map(importlib.util.find_spec, names)))'
run='
import sys
sys.path[0] = sys.argv.pop(1)
from resolver.cli import main
main()'

for python in "${RESOLVER_PYTHON:-python3}" "$checkout/.venv/bin/python"; do
    if "$python" -c "$has_dependencies" 2>/dev/null; then
        exec "$python" -B -c "$run" "$root" "$@"
    fi
done
echo "error: ${RESOLVER_PYTHON:-python3} lacks resolver's dependencies" >&2
echo "hint: Run \`pip install .\` in resolver's checkout, or set RESOLVER_PYTHON." >&2
exit 2
