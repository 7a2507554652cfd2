"""The Python API of `resolver build` and `resolver rebuild`. The work is done in `builder`."""

from resolver.builder import report
from resolver.builder.entry_points import build, rebuild, rehearse
from resolver.builder.options import Listener, Options

__all__ = ["Listener", "Options", "build", "rebuild", "rehearse", "report"]
