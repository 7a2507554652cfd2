"""The ops that come in a package of their own, or in one of TensorFlow 1's contrib libraries."""

from functools import cache
from typing import NamedTuple

from resolver.index import store
from resolver.index.history.releases import FOLDER

# Where the name to install, or the module to import, is not the name of the package's folder.
_PACKAGES = {"horovod": "Horovod"}
_MODULES = {"horovod": "horovod.tensorflow"}


class AddOn(NamedTuple):
    package: str
    """`tensorflow-text`, or `tf.contrib.seq2seq`."""
    module: str
    """What to import in Python, so that the op is registered."""
    library: str = ""
    """The file that registers the op, below site-packages. Empty if only its prefix is known."""

    @property
    def is_contrib(self) -> bool:
        return self.package.startswith("tf.contrib")


@cache
def _rows() -> store.Section:
    return store.Section((FOLDER / "add-ons.gz").read_bytes(), "the list of add-on ops")


def add_ons_with(op: str) -> list[AddOn]:
    """The add-ons that have an op, the most recently published first.

    An op that is newer than the lists is recognized by its prefix, such as `TFText>`.
    """
    if op in _rows():
        return [_add_on(library, library) for library in _rows()[op]]
    prefix, separator, _ = op.partition(">")
    related = (name for name in _rows() if separator and name.startswith(prefix + separator))
    return [_add_on(_rows()[name][0], "") for name in list(related)[:1]]


def is_add_on_op(op: str) -> bool:
    """Whether an add-on has an op of exactly this name."""
    return op in _rows()


def add_on_of_folder(folder: str) -> AddOn | None:
    """The add-on that pip installs as a folder such as `tensorflow_text`."""
    folders = {library.split("/")[0] for libraries in _rows().values() for library in libraries}
    return _add_on(folder, "") if folder in folders - {"tensorflow"} else None


def _add_on(path: str, library: str) -> AddOn:
    folder, *below = path.split("/")
    if folder != "tensorflow":
        package = _PACKAGES.get(folder, folder.replace("_", "-"))
        return AddOn(package, _MODULES.get(folder, folder), library)
    if below[0] == "contrib":
        return AddOn(f"tf.contrib.{below[1]}", f"tensorflow.contrib.{below[1]}", library)
    # Elsewhere in TensorFlow's wheel, `_name.so` is loaded by the `name.py` beside it.
    module = ".".join([folder, *below[:-1], below[-1].removeprefix("_").removesuffix(".so")])
    return AddOn("tensorflow", module, library)
