"""The URLs to try for a pinned file, according to this machine's settings."""

import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import quote

from resolver.host.downloads.logins import with_quoted_login
from resolver.host.downloads.pins import Pin
from resolver.host.files import decode
from resolver.host.processes import run_captured

_CHANNEL = "conda-forge"
_CONDA_SETTINGS = ("~/.mambarc", "~/.condarc", "~/.config/conda/.condarc", "/etc/conda/.condarc")
_CONDA_MIRROR = re.compile(
    rf"^(?:channel_alias| +{_CHANNEL}): *[\"']?(\w+://[^\s\"']+)", re.MULTILINE
)


def own_mirror() -> str:
    """`RESOLVER_MIRROR` as a URL, even if it names a folder. Empty if it is not set."""
    chosen = os.environ.get("RESOLVER_MIRROR", "").strip()
    if chosen and "://" not in chosen:
        chosen = Path(chosen).absolute().as_uri()
    return with_quoted_login(chosen).rstrip("/")


def addresses(pin: Pin) -> list[str]:
    """`RESOLVER_MIRROR` first, then the mirrors of apt or conda, then the upstream URL."""
    folder = pin.debian or pin.conda
    registries = _debian_mirrors() if pin.debian else conda_channels() if pin.conda else []
    own = [own_mirror()] if own_mirror() else []
    places = [*own, *(f"{root}/{folder}" for root in (*own, *registries) if folder)]
    found = [f"{with_quoted_login(place)}/{quote(pin.name, safe='+')}" for place in places]
    return list(dict.fromkeys(filter(None, [*found, pin.url])))


@cache
def _debian_mirrors() -> list[str]:
    command = ("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)")
    try:
        listing = run_captured(command).stdout
    except OSError:
        return []
    return list(dict.fromkeys(re.findall(r"^((?:https?|ftp|file):\S*/debian)/?$", listing, re.M)))


def conda_channels() -> list[str]:
    """The mirrors of conda-forge that conda's settings name, then the channel itself."""
    # Imported late: rattler is large, and most runs fetch nothing.
    from rattler import Channel

    roots = [os.environ.get("CONDA_CHANNEL_ALIAS", "")]
    for name in (os.environ.get("CONDARC", ""), *_CONDA_SETTINGS):
        with suppress(OSError):
            roots += _CONDA_MIRROR.findall(decode(Path(name).expanduser().read_bytes()))
    # As in conda, a password may come from an environment variable.
    mirrors = [f"{os.path.expandvars(root).rstrip('/')}/{_CHANNEL}" for root in roots if root]
    return [*mirrors, Channel(_CHANNEL).base_url.rstrip("/")]
