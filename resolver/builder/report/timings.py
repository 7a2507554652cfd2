"""How long each file took to compile, stored in the cache for later reports."""

import gzip
import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from resolver.errors import InputError
from resolver.host.cache import cache_dir, locked
from resolver.host.files import write_atomically

_COMPILING = "Compiling "
_EXECUTED = ("local action execution", "remote action execution")
_SANDBOXED = "subprocess.run"


def compile_times(profile: Path) -> dict[str, float]:
    """The seconds of each compilation in Bazel's `--profile` that was not a cache hit."""
    try:
        with gzip.open(profile) as stream:
            events = json.load(stream)["traceEvents"]
    except (OSError, EOFError, ValueError):
        return {}  # An interrupted Bazel leaves half a profile.
    runs = defaultdict(list)
    for event in events:
        if event.get("cat") in _EXECUTED or event.get("name") == _SANDBOXED:
            runs[event["tid"]].append((event["ts"], event["dur"]))
    times = {}
    for event in events:
        if event.get("cat") == "action processing" and event["name"].startswith(_COMPILING):
            # The action itself also waits for a free core.
            start, end = event["ts"], event["ts"] + event["dur"]
            if lengths := [length for at, length in runs[event["tid"]] if start <= at <= end]:
                times[event["name"].removeprefix(_COMPILING)] = round(max(lengths) / 1e6, 2)
    return times


def _times_file(runtime: str) -> Path:
    return cache_dir() / "compile-times" / f"{runtime}.json"


def load_times(runtime: str) -> dict[str, float]:
    """Each file's time when it was last compiled."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(_times_file(runtime).read_bytes()))
    return {}


def remember(profiles: Iterable[Path], runtime: str) -> None:
    times = {name: spent for profile in profiles for name, spent in compile_times(profile).items()}
    if times:
        # A build must not fail just because its times cannot be stored.
        with suppress(InputError), locked(_times_file(runtime)):
            write_atomically(_times_file(runtime), json.dumps(load_times(runtime) | times).encode())
