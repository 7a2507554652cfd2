"""Size, time and memory of resolver's library, beside libtensorflow, LiteRT and ONNX Runtime.

    python -m benchmarks.inference [--deepspeech GRAPH.pb] [--work FOLDER] [MODEL...]

The libraries take short turns, with new processes in each round. Those that compute in float must
agree with TensorFlow. With GRAPH.pb, which DeepSpeech 0.9.3 exported, Mozilla's library of that
release takes part too.
"""

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.inference.entrants import ENTRANTS, Entrant, write_model
from benchmarks.inference.rounds import Measured, run_round
from resolver.fold.destination import size_of
from resolver.host.sizes import format_size

_MODELS = ("mobilenet_v2", "resnet50", "bert", "lstm", "generator")
_THREADS = (1, 2)
_FLOAT_ERROR = 1e-3
_AS_WRITTEN = "resolver-as-written"
_RATIOS = (
    *(
        (ours, peer)
        for ours in ("resolver", _AS_WRITTEN)
        for peer in ("litert", "libtensorflow", "onnxruntime", "mozilla")
    ),
    ("resolver-int8", "resolver"),
    ("resolver-int8", "litert-int8"),
)
_COLUMNS = ("Model's size", "First result", "1 thread", "2 threads", "Peak memory")


class Figures(NamedTuple):
    model_bytes: int
    first: float
    one_thread: float
    two_threads: float
    mebibytes: float


def _race(entrants: Mapping[str, Entrant], folder: Path, rounds: int) -> dict[str, Figures]:
    """Time the entrants on one model, and print a row for each."""
    results: dict[tuple[str, int], list[Measured]] = defaultdict(list)
    for _ in range(rounds):
        for threads in _THREADS:
            for title, run in run_round(entrants, folder, threads).items():
                if not (title.endswith("int8") or (run.error or 0) <= _FLOAT_ERROR):
                    sys.exit(f"{title} and TensorFlow disagree on {folder.name}: {run.error:g}")
                results[title, threads].append(run)
    raced = {}
    for title, each in entrants.items():
        one, two = (
            statistics.median(step for run in results[title, threads] for step in run.steps)
            for threads in _THREADS
        )
        first = statistics.median(run.first for run in results[title, 2])
        mebibytes = max(run.kibibytes for run in results[title, 2]) / 1024
        raced[title] = Figures(size_of(each.model), first, one, two, mebibytes)
        sizes = map(format_size, (sum(map(size_of, each.files)), raced[title].model_bytes))
        times = (f"{1000 * seconds:.{int(seconds < 0.1)}f} ms" for seconds in (first, one, two))
        error = f"{results[title, 2][0].error:.1%}" if title.endswith("int8") else ""
        _row(folder.name, title, *sizes, *times, f"{mebibytes:.0f} MiB", error)
    return raced


def _row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def _heading(words: tuple[str, ...], numbers: tuple[str, ...]) -> None:
    print()
    _row(*words, *numbers)
    print("|" + "---|" * len(words) + "--:|" * len(numbers))


def _print_tokens(raced: Mapping[str, Figures]) -> None:
    _heading(("Library",), ("Tokens a second, 1 thread", "2 threads"))
    for title, figures in raced.items():
        _row(title, f"{1 / figures.one_thread:.0f}", f"{1 / figures.two_threads:.0f}")


def _print_ratios(models: Mapping[str, Mapping[str, Figures]]) -> None:
    _heading(("Ratio", "Model"), _COLUMNS)
    for ours, peer in _RATIOS:
        rows = {
            name: np.divide(raced[ours], raced[peer])
            for name, raced in models.items()
            if ours in raced and peer in raced
        }
        if len(rows) > 1:
            table = np.array(list(rows.values()))
            rows |= {"Geometric mean": np.exp(np.log(table).mean(axis=0)), "Worst": table.max(0)}
        for name, ratios in rows.items():
            _row(f"{ours} / {peer}", name, *(f"{ratio:.2f}" for ratio in ratios))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    known = (*_MODELS, "deepspeech")
    parser.add_argument("names", nargs="*", metavar="MODEL", help=f"of {', '.join(known)}")
    parser.add_argument("--deepspeech", type=lambda text: Path(text).absolute(), metavar="GRAPH")
    parser.add_argument(
        "--libraries",
        type=lambda text: text.split(","),
        default=[title for title in ENTRANTS if title != _AS_WRITTEN],
        metavar="A,B",
        help=f"of {', '.join(ENTRANTS)}",
    )
    parser.add_argument(
        "--work", type=Path, help="keep models, conversions and builds here, and reuse each"
    )
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--as-written", action="store_true", help="build without --optimize")
    options = parser.parse_args()
    if unknown := {*options.names} - {*known} or {*options.libraries} - {*ENTRANTS}:
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    if options.as_written:
        options.libraries = [_AS_WRITTEN if x == "resolver" else x for x in options.libraries]
    return options


def main() -> None:
    options = _options()
    _heading(("Model", "Library"), ("Library's size", *_COLUMNS, "Error"))
    models = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.names or [*_MODELS, *["deepspeech"] * bool(options.deepspeech)]:
            folder = Path(options.work or scratch).absolute() / name
            model = write_model(name, folder, options.deepspeech)
            entrants = {x: found for x in options.libraries if (found := ENTRANTS[x](model))}
            models[name] = _race(entrants, folder, options.rounds)
    if "generator" in models:
        _print_tokens(models["generator"])
    _print_ratios(models)


if __name__ == "__main__":
    main()
