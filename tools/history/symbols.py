"""Derive the table of C++ symbols for a bundled index, from the tree that it was made from.

    python -m tools.history.symbols VERSION TREE

It needs Universal Ctags as `ctags`. docs/index.md describes the result.
"""

import argparse
import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from resolver.index import Index, bundled_index, store
from resolver.index.index import FOLDER
from resolver.index.symbols import SUFFIX

# What a program that runs models may link. Compilers and converters are left out for their size.
_LINKED = re.compile(
    r"tensorflow/(core|c|cc|tsl|stream_executor|lite/(core|c|kernels|[^/]+$))|third_party/xla/.*tsl/"
)
_NOT_LINKED = re.compile(r"test|/(tfrt|tpu|ir|transforms|profiler|experimental|examples?)/")
# Explicit instantiations are mostly in macros, where Ctags does not look.
_INSTANTIATION = re.compile(r"(?<!extern )template\s+[\w:]+\s+(?:\w*::)*(\w+)\s*[<(]")


def tags(tree: Path, paths: Sequence[str], kinds: str) -> Iterator[tuple[str, str]]:
    """The qualified name and the file of each definition that other files can link to."""
    command = ["ctags", "-L", "-", "-f", "-", "--sort=no", "--excmd=number", "--fields=sZ"]
    command += [f"--kinds-C++={kinds}", "--map-C++=+.h"]
    listing = subprocess.run(
        command, input="\n".join(paths), cwd=tree, capture_output=True, text=True, check=True
    )
    for line in listing.stdout.splitlines():
        name, path, _, *fields = line.split("\t")
        scope = next((f.split(":", 2)[2] for f in fields if f.startswith("scope:")), "")
        if "__anon" not in scope + name:
            yield "::".join(filter(None, [scope, name.replace(" ", "")])), path


def definitions(tree: Path) -> dict[str, set[str]]:
    files = sorted(
        name
        for path in tree.rglob("*.*")
        if _LINKED.match(name := str(path.relative_to(tree))) and not _NOT_LINKED.search(name)
    )
    sources = [name for name in files if name.endswith(".cc")]
    headers = [name for name in files if name.endswith(".h")]
    found: dict[str, set[str]] = defaultdict(set)
    # Only what a header declares can be undefined in another file.
    declared = {name for name, _ in tags(tree, headers, "pxf")}
    for name, path in tags(tree, sources, "fv"):
        if name in declared:
            found[name].add(path)
    classes = {name for name, _ in tags(tree, headers, "sc")}
    templates = defaultdict(set)
    for name in classes | {name for name in declared if name.rpartition("::")[0] not in classes}:
        templates[name.rpartition("::")[2]].add(name)
    for path in sources:
        for short in _INSTANTIATION.findall((tree / path).read_text(errors="replace")):
            functors = {name for name in templates[short] if "::functor::" in name}
            for name in functors or templates[short]:
                found[name].add(path)
    for path in (name for name in files if name.endswith(".proto")):
        text = (tree / path).read_text(errors="replace")
        if package := re.search(r"^package ([\w.]+);", text, re.M):
            for name in re.findall(r"^message (\w+)", text, re.M):
                found[f"{package[1].replace('.', '::')}::{name}"].add(path)
    return _by_class(found, classes)


def _by_class(found: dict[str, set[str]], classes: set[str]) -> dict[str, set[str]]:
    """Give each class the files of most of its members, and keep only the other members."""
    members: dict[str, list[str]] = defaultdict(list)
    for name in found:
        members[name.rpartition("::")[0]].append(name)
    for owner in classes & set(members):
        usual = Counter(frozenset(found[name]) for name in sorted(members[owner])).most_common(1)
        is_template = owner in found
        found[owner] |= usual[0][0]
        for name in members[owner]:
            # A template's members are defined wherever it is instantiated.
            if name not in classes and (is_template or found[name] == found[owner]):
                del found[name]
    return found


def owners(index: Index) -> dict[str, str]:
    """For each source file, the library that compiles it, or of several the smallest public one."""
    libraries = [t for t in map(index.target, index.labels) if t and t.kind != "filegroup"]
    # Later entries win: CUDA's sources are claimed first, so that a plain build's override them.
    libraries.sort(key=lambda t: ("//..." in t.visibility, -len(t.srcs + t.other_srcs), t.label))
    return {
        source: target.label
        for field in ("other_srcs", "srcs")
        for target in libraries
        for source in getattr(target, field)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version", help="a bundled version")
    parser.add_argument("tree", type=Path)
    arguments = parser.parse_args()
    found = definitions(arguments.tree)
    owner = owners(bundled_index(arguments.version))
    paths = sorted(set().union(*found.values()))
    numbers = {path: number for number, path in enumerate(paths)}
    rows: dict[str, object] = {
        name: sorted(map(numbers.__getitem__, s)) for name, s in found.items()
    }
    for path, number in numbers.items():
        target = (
            "//tensorflow/core:protos_all_cc" if path.endswith(".proto") else owner.get(path, "")
        )
        rows[str(number)] = [path, target]
    (FOLDER / (arguments.version + SUFFIX)).write_bytes(store.pack_section(rows))


if __name__ == "__main__":
    main()
