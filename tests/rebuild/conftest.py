"""Real builds share one cache, so that each kernel is compiled once for all the tests."""

import os
import re
import shutil
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.rebuild.bench import Bench

_NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    log_format short '$request_method $status $uri';
    access_log access.log short;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port};
        root files;
        dav_methods PUT;
        create_full_put_path on;
        client_max_body_size 1G;
    }}
}}
"""


@dataclass
class HttpCache:
    flag: str
    log: Path

    def requests(self):
        return [line.split() for line in self.log.read_text().splitlines()]

    def output(self, uri):
        """The file that an action made, as its stored result names it."""
        result = (self.log.parent / f"files{uri}").read_bytes()
        return re.search(rb"bazel-out/[ -~]+", result)[0].decode()


@pytest.fixture(scope="session")
def http_cache(tmp_path_factory):
    """A Bazel cache that nginx serves on the loopback interface. None without nginx."""
    nginx = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin")
    if nginx is None:
        yield None
        return
    folder = tmp_path_factory.mktemp("nginx")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    (folder / "nginx.conf").write_text(_NGINX.format(port=port))
    with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as server:
        while server.poll() is None and not (folder / "nginx.pid").exists():
            time.sleep(0.05)
        yield HttpCache(f"--remote_cache=http://127.0.0.1:{port}", folder / "access.log")
        server.terminate()


@pytest.fixture(scope="session")
def bench(tmp_path_factory, tf_tree, tf_python, bazel, http_cache):
    """Cold, unless RESOLVER_TEST_CACHE names a folder to carry over from run to run."""
    kept = os.environ.get("RESOLVER_TEST_CACHE")
    # Not the static bench's: these tests end every process that works in their cache.
    cache = Path(kept, "wheel") if kept else tmp_path_factory.mktemp("first") / "the cache"
    flags = (http_cache.flag,) if http_cache and not kept else ()
    made = Bench(cache, tf_tree, bazel, flags, ("--runtime", "wheel"))
    yield made
    if kept:
        made.stop()
    else:
        made.remove()
