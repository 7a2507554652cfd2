"""`resolver setup`."""

from typing import Annotated

from resolver.cache import cache_dir
from resolver.cli import building
from resolver.cli.output import show
from resolver.rebuild import Options, storage
from resolver.text.quoting import one_line
from resolver.toolchain.platforms import host_platform


def command(
    platforms: Annotated[
        list[str] | None,
        building.option(
            "--platform", "NAME", "Also fetch what this platform needs. May be repeated."
        ),
    ] = None,
    python: building.Python = None,
    offline: building.Offline = False,
) -> None:
    """Fetch ahead of time all that `rebuild` and `build` need, so that they work with --offline.

    \b
    Examples:
      resolver setup
      resolver setup --platform linux-aarch64
    """
    names = [host_platform().name, *(platforms or ())]
    with building.interruptible(), building.listening() as listener:
        supplies = storage.set_up(Options(python=python, offline=offline), names, listener)
    show(one_line(f"{cache_dir()} has:"))
    show("\n".join(f"  {supply.title}" for supply in supplies))
