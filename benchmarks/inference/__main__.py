"""Size, time and memory of resolver's library, beside stock libtensorflow and tflite-runtime.

    python -m benchmarks.inference [--deepspeech GRAPH.pb] [--work FOLDER] [MODEL...]

The libraries take turns, each time in a new process, and their outputs must agree. With GRAPH.pb,
which DeepSpeech 0.9.3 exported, Mozilla's library of that release takes part too.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from resolver.host.sizes import format_size
from resolver.reference.wheel import find_wheel
from tools import provision

_ROOT = Path(__file__).resolve().parents[2]
_MODELS = ("mobilenet_v2", "resnet50", "bert", "lstm")
_THREADS = (1, 2)
_OURS, _STOCK = "resolver", "libtensorflow"


class Contender(NamedTuple):
    kind: str
    files: Sequence[Path]
    """The library, and those that it needs beside it."""
    model: Path


class Figures(NamedTuple):
    first: float
    one_thread: float
    two_threads: float
    mebibytes: float


def _python(*arguments: object) -> str:
    command = [sys.executable, "-m", *map(str, arguments)]
    done = subprocess.run(command, cwd=_ROOT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr[-3000:]}")
    return done.stdout


def _contenders(name: str, folder: Path, options: argparse.Namespace) -> dict[str, Contender]:
    is_speech = name == "deepspeech"
    if not (folder / "runs.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        _python("benchmarks.inference.models", name, folder, *[options.deepspeech] * is_speech)
    model = folder / ("model.pb" if is_speech else "model")
    out = folder / ("as-written" if options.as_written else "optimized")
    if not out.exists():
        workload = [] if is_speech else ["--signature", "serving_default"]
        command = ["resolver", "build", model, *workload, "--inputs", folder / "inputs.npz"]
        _python(*command, "--out", out, *["--optimize"] * (not options.as_written))
    ours = model if options.as_written else out / "models" / model.name
    wheel = find_wheel(None) or sys.exit("This Python has no TensorFlow: run tools/setup.")
    stock = wheel.include.parent
    found = {
        _OURS: Contender("c-api", [out / "lib" / "libtensorflow.so.2"], ours),
        _STOCK: Contender(
            "c-api", [stock / f"libtensorflow_{part}.so.2" for part in ("cc", "framework")], model
        ),
    }
    if (folder / "model.tflite").exists():
        found["TFLite"] = Contender("tflite", [provision.tflite_runtime()], folder / "model.tflite")
    if is_speech:
        found["Mozilla's"] = Contender("deepspeech", [provision.deepspeech_library("0.9.3")], model)
    return found


def _race(contenders: dict[str, Contender], folder: Path, rounds: int) -> dict[str, Figures]:
    results: dict[tuple[str, int], list[Any]] = defaultdict(list)
    for _ in range(rounds):
        for threads in _THREADS:
            for title, (kind, files, model) in contenders.items():
                arguments = (kind, files[0], model, folder, threads)
                printed = _python("benchmarks.inference.contender", *arguments)
                results[title, threads].append(json.loads(printed))
    expected = np.array(results[_STOCK, 1][0]["sample"])
    for (title, _), (run, *_) in results.items():
        if run["sample"] and not abs(run["sample"] - expected).max() <= 1e-3 * abs(expected).max():
            sys.exit(f"{title} and {_STOCK} disagree on {folder.name}")

    def figures(title: str) -> Figures:
        one, two = (
            statistics.median(step for run in results[title, threads] for step in run["steps"])
            for threads in _THREADS
        )
        first = statistics.median(run["first"] for run in results[title, 2])
        return Figures(first, one, two, max(run["kibibytes"] for run in results[title, 2]) / 1024)

    return {title: figures(title) for title in contenders}


def _row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="MODEL", help=f"of {', '.join(_MODELS)}")
    parser.add_argument("--deepspeech", type=lambda text: Path(text).absolute(), metavar="GRAPH")
    parser.add_argument("--work", type=Path, help="keep models and libraries here, and reuse them")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--as-written", action="store_true", help="build without --optimize")
    options = parser.parse_args()
    names = options.names or [*_MODELS, *["deepspeech"] * bool(options.deepspeech)]

    _row("Model", "Library", "Size", "First result", "1 thread", "2 threads", "Peak memory")
    print("|---|---|--:|--:|--:|--:|--:|")
    ratios: dict[str, list[Any]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            folder = Path(options.work or scratch).absolute() / name
            contenders = _contenders(name, folder, options)
            raced = _race(contenders, folder, options.rounds)
            for title, figures in raced.items():
                size = format_size(sum(file.stat().st_size for file in contenders[title].files))
                times = (f"{1000 * seconds:.{int(seconds < 0.1)}f} ms" for seconds in figures[:3])
                _row(name, title, size, *times, f"{figures.mebibytes:.0f} MiB")
                if title != _OURS and (name != "deepspeech" or title != _STOCK):
                    ratios[title].append(np.divide(raced[_OURS], figures))
    for title, rows in ratios.items():
        means, worst = np.exp(np.log(rows).mean(axis=0)), np.max(rows, axis=0)
        cells = (f"{mean:.2f} ({most:.2f})" for mean, most in zip(means, worst, strict=True))
        _row("Geometric mean (worst)", f"{_OURS} / {title}", "", *cells)


if __name__ == "__main__":
    main()
