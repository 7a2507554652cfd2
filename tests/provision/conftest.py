"""A mirror on the loopback interface, which can be told to misbehave."""

import http.server
import threading

import pytest

from resolver.host.downloads import download, mirrors


class Mirror(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.faults = []
        """What to do to the next requests: a status code, `cut`, or `no ranges`."""
        self.requests = []
        self.login = None
        """The `Authorization` header that it demands."""
        self.logins = []
        self.redirects = {}


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, asked = self.server, self.headers.get("Range", "")
        server.requests.append((self.path, asked))
        server.logins.append(self.headers.get("Authorization"))
        if server.login and server.logins[-1] != server.login:
            return self.send_error(401)
        if self.path in server.redirects:
            self.send_response(302)
            self.send_header("Location", server.redirects[self.path])
            return self.end_headers()
        if self.path not in server.files:
            return self.send_error(404)
        fault = server.faults.pop(0) if server.faults else None
        start = int(asked[6:-1]) if asked and fault != "no ranges" else 0
        if isinstance(fault, int) or start >= len(server.files[self.path]):
            return self.send_error(fault or 416)
        data = server.files[self.path][start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Type", "text/html" if self.path[-1] == "/" else "application/zip")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if fault == "cut" else data)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """The only place that downloads can reach, with an empty cache."""
    monkeypatch.setenv("RESOLVER_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("RESOLVER_MIRROR", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(mirrors, "_debian_mirrors", list)
    monkeypatch.setattr(download, "_PAUSE_SECONDS", 0)
    yield from _serve()


@pytest.fixture
def other_server():
    yield from _serve()


def _serve():
    with Mirror() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
