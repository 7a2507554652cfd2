"""`resolver index`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from resolver.cli.output import note, progress_bar, show
from resolver.host.files import require_not_input
from resolver.index.indexer import index_checkout
from resolver.index.tree.checkout import Checkout, require_checkout


def command(
    checkout: Annotated[Path, typer.Argument(metavar="TF_DIR", help="A TensorFlow checkout.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also save it here.")
    ] = None,
    define: Annotated[
        list[str] | None,
        typer.Option("--define", "-D", metavar="NAME", help="A macro of the platform; may repeat."),
    ] = None,
    origin: Annotated[str, typer.Option(help="Where the tree came from, for the record.")] = "",
    release: Annotated[str, typer.Option(help="A version, in place of the tree's own.")] = "",
) -> None:
    """Index the ops, kernels and targets of a checkout.

    \b
    Examples:
      resolver index ~/src/tensorflow -o tensorflow.index.gz
      resolver index ~/src/tensorflow -D IS_MOBILE_PLATFORM -D __ANDROID_TYPES_SLIM__ -o slim.gz
    """
    if output:
        tree = Checkout(require_checkout(checkout))
        require_not_input(output, (tree.root / path for path in tree.files))
    with progress_bar() as progress:
        index = index_checkout(
            checkout, defines=define or (), origin=origin, release=release, progress=progress
        )
    for problem in index.problems:
        if not problem.deliberate:
            note(f"warning: {problem.path}: {problem.message}")
    for reason, count in Counter(p.message for p in index.problems if p.deliberate).items():
        note(f"left out {count} file(s): {reason}")
    if output:
        index.save(output)
    kernels = sum(1 for _ in index.all_kernels())
    saved = f", saved in {output}" if output else ""
    show(f"TensorFlow {index.release.version}: {len(index.op_names)} ops, {kernels} kernels{saved}")
