"""The runtime that is compiled from source: TensorFlow's core, linked into the library itself."""

from resolver.provision.download import archive_folder
from resolver.rebuild.runtimes.static.package import static_runtime
from resolver.rebuild.runtimes.static.third_party import PACKAGES

__all__ = ["PACKAGES", "archive_folder", "static_runtime"]
