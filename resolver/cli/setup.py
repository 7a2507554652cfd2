"""`resolver setup`."""

from typing import Annotated

from resolver.builder.entry_points import set_up
from resolver.builder.options import Options
from resolver.builder.toolchain.platforms import host_platform
from resolver.cli import building
from resolver.cli.options import option
from resolver.cli.output import show
from resolver.cli.progress import listening
from resolver.host.cache import cache_dir
from resolver.host.quoting import one_line


def command(
    platforms: Annotated[
        list[str] | None,
        option("--platform", "NAME", "Also fetch what this platform needs. May be repeated."),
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
    with listening(verbose=True) as listener:
        artifacts = set_up(Options(python=python, offline=offline), names, listener)
    show(one_line(f"{cache_dir()} has:"))
    show("\n".join(f"  {artifact.title}" for artifact in artifacts))
