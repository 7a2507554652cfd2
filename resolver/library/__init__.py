"""A built library: asking it what it registers, and checking that against a plan."""

from resolver.library.ask import ask_library
from resolver.library.review import check_library

__all__ = ["ask_library", "check_library"]
