"""`ops_to_register.h`, which TensorFlow reads when it is built with -DSELECTIVE_REGISTRATION."""

from resolver.check.header.registry import DEFAULT_OPS as DEFAULT_OPS
from resolver.check.header.registry import Registry, read_ops_list, registry_of, render_header
from resolver.check.header.registry import parse_pairs as parse_pairs
from resolver.check.header.review import check_header

__all__ = ["Registry", "check_header", "read_ops_list", "registry_of", "render_header"]
