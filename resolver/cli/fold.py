"""`resolver fold`."""

from pathlib import Path
from typing import Annotated

import typer

from resolver.cli import options
from resolver.cli.options import repeatable, switch
from resolver.cli.output import note, show
from resolver.fold import Folded, fold
from resolver.fold.quantization import NOTHING_QUANTIZED, Quantization
from resolver.host.quoting import one_line
from resolver.host.sizes import format_size, parse_size

_MOST_NOTES = 10


def command(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A GraphDef, a .pbmm file or a SavedModel.")
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="PATH", help="A .pb, .pbtxt, .pbmm or SavedModel."),
    ],
    optimize: Annotated[
        bool, switch("--optimize", "Also freeze, inline and fuse, for the CPU.")
    ] = False,
    quantize: Annotated[
        Quantization | None,
        options.option("--quantize", "TYPE", "Optimize, and store large weights as int8."),
    ] = None,
    fetch: Annotated[
        list[str] | None,
        repeatable("--fetch", "NODE", "An output to keep. Default: all nodes that nothing reads."),
    ] = None,
    keep: options.Keep = None,
    feed: Annotated[
        list[str] | None, repeatable("--feed", "NODE", "A node that clients feed; never folded.")
    ] = None,
    signature: options.Signatures = None,
    tags: options.Tags = None,
    max_growth: Annotated[
        str, typer.Option(metavar="SIZE", help="How much larger the graph may become.")
    ] = "1MiB",
    tolerance: Annotated[
        float | None,
        typer.Option(
            min=0, help="How far elements may be off. Default: 1e-5, or 1e-4 with --optimize."
        ),
    ] = None,
    inputs: options.Inputs = None,
    no_verify: Annotated[
        bool, switch("--no-verify", "Write it even if a named output cannot be compared.")
    ] = False,
    python: options.Python = None,
) -> None:
    """Precompute constant subgraphs, so that fewer kernels are needed.

    \b
    Examples:
      resolver fold output_graph.pb -o folded.pb
      resolver fold training_graph.pb -o folded.pb --fetch logits --feed keep_prob
      resolver fold saved_model/ -o optimized/ --signature serving_default --optimize
    """
    result = fold(
        model,
        output,
        fetch=options.split(fetch),
        keep=options.split(keep),
        feed=options.split(feed),
        signatures=signature or (),
        tags=options.split([tags or ""]),
        optimize=optimize,
        quantize=quantize,
        tolerance=tolerance,
        max_growth=parse_size(max_growth),
        inputs=inputs,
        python=python,
        verify=not no_verify,
    )
    _show(result)
    if quantize and not result.quantized:
        note(f"note: {NOTHING_QUANTIZED}")


def _show(result: Folded) -> None:
    show(
        one_line(
            f"Wrote {result.path}: {result.nodes_after} nodes ({result.nodes_before} before), "
            f"{format_size(result.size_after)} ({format_size(result.size_before)} before)."
        )
    )
    show(one_line(f"Ops no longer needed: {', '.join(result.removed_ops) or 'none'}."))
    if result.quantized:
        layers = "1 layer has" if result.quantized == 1 else f"{result.quantized} layers have"
        show(f"{layers} int8 weights. Only a library from resolver runs such a model fast.")
    count = len(result.compared)
    if result.quantization_error is not None:
        outputs = "1 output" if count == 1 else f"{count} outputs"
        show(f"In int8, the error of {outputs} is at most {result.quantization_error:.2%}.")
    elif count:
        closeness = f"within {result.difference:.1e} of" if result.difference else "equal to"
        show(f"{count} output{' is' if count == 1 else 's are'} {closeness} the original's.")
    if result.not_compared:
        note(one_line(f"warning: not compared with the original: {result.not_compared}"))
    for name, reason in list(result.left.items())[:_MOST_NOTES]:
        note(one_line(f"note: {name} stays: {reason}"))
    if len(result.left) > _MOST_NOTES:
        note(f"note: so do {len(result.left) - _MOST_NOTES} more nodes")
