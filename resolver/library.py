"""The Python API for asking a built library what it registers, and checking that against a plan."""

from resolver.check.library.ask import ask_library
from resolver.check.library.review import check_library

__all__ = ["ask_library", "check_library"]
