"""Fuzz one of our parsers: `python -m fuzz.run TARGET [libFuzzer options] [CORPUS]`.

It needs `pip install atheris`. A parser may answer or raise a ResolverError, and nothing else.
"""

import io
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["resolver"]):
    import resolver
    from resolver.buildfile import check_build, make_patch
    from resolver.check.header.registry import read_ops_list, render_header
    from resolver.explain.diagnosis import diagnose
    from resolver.explain.symptoms import read_log
    from resolver.header import check_header
    from resolver.index import Index
    from resolver.index.indexer.cpp.registrations import read_registrations
    from resolver.index.indexer.cpp.scope import Scope
    from resolver.index.indexer.cpp.sources import Sources
    from resolver.index.tree.checkout import Checkout
    from resolver.plan.selection import open_index
    from resolver.plan.selection.checkouts import find_pin

_SCRATCH = tempfile.TemporaryDirectory(prefix="resolver-fuzz-")
_FILE = Path(_SCRATCH.name, "input")
_INDEX = open_index("2.14")
_PLAN = resolver.resolve(Path(__file__).parents[1] / "tests/buildfile/model.pbtxt", tf=_INDEX)


def model(data: bytes) -> None:
    resolver.resolve(_FILE, tf=_INDEX)


def build(data: bytes) -> None:
    patch = make_patch(_PLAN, _FILE, prune=len(data) % 2 == 0)
    try:
        patch.write()
        missing = check_build(_PLAN, _FILE).missing
    except resolver.ResolverError as error:
        raise AssertionError("the patched file cannot be read") from error
    assert not any(item.is_fixable for item in missing), "the patch does not cover the model"


def log(data: bytes) -> None:
    for symptom in read_log(io.BytesIO(data)).symptoms:
        diagnose(symptom, _INDEX)


def ops_list(data: bytes) -> None:
    render_header(read_ops_list(_FILE, _INDEX))


def kept_header(data: bytes) -> None:
    check_header(_PLAN, _FILE)


def workspace(data: bytes) -> None:
    _FILE.with_name("WORKSPACE").write_bytes(data)
    find_pin(_FILE.parent)


def index(data: bytes) -> None:
    list(Index(data).all_kernels())


def cpp(data: bytes) -> None:
    text = data.decode(errors="replace")
    read_registrations("input", text, Scope(Sources(Checkout(_FILE.parent)), "input", text), {})


def main() -> None:
    targets: list[Callable[[bytes], None]] = [model, build, log, ops_list, index, cpp]
    targets += [kept_header, workspace]
    target = {each.__name__: each for each in targets}[sys.argv.pop(1)]

    def attempt(data: bytes) -> None:
        _FILE.write_bytes(data)
        with suppress(resolver.ResolverError):
            target(data)

    atheris.Setup(sys.argv, attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
