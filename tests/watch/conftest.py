"""A real Visdom server on loopback. It needs Python 3.12, so it gets an environment of its own."""

import fcntl
import shutil
import socket
import subprocess
import sys

import platformdirs
import pytest
import requests

from watch.support import eventually

VISDOM = "0.3.1"

MAKE_PYTHON = """
import asyncio, sys, rattler
async def make():
    host = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], ["python 3.12.*", "pip"], virtual_packages=host)
    await rattler.install(records, sys.argv[1], show_progress=False)
asyncio.run(make())
"""

# Visdom's own command line downloads scripts and listens on every interface.
SERVE = """
import sys
from visdom.server.run_server import start_server
port, saves, readonly = int(sys.argv[1]), sys.argv[2], sys.argv[3] == "True"
start_server(port=port, env_path=saves, readonly=readonly, bind_local=True, base_url="")
"""


@pytest.fixture(scope="session")
def visdom_python():
    prefix = platformdirs.user_cache_path("werflow", ensure_exists=True) / f"test-visdom-{VISDOM}"
    python, ready = prefix / "bin" / "python", prefix / "ready"
    commands = [
        [sys.executable, "-c", MAKE_PYTHON, prefix],
        [python, "-I", "-m", "pip", "install", "--no-compile", f"visdom=={VISDOM}"],
    ]
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not ready.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                for command in commands:
                    subprocess.run(command, check=True, capture_output=True, timeout=600)
            except subprocess.SubprocessError as error:
                cause = (error.stderr or b"").decode(errors="replace").strip()[-200:]
                pytest.skip(f"cannot install Visdom {VISDOM} with Python 3.12: {cause or error}")
            ready.touch()
    return python


class VisdomServer:
    def __init__(self, python, saves):
        self._python, self.saves, self._process = python, saves, None
        # Holding the port, without listening, keeps other tests off it while the server is down.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self._port = self._reservation.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"
        if sys.platform != "linux":  # elsewhere the server could not bind beside it
            self._reservation.close()

    def start(self, readonly=False):
        arguments = map(str, (self._port, self.saves, readonly))
        self._process = subprocess.Popen([self._python, "-I", "-c", SERVE, *arguments])
        eventually(self._answers, True)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def close(self):
        self.kill()
        self._reservation.close()

    def post(self, route, **body):
        return requests.post(f"{self.url}/{route}", json=body, timeout=30)

    def points(self, environment):
        reply = self.post("win_data", eid=environment, win=None)
        windows = reply.json() if reply.ok else {}
        traces = [(w["title"], t) for w in windows.values() for t in w["content"]["data"]]
        found = {(t["name"], title): list(zip(t["x"], t["y"], strict=True)) for title, t in traces}
        assert len(found) == len(traces), "a trace is drawn twice"
        assert len({w["title"] for w in windows.values()}) == len(windows), "a window is doubled"
        return found

    def _answers(self):
        assert self._process.poll() is None, "the server has exited"
        try:
            return requests.get(f"{self.url}/health", timeout=30).ok
        except requests.ConnectionError:
            return False


@pytest.fixture
def server(visdom_python, tmp_path_factory):
    server = VisdomServer(visdom_python, tmp_path_factory.mktemp("visdom"))
    yield server
    server.close()
