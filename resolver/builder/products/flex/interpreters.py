"""The Pythons whose TFLite interpreters verify a delegate.

On this machine's platform, that is the interpreter of TensorFlow's wheel. On ARM it is
tflite-runtime, in a Python for that processor, under the emulator.
"""

import io
import shlex
import shutil
import tarfile
import tempfile
from pathlib import Path

import arpy

from resolver.builder.toolchain import emulators
from resolver.builder.toolchain.platforms import Platform, host_platform
from resolver.builder.tools import Tools
from resolver.builder.verify.interfaces import DELIVER_ANYWAY
from resolver.errors import BuildError, InputError
from resolver.host.cache import cache_dir, created, digest
from resolver.host.downloads import Artifact, artifacts, conda, pins, wheels
from resolver.host.downloads.download import Transferred, download
from resolver.host.folders import synchronize
from resolver.index.tree.sources import series
from resolver.reference.wheel import Python, find_python

_PYTHON = "3.11"


def _install_aarch64(folder: Path, transferred: Transferred) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        conda.unpack("python-aarch64", Path(scratch), transferred)
        for package in Path(scratch).iterdir():
            shutil.copytree(package, folder / "usr", symlinks=True, dirs_exist_ok=True)
    packages = folder / f"usr/lib/python{_PYTHON}/site-packages"
    _install_wheel("numpy-aarch64", "manylinux2014_aarch64", packages, transferred)
    _install_wheel("tflite-runtime", "manylinux_2_34_aarch64", packages, transferred)


def _install_armv7(folder: Path, transferred: Transferred) -> None:
    """Only Debian has Python and NumPy for this processor."""
    for pin in pins.debian_packages("python-armhf"):
        try:
            path = download([pin], transferred)
        except BuildError as error:
            raise BuildError(str(error), f"{error.hint} {DELIVER_ANYWAY}") from error
        with arpy.Archive(str(path)) as package:
            data = io.BytesIO(package.open(b"data.tar.xz").read())
        with tarfile.open(fileobj=data) as members:
            # A link to an absolute path would lead to this machine's own files.
            members.extractall(folder, [x for x in members if not x.linkname.startswith("/")])
        path.unlink()
    packages = folder / "usr/lib/python3/dist-packages"
    _install_wheel("tflite-runtime", "manylinux_2_34_armv7l", packages, transferred)


def _install_wheel(group: str, tag: str, folder: Path, transferred: Transferred) -> None:
    options = (f"--platform={tag}", f"--python-version={_PYTHON}")
    wheels.install(group, folder, transferred, options=options)


_RUNTIMES = {
    name: Artifact(
        f"a Python with tflite-runtime for {name}", f"provisioned/tflite-2.14.0-{name}", install
    )
    for name, install in (("linux-aarch64", _install_aarch64), ("linux-armv7", _install_armv7))
}


def require_available(platform: Platform, runner: str | None) -> None:
    if runner:
        raise InputError(
            "--runner cannot verify a Flex delegate, which needs a whole TFLite interpreter",
            "Leave it out, and the delegate is verified under an emulator.",
        )
    if platform != host_platform() and platform.name not in _RUNTIMES:
        raise InputError(
            f"no TFLite interpreter is published for {platform.name}, so a Flex delegate for it "
            "cannot be verified",
            DELIVER_ANYWAY,
        )


def downloads(platform: Platform) -> list[Artifact]:
    """What verifying a delegate for this platform needs, besides TensorFlow's wheel."""
    if platform == host_platform() or platform.name not in _RUNTIMES:
        return []
    return [*emulators.artifacts_for(platform), _RUNTIMES[platform.name]]


def reference_python(tools: Tools) -> Python:
    """A TensorFlow of the core's release. The newest releases have no Flex delegate at all."""
    python = tools.python
    assert python.wheel
    if series(python.wheel.version) == series(artifacts.TENSORFLOW_VERSION):
        return python
    if tools.ops.op_sources or tools.settings.op_libraries:
        raise InputError(
            f"a Flex delegate is compared with that of TensorFlow {artifacts.TENSORFLOW_VERSION}, "
            f"but the custom ops are loaded into {python.wheel.version}",
            f"Give --python an interpreter with TensorFlow {artifacts.TENSORFLOW_VERSION}.",
        )
    tools.fetcher.get(artifacts.PYTHON)
    return find_python(artifacts.python_program())


def python_for_delegate(tools: Tools) -> str | None:
    """The program that runs workers on the delegate's platform."""
    platform = tools.platform.machine
    if platform == host_platform():
        return reference_python(tools).program
    root = tools.fetcher.get(_RUNTIMES[platform.name]) / "usr"
    libraries = root / "lib" / platform.triple
    search = (
        root.parent / "lib" / platform.triple,
        libraries,
        libraries / "blas",
        libraries / "lapack",
    )
    command = [
        *emulators.emulator(platform, tools.fetcher),
        *("-E", "LD_LIBRARY_PATH=" + ":".join(map(str, search))),
        *(str(root / f"bin/python{_PYTHON}"), "-I"),
    ]
    script = f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'
    folder = cache_dir() / "runners" / digest(script)
    return str(created(folder, lambda new: synchronize(new, {"python": script})) / "python")
