"""Downloading a pinned file from the first mirror that has it, with retries and resumption."""

import hashlib
import time
from collections.abc import Callable, Sequence
from http.client import HTTPException, IncompleteRead, InvalidURL
from pathlib import Path
from urllib.error import HTTPError, URLError

from resolver.errors import BuildError
from resolver.host.cache import cache_dir, lock_of, locked
from resolver.host.downloads.logins import open_address, without_secrets
from resolver.host.downloads.mirrors import addresses
from resolver.host.downloads.pins import Pin

Transferred = Callable[[int, int], None]
"""A progress callback, which takes the bytes received and the total."""

_ATTEMPTS = 4
_PAUSE_SECONDS = 0.5
_TIMEOUT_SECONDS = 60
_BLOCK = 1 << 18


def archive_folder() -> Path:
    """Where downloads are kept. A file that is put there by hand is not fetched."""
    return cache_dir() / "third-party"


def stored(pins: Sequence[Pin]) -> Path | None:
    """The first of these files that is already in the cache with the right digest."""
    found = ((archive_folder() / pin.name, pin.sha256) for pin in pins)
    return next(
        (path for path, sha256 in found if path.is_file() and _sha256(path) == sha256), None
    )


def download(pins: Sequence[Pin], transferred: Transferred) -> Path:
    """Get any one of the alternative files. A partial file from an earlier run is resumed."""
    with locked(archive_folder() / pins[0].name):
        if path := stored(pins):
            return path
        failures = []
        for pin in pins:
            partial = archive_folder() / f"{pin.name}.part"
            # The lock file is how `cache clean` tells a download from a file of the user's.
            lock_of(archive_folder() / pin.name).touch()
            for address in addresses(pin):
                if not (failure := _try(address, partial, pin.sha256, transferred)):
                    return partial.replace(archive_folder() / pin.name)
                failures.append(without_secrets(f"\n  {address}: {failure}"))
    folder = f", or to a mirror that has it in {pins[0].debian or pins[0].conda}"
    raise BuildError(
        f"{pins[0].name} could not be fetched:{''.join(failures) or ' no mirror is set'}",
        "Check the network and run the command again, or set RESOLVER_MIRROR to a folder or an "
        f"address that has this file{folder if pins[0].debian or pins[0].conda else ''}.",
    )


def _try(address: str, partial: Path, sha256: str, transferred: Transferred) -> str:
    """Download from one address. Returns the reason for a failure, or an empty string."""
    for attempt in range(_ATTEMPTS):
        time.sleep(_PAUSE_SECONDS * (2**attempt - 1))
        resumed = partial.exists()
        try:
            _transfer(address, partial, transferred)
            if _sha256(partial) == sha256:
                return ""
            partial.unlink()
            # If the transfer was resumed, the damage may have been in the older part.
            failure, is_transient = f"its SHA-256 is not {sha256}", resumed
        except HTTPError as error:
            failure, is_transient = str(error), error.code >= 500 or error.code in (408, 429)
        except URLError as error:
            failure = str(error.reason)
            is_transient = isinstance(error.reason, TimeoutError | ConnectionResetError)
        except (InvalidURL, ValueError):
            # Python's own message would quote a part of the address, which may be a password.
            failure, is_transient = "this is not a valid address", False
        except (TimeoutError, ConnectionError, HTTPException) as error:
            failure, is_transient = f"the transfer broke off: {error}", True
        if not is_transient:
            break
    return failure


def _transfer(address: str, partial: Path, transferred: Transferred) -> None:
    done = partial.stat().st_size if partial.exists() else 0
    headers = {"Range": f"bytes={done}-"} if done else {}
    try:
        response = open_address(address, headers, _TIMEOUT_SECONDS)
    except HTTPError as error:
        if error.code == 416 and done:
            return  # The partial file is already complete.
        raise
    done *= response.status == 206
    total = done + int(response.headers.get("Content-Length", 0))
    with response, partial.open("ab" if done else "wb") as file:
        while block := response.read1(_BLOCK):
            done += file.write(block)
            transferred(done, max(total, done))
    if done < total:
        raise IncompleteRead(b"", total - done)


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
