"""`resolver cache`."""

from typing import Annotated

import typer

from resolver.builder import cache_contents
from resolver.cli import options
from resolver.cli.output import show, show_json, show_table
from resolver.errors import InputError
from resolver.host.cache import cache_dir
from resolver.host.quoting import one_line
from resolver.host.sizes import format_size


def command(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[clean [PART...]]", help="Remove these parts, or else all."),
    ] = None,
    form: options.FormatOption = options.Format.text,
) -> None:
    """Show what resolver has stored and how large it is, or free it.

    \b
    Examples:
      resolver cache
      resolver cache clean
      resolver cache clean objects builds
    """
    action, *names = words or [""]
    known = [part.name for part in cache_contents.PARTS]
    if action not in ("", "clean") or not set(names) <= set(known):
        raise InputError(
            f"cache {' '.join(words or ())}: no such command",
            f"Run `resolver cache`, or `resolver cache clean` with any of {', '.join(known)}.",
        )
    if action:
        freed = cache_contents.clean(
            part for part in cache_contents.PARTS if part.name in (names or known)
        )
        if form is options.Format.json:
            show_json({"freed": freed})
        else:
            show(one_line(f"Freed {format_size(freed)} in {cache_dir()}."))
        return
    sizes = {part: part.size() for part in cache_contents.PARTS}
    if form is options.Format.json:
        parts = [{"name": p.name, "holds": p.holds, "size": size} for p, size in sizes.items()]
        show_json({"folder": str(cache_dir()), "size": sum(sizes.values()), "parts": parts})
    else:
        rows = [(part.name, format_size(size), part.holds) for part, size in sizes.items()]
        show_table(("PART", "SIZE", "HOLDS"), rows)
        show(one_line(f"In all, {format_size(sum(sizes.values()))} in {cache_dir()}."))
