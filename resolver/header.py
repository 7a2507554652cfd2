"""The Python API for `ops_to_register.h`, which selects kernels under -DSELECTIVE_REGISTRATION."""

from resolver.check.header.registry import registry_of, render_header
from resolver.check.header.review import check_header

__all__ = ["check_header", "registry_of", "render_header"]
