"""Size, build time and inference time of each way to build the example client.

    python -m benchmarks.size STOCK CUSTOM --mozilla libdeepspeech.so

STOCK and CUSTOM are graphs that DeepSpeech exported, such as one with MFCC and one with MFSC
features. Each row builds STOCK with an empty cache (cold), then CUSTOM (a change of model), then
CUSTOM again (no change). The size and the inference time are those of the library for CUSTOM.
The static rows share one compilation of the core, whose time is added to each cold build.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.measure import cpu_seconds, share_downloads, stop_bazel
from resolver.fold import fold
from resolver.host.sizes import format_size
from tools import provision

_ROOT = Path(__file__).resolve().parent.parent
_ROUNDS = 7
_ONE_NODE = 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }'


class Row(NamedTuple):
    title: str
    runtime: str = "static"
    select: str = "types"
    folded: bool = False


_ROWS = {
    "targets": Row("static, whole targets", select="targets"),
    "files": Row("static, whole files", select="files"),
    "selected": Row("static, with selection"),
    "folded": Row("static, with selection and folding", folded=True),
    "wheel": Row("wheel, with selection", runtime="wheel"),
}


def _build(row: Row, model: Path, folder: Path) -> dict[str, float]:
    cache = folder / "cache"
    if not cache.exists():
        share_downloads(cache)
        shutil.copytree(_ROOT / "examples" / "native_client", folder / "native_client")
    command = [
        *(sys.executable, "-m", "resolver", "rebuild", model, "--prune", "--memmapped"),
        *("--build", folder / "native_client" / "BUILD", "--out", folder / "out"),
        *("--tf", provision.TENSORFLOW, "--source", provision.tensorflow_tree()),
        *("--bazel", provision.bazel(), "--runtime", row.runtime, "--select", row.select),
        *("--", f"--disk_cache={folder / 'objects'}"),
    ]

    start, spent = time.monotonic(), cpu_seconds(cache)
    environment = {**os.environ, "RESOLVER_CACHE": str(cache)}
    subprocess.run([*map(str, command)], env=environment, cwd=_ROOT, stdout=sys.stderr, check=True)
    return {
        "wall": time.monotonic() - start,
        "cpu": cpu_seconds(cache) - spent,
        "load": os.getloadavg()[1],
    }


def _measured(row: Row, models: dict[str, Path], folder: Path, core: Path | None = None) -> Any:
    """The times of some builds in a row. A finished row in `--work` is not built again."""
    record = folder / "times.json"
    if not record.exists():
        shutil.rmtree(folder, ignore_errors=True)
        if core:
            shutil.copytree(core / "objects", folder / "objects", copy_function=os.link)
        try:
            times = {name: _build(row, model, folder) for name, model in models.items()}
        finally:
            stop_bazel(folder / "cache")
        record.write_text(json.dumps(times))
    return json.loads(record.read_text())


def _child(*arguments: object) -> str:
    command = [sys.executable, "-m", "benchmarks.size_models", *map(str, arguments)]
    return subprocess.check_output(command, cwd=_ROOT, text=True)


def _prepared(model: Path, name: str, work: Path, *, folded: bool, hidden: int = 0) -> Path:
    path = work / f"{name}-{hidden}{'-folded' * folded}.pb"
    if not path.exists():
        if folded:
            fold(_prepared(model, name, work, folded=False, hidden=hidden), path)
        elif hidden:
            _child("widen", model, path, hidden)
        else:
            shutil.copyfile(model, path)
    return path


def _duration(*parts: dict[str, float]) -> str:
    wall, cpu = (sum(part[key] for part in parts) for key in ("wall", "cpu"))
    return f"{wall:.0f} s ({cpu:.0f} s CPU, load {max(part['load'] for part in parts):.1f})"


def _table(options: argparse.Namespace, work: Path) -> list[list[str]]:
    cells, runs = {}, {}
    for name in options.row or _ROWS:
        row = _ROWS[name]
        stock = _prepared(options.stock, "stock", work, folded=row.folded)
        custom = _prepared(options.custom, "custom", work, folded=row.folded)
        core, before = work / "core" if row.runtime == "static" else None, []
        if core:
            (work / "one.pbtxt").write_text(_ONE_NODE)
            before = [_measured(Row("core"), {"cold": work / "one.pbtxt"}, core)["cold"]]
        times = _measured(row, {"cold": stock, "change": custom, "same": custom}, work / name, core)
        files = sorted((work / name / "out").glob("*.so*"))
        cells[row.title] = [
            " + ".join(format_size(file.stat().st_size) for file in files),
            _duration(*before, times["cold"]),
            _duration(times["change"]),
            _duration(times["same"]),
        ]
        wide = _prepared(options.custom, "custom", work, folded=row.folded, hidden=options.hidden)
        runs[row.title] = (work / name / "out" / "libdeepspeech.so", wide)
    if options.mozilla:
        title = "Mozilla's, on the stock graph"
        cells[title] = [format_size(options.mozilla.stat().st_size), "", "", ""]
        wide = _prepared(options.stock, "stock", work, folded=False, hidden=options.hidden)
        runs[title] = (options.mozilla, wide)

    # The libraries take turns, so that a change in the machine's load meets them all.
    steps: dict[str, list[float]] = defaultdict(list)
    for _ in range(_ROUNDS):
        for title, (library, model) in runs.items():
            steps[title] += json.loads(_child("time", library, model, options.hidden))
    for title, times in steps.items():
        median, least = 1000 * statistics.median(times), 1000 * min(times)
        cells[title].append(f"{median:.1f} ms (best {least:.1f})")
    return [[title, *values] for title, values in cells.items()]


def main() -> None:
    def path(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("stock", type=path)
    parser.add_argument("custom", type=path)
    parser.add_argument("--mozilla", type=path, help="libdeepspeech.so of the 0.9.3 release")
    parser.add_argument("--work", type=path, help="keep the builds here, and resume from them")
    parser.add_argument("--row", action="append", choices=_ROWS, help="default: all")
    parser.add_argument("--hidden", type=int, default=2048, help="the width for inference")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        (work := options.work or Path(scratch)).mkdir(parents=True, exist_ok=True)
        rows = _table(options, work)
    heads = ["Library", "Size", "Cold", "Change of model", "No change", "320 ms of audio"]
    for row in (heads, ["---"] * len(heads), *rows):
        print("| " + " | ".join(row) + " |")


if __name__ == "__main__":
    main()
