"""Logins in a mirror's URL. They are sent only to that mirror, and removed from messages."""

import base64
import re
from typing import Any
from urllib.parse import quote, unquote_to_bytes, urlsplit
from urllib.request import BaseHandler, Request, build_opener

# People paste passwords that hold `@`, `/` or `#`. A colon and digits before a slash are a port.
_LOGIN = re.compile(r"^((?:https?|ftp)://)([^/:\[]*:(?!\d+/)[^@]*[^/]*|[^/]*)@", re.IGNORECASE)
# The second form is the token of a private conda channel.
_SECRET = re.compile(r"(?<=://)(?!/)\S*@|(?<=/t/)[^/\s]+/")


def with_quoted_login(address: str) -> str:
    """The address with its login percent-encoded, as URL parsers need it."""

    def quoted(match: re.Match[str]) -> str:
        parts = (quote(unquote_to_bytes(part), safe="") for part in match[2].split(":", 1))
        return f"{match[1]}{':'.join(parts)}@"

    return _LOGIN.sub(quoted, address)


def without_secrets(text: str) -> str:
    """The text without the logins and tokens of the addresses in it."""
    return _SECRET.sub(lambda match: "" if match[0].endswith("@") else "***/", text)


def open_address(address: str, headers: dict[str, str], timeout: float) -> Any:
    """Like `urlopen`, but supports `user:password@` in an HTTP address."""
    parts = urlsplit(address)
    login, _, host = parts.netloc.rpartition("@")
    opener = build_opener()
    if login and parts.scheme in ("http", "https"):
        address = parts._replace(netloc=host).geturl()
        opener.add_handler(_BasicLogin(parts.scheme, host, login))
    return opener.open(Request(address, headers=headers), timeout=timeout)


class _BasicLogin(BaseHandler):
    """Adds the login to requests for one server, and to no request that is redirected away."""

    def __init__(self, scheme: str, host: str, login: str) -> None:
        self._servers = {(scheme, host.lower()), ("https", host.lower())}
        user, _, password = login.partition(":")
        self._header = "Basic " + base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()

    def http_request(self, request: Request) -> Request:
        target = urlsplit(request.full_url)
        if (target.scheme, target.netloc.lower()) in self._servers:
            request.add_unredirected_header("Authorization", self._header)
        return request

    https_request = http_request
