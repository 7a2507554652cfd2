"""The builds that one command makes when it names several platforms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from resolver.builder.options import Options
from resolver.builder.toolchain.platforms import platform_named
from resolver.errors import InputError


def for_each_platform(
    options: Options, platforms: Sequence[str], budgets: Mapping[str, int] = {}
) -> list[Options]:
    """With several platforms, each gets a folder in `out` and a report of its own.

    `budgets` has a `max_size` for some platforms, by name.
    """
    names = list(dict.fromkeys(platform_named(name).name for name in platforms))
    if len(names) < 2:
        builds = [replace(options, platform=names[0] if names else None)]
    else:
        for flag in ("march", "cc", "sysroot", "runner"):
            if getattr(options, flag):
                raise InputError(
                    f"--{flag} suits one platform, and {len(names)} are named",
                    "Build for each with a command of its own, with one --platform and --out.",
                )
        builds = [_one_of_several(options, name) for name in names]
    return [
        replace(each, max_size=budgets.get(each.machine.name, each.max_size)) for each in builds
    ]


def _one_of_several(options: Options, platform: str) -> Options:
    report = Path(options.report) if options.report else None
    return replace(
        options,
        platform=platform,
        out=None if options.out is None else Path(options.out, platform),
        report=report and report.parent / f"{report.stem}-{platform}{report.suffix}",
    )
