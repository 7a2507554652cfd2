"""Query a built library for its ops and kernels, and check them against a plan."""

from resolver.check.library.ask import ask_library
from resolver.check.library.review import check_library

__all__ = ["ask_library", "check_library"]
